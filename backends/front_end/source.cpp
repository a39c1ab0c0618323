// Writes a pipeline's directives as the C++ that would record them.
#include <weft/autoschedule.hpp>

#include "front_end/source_names.hpp"
#include "loop/support/large_stack.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

namespace weft::ir::source {
namespace {

constexpr size_t line_width = 110;

/// What is still to be written of one log.
struct PendingLog {
  FuncName owner;
  std::span<const Directive> rest;
  std::map<int, std::string> branches = {};  // the handles of its specializations
};

class SourceWriter {
 public:
  explicit SourceWriter(const Pipeline& pipeline) : names_(pipeline) {
    for (auto image = names_.images().rbegin(); image != names_.images().rend(); ++image)
      add_log(**image, (*image)->schedule);
    for (const PipelineInput& input : pipeline.inputs) {
      if (input.image) add_log(*input.image, input.wrappers);
    }
  }

  std::string run() {
    // A directive may name a Func that another makes. They were recorded in an order that works, so one is always
    // ready.
    for (bool has_written = true; std::exchange(has_written, false);) {
      for (size_t i = 0; i < logs_.size(); ++i) has_written |= write(logs_[i]);
    }
    std::string text = "{\n  using namespace weft;\n";
    for (const std::string& line : names_.declarations()) text += "  " + line + "\n";
    return text + (statements_.empty() ? "" : "\n") + statements_ + "}\n";
  }

 private:
  void add_log(const Image& owner, std::span<const Directive> directives) {
    if (!directives.empty()) logs_.push_back({{owner.id, owner.name}, directives});
    note_placeholders(directives);
  }

  void note_placeholders(std::span<const Directive> directives) {
    for (const Directive& directive : directives) {
      const auto* placeholder = placeholder_in(directive.action);
      if (placeholder == nullptr) continue;
      if (!declared_.contains((*placeholder)->id)) undeclared_.insert((*placeholder)->id);
      note_placeholders((*placeholder)->schedule);
    }
  }

  bool is_ready(const Directive& directive) const {
    std::vector<FuncName> named;
    std::visit(
        [&](const auto& action) {
          if constexpr (requires { action.level; }) named = {action.level.func};
          if constexpr (requires { action.image; }) named = {action.image};
          if constexpr (requires { action.readers; }) named = action.readers;
        },
        directive.action);
    return std::ranges::none_of(named, [&](const FuncName& each) { return undeclared_.contains(each.id); });
  }

  std::string handle_for(const PendingLog& log, const Directive& directive) {
    if (directive.branch != 0) return log.branches.at(directive.branch);
    return names_.of(log.owner) + (directive.stage == 0 ? "" : ".update(" + std::to_string(directive.stage - 1) + ")");
  }

  static bool gives_handle(const Directive& directive) {
    return placeholder_in(directive.action) != nullptr || std::holds_alternative<Specialize>(directive.action);
  }

  /// Whether it wrote anything.
  bool write(PendingLog& log) {
    const size_t before = log.rest.size();
    while (!log.rest.empty() && is_ready(log.rest[0])) {
      if (gives_handle(log.rest[0])) {
        write_handle(log);
      } else {
        write_chain(log);
      }
    }
    return log.rest.size() != before;
  }

  void write_chain(PendingLog& log) {
    const Directive& first = log.rest[0];
    std::string line = "  " + handle_for(log, first);
    while (!log.rest.empty() && log.rest[0].stage == first.stage && log.rest[0].branch == first.branch &&
           !gives_handle(log.rest[0]) && is_ready(log.rest[0])) {
      const bool ends_chain = std::holds_alternative<SpecializeFail>(log.rest[0].action);  // it returns no handle
      const std::string call = take_call(log.rest);
      if (line.size() + call.size() > line_width) statements_ += std::exchange(line, "      ") + "\n";
      line += "." + call;
      if (ends_chain) break;
    }
    statements_ += line + ";\n";
  }

  void write_handle(PendingLog& log) {
    const Directive& directive = log.rest[0];
    const std::string handle = handle_for(log, directive);
    const std::string made = handle + "." + take_call(log.rest) + ";\n";
    if (const auto* special = std::get_if<Specialize>(&directive.action)) {
      const bool is_used = std::ranges::count(log.rest, special->branch, &Directive::branch) != 0;
      if (is_used) log.branches[special->branch] = names_.fresh(log.owner.name + "_special");
      statements_ += "  " + (is_used ? "const auto " + log.branches[special->branch] + " = " : "") + made;
      return;
    }
    const Image& placeholder = **placeholder_in(directive.action);
    statements_ += "  const auto " + names_.fresh(placeholder.name, placeholder.id) + " = " + made;
    undeclared_.erase(placeholder.id);
    declared_.insert(placeholder.id);
    add_log(placeholder, placeholder.schedule);
  }

  /// `vectorize(x, 8)` and `unroll(x, 8)` are recorded as a split and a mark, of a loop that nothing else can name.
  std::string take_call(std::span<const Directive>& rest) {
    const Directive& directive = rest[0];
    rest = rest.subspan(1);
    const auto* split = std::get_if<Split>(&directive.action);
    const std::string_view verb = directive.name;
    if (split == nullptr || (verb != "vectorize" && verb != "unroll"))
      return std::visit([&](const auto& action) { return call(action); }, directive.action);
    rest = rest.subspan(1);
    return std::string(verb) + "(" + list(split->old, split->factor) + tail_of(*split) + ")";
  }

  template <class... Things>
  std::string list(const Things&... things) {
    std::string text;
    ((text += text.empty() ? "" : ", ", text += names_.of(things)), ...);
    return text;
  }
  template <class Thing>
  std::string list(const std::vector<Thing>& things) {
    std::string text;
    for (const Thing& thing : things) text.append(text.empty() ? "" : ", ").append(names_.of(thing));
    return text;
  }

  static std::string tail_of(const Split& split) {
    return std::array{"", ", Tail::guard", ", Tail::round_up",
                      ", Tail::shift_inwards"}[static_cast<size_t>(split.tail)];
  }
  static std::string verb_for(LoopKind kind) {
    return std::array{
        "serial", "parallel", "vectorize", "unroll", "gpu_blocks", "gpu_threads"}[static_cast<size_t>(kind)];
  }

  std::string level(const Level& at) {
    if (at.kind != Level::Kind::loop)
      return at.kind == Level::Kind::root ? "LoopLevel::root()" : "LoopLevel::inlined()";
    return "LoopLevel(" + list(at.func, at.loop) + (at.stage < 0 ? "" : ", " + std::to_string(at.stage)) + ")";
  }
  std::string placing(const std::string& verb, const std::string& at_root, const Level& at) {
    if (at.kind == Level::Kind::root) return at_root + "()";
    return verb + "(" + (at.kind == Level::Kind::loop && at.stage < 0 ? list(at.func, at.loop) : level(at)) + ")";
  }

  std::string call(const Split& a) { return "split(" + list(a.old, a.outer, a.inner, a.factor) + tail_of(a) + ")"; }
  std::string call(const Fuse& a) { return "fuse(" + list(a.inner, a.outer, a.fused) + ")"; }
  std::string call(const Reorder& a) {
    return "reorder(" + (a.innermost_first.empty() ? "{}" : list(a.innermost_first)) + ")";
  }
  std::string call(const MarkLoop& a) { return verb_for(a.kind) + "(" + list(a.loop) + ")"; }
  std::string call(const NeverPartition& a) {
    return a.loops.empty() ? "never_partition_all()" : "never_partition(" + list(a.loops) + ")";
  }
  static std::string call(const Atomic& /*unused*/) { return "atomic()"; }
  std::string call(const Specialize& a) { return "specialize(" + list(a.condition) + ")"; }
  std::string call(const ComputeWith& a) { return "compute_with(" + level(a.level) + ")"; }
  std::string call(const Prefetch& a) { return "prefetch(" + list(a.image, a.at, a.from, a.offset) + ")"; }
  std::string call(const ComputeAt& a) { return placing("compute_at", "compute_root", a.level); }
  std::string call(const StoreAt& a) { return placing("store_at", "store_root", a.level); }
  std::string call(const HoistStorage& a) { return placing("hoist_storage", "hoist_storage_root", a.level); }
  static std::string call(const StoreIn& a) {
    return std::string("store_in(Memory::") +
           std::array{"automatic", "stack", "heap", "registers", "gpu_shared"}[static_cast<size_t>(a.memory)] + ")";
  }
  std::string call(const FoldStorage& a) { return "fold_storage(" + list(a.dimension, a.factor) + ")"; }
  std::string call(const ReorderStorage& a) {
    return "reorder_storage(" + (a.innermost_first.empty() ? "{}" : list(a.innermost_first)) + ")";
  }
  std::string call(const AlignStorage& a) { return "align_storage(" + list(a.dimension, a.alignment) + ")"; }
  std::string call(const Bound& a) { return "bound(" + list(a.dimension, a.min, a.extent) + ")"; }
  std::string call(const AlignBounds& a) { return "align_bounds(" + list(a.dimension, a.modulus, a.remainder) + ")"; }
  std::string call(const BoundExtent& a) { return "bound_extent(" + list(a.dimension, a.extent) + ")"; }
  std::string call(const BoundStorage& a) { return "bound_storage(" + list(a.dimension, a.extent) + ")"; }
  static std::string call(const Memoize& /*unused*/) { return "memoize()"; }
  static std::string call(const TraceLoads& /*unused*/) { return "trace_loads()"; }
  static std::string call(const TraceStores& /*unused*/) { return "trace_stores()"; }
  static std::string call(const SpecializeFail& a) { return "specialize_fail(" + literal(a.message) + ")"; }
  static std::string call(const Async& /*unused*/) { return "async()"; }
  std::string call(const RingBuffer& a) { return "ring_buffer(" + list(a.slots) + ")"; }
  std::string call(const RFactor& a) {
    std::string pairs;
    for (const RFactor::Kept& kept : a.kept)
      pairs += (pairs.empty() ? "{" : ", {") + list(kept.reduction, kept.pure) + "}";
    return a.kept.size() == 1 ? "rfactor(" + list(a.kept[0].reduction, a.kept[0].pure) + ")"
                              : "rfactor({" + pairs + "})";
  }
  std::string call(const Wrap& a) {
    const std::string readers = list(a.readers);
    return (a.clone ? "clone_in(" : "in(") + (a.readers.size() > 1 ? "{" + readers + "}" : readers) + ")";
  }

  SourceNames names_;
  std::deque<PendingLog> logs_;
  std::unordered_set<uint64_t> undeclared_, declared_;  // placeholders
  std::string statements_;
};

}  // namespace
}  // namespace weft::ir::source

std::string weft::detail::schedule_source(const ir::Pipeline& pipeline) {
  std::string text;
  on_large_stack([&] { text = ir::source::SourceWriter(pipeline).run(); });
  return text;
}
