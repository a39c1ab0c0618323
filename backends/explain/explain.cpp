// Gathers the report: an entry for each Func and Input, and the outline of the loops.
#include <weft/explain.hpp>

#include "driver/compile.hpp"
#include "explain/describe.hpp"
#include "explain/words.hpp"
#include "loop/ir/print_expr.hpp"
#include "loop/ir/spelling.hpp"
#include "loop/support/guard.hpp"
#include "loop/support/large_stack.hpp"

namespace weft::ir::explain {

using namespace loop;

namespace {

constexpr double most_work_without_attention = 2;  // times the region
constexpr size_t most_copies_without_attention = 32;
constexpr int64_t steps_to_count = 2'000'000, steps_to_outline = 100'000;
constexpr uint32_t deepest_formula = 12;
constexpr size_t longest_formula = 64;

class Reporter {
 public:
  Reporter(const Study& study, Arguments arguments)
      : study_(study),
        arguments_(std::move(arguments)),
        census_(take_census(study.last_module.body, arguments_.values, steps_to_count)),
        loops_(take_census(study.first_module.body, arguments_.values, steps_to_outline)),
        names_(arguments_.values) {
    for_each_stmt(study.region_names, [&](const Stmt& stmt) {
      const auto* let = stmt.as<Let>();
      if (let == nullptr) return;
      names_.set(let->variable, names_.bits(let->value));
      formulas_[let->variable] = substitute(let->value, formulas_);
    });
  }

  Report run() {
    report_.name = study_.first_module.name;
    add_premises();
    find_subjects();
    for (const Subject& subject : subjects_) report_.entries.push_back(entry_for(subject));
    for (const Function& function : study_.plan->functions) {
      if (study_.inlined.contains(&function)) report_.entries.push_back(inlined_entry(function));
    }
    outline(study_.first_module.body, 0, 0);
    return std::move(report_);
  }

 private:
  void add_premises() {
    report_.premises.push_back(study_.uses_gpu
                                   ? "A GPU schedule. The instructions that it is compiled to are not examined."
                                   : "For the target " + study_.options.target + ".");
    if (arguments_.is_assumed) {
      report_.premises.emplace_back(
          "The sizes of the Buffers are assumed. Pass a call's arguments for its own figures.");
      if (!census_.failure.empty())
        report_.findings.push_back({"assumed sizes", "a call would refuse them: " + census_.failure, true});
    } else if (!census_.failure.empty() || !census_.shortfall.empty()) {
      const std::string shortfall = census_.shortfall + " does not cover the region that is needed of it";
      report_.findings.push_back({"this call fails", census_.failure.empty() ? shortfall : census_.failure, true});
    }
  }

  void find_subjects() {
    std::map<uint64_t, size_t> locals;
    for (const auto* list : {&study_.plan->given, &study_.plan->stored}) {
      for (const Function* function : *list) {
        const size_t next = subjects_.size();
        const size_t number =
            function->local_to != nullptr ? locals.try_emplace(function->id, next).first->second : next;
        if (number == next) subjects_.push_back({study_, census_});
        subjects_[number].copies.push_back(function);
        numbers_[function] = number;
      }
    }
    // A Buffer that is never read may still be repacked.
    for (const Argument& argument : study_.first_module.arguments) {
      const Function* input = argument.storage ? &study_.plan->owner(argument.storage) : nullptr;
      if (input != nullptr && numbers_.try_emplace(input, subjects_.size()).second)
        subjects_.push_back({study_, census_, {input}});
    }
    for (auto each = study_.emitted.rbegin(); each != study_.emitted.rend(); ++each)
      subjects_[numbers_.at(each->function)].statements.push_back(&*each);
  }

  Entry entry_for(const Subject& subject) {
    const Function& function = subject.function();
    const char* role = function.kind == Image::Kind::input      ? "input"
                       : function.kind == Image::Kind::constant ? "constant"
                       : function.is_output                     ? "output"
                       : function.stages[0].extern_call         ? "extern stage"
                                                                : "stored";
    Entry entry{function.name, role, function.where.text()};
    for (const StoragePtr& storage : function.storages) describe_buffer(*storage, entry);
    if (function.is_func()) describe_placement(subject, entry);
    describe_reason(function, entry);
    if (!subject.is_local()) describe_region(function, entry);
    if (!function.is_func()) return entry;
    describe_float_mode(function, entry);
    describe_windows(subject, entry);
    for (const PlannedStage& stage : function.stages) {
      if (!stage.extern_call) add_fact(entry, stage, work_of(subject, stage));
      for (const Directive* directive : stage.regrouped_by) {
        add_fact(entry, stage,
                 {"regrouped", std::string(directive->name) + " at " + directive->where.text() +
                                   " combines its floats in another order, which may change them"});
      }
      describe_code(subject, stage, entry);
      for (const Footprint& read : stage.reads) add_once(entry.sources, numbers_.at(read.source));
    }
    if (kernels_.contains(&function)) std::ranges::copy(kernels_.at(&function), std::back_inserter(entry.facts));
    return entry;
  }

  static void describe_reason(const Function& function, Entry& entry) {
    if (!function.why_scheduled_so.empty()) entry.facts.push_back({"why", function.why_scheduled_so});
  }

  static void describe_float_mode(const Function& function, Entry& entry) {
    if (function.float_mode == FloatMode::fast)
      entry.facts.push_back({"floats", "FloatMode::fast lets them be regrouped, so they may depend on the schedule"});
  }

  void describe_buffer(const Storage& storage, Entry& entry) const {
    const auto found = arguments_.buffers.find(&storage);
    if (found == arguments_.buffers.end()) return;
    std::vector<int64_t> extents;
    for (const weft_dim& dim : found->second.dims) extents.push_back(dim.extent);
    const std::string size = byte_size(volume(extents) * size_of(storage.type));
    entry.caption = shape(extents);
    entry.facts.push_back({arguments_.is_assumed ? "assumed" : "buffer",
                           shape(extents) + " of " + std::string(name_of(storage.type)) + ", " + size});
    if (const std::string& reason = found->second.repacked_because; !reason.empty()) {
      const char* copies = storage.kind == Storage::Kind::output ? " in and back out" : "";
      entry.facts.push_back({"repacked", "each call copies " + size + copies + ", because " + reason, true});
    }
  }

  /// In terms of the arguments, if that is short.
  std::optional<std::string> formula(const loop::Expr& e) const {
    const loop::Expr whole = substitute(e, formulas_);
    if (whole->depth > deepest_formula) return std::nullopt;
    const std::string text = print(study_.plan->simplify(whole));
    return text.size() <= longest_formula ? std::optional(text) : std::nullopt;
  }

  void describe_region(const Function& function, Entry& entry) {
    const auto found = study_.regions.find(&function);
    if (found == study_.regions.end() || names_.bits(found->second[0].when) == 0U) {
      entry.facts.push_back({"region", "none of it is needed"});
      return;
    }
    std::vector<std::string> ranges;
    std::vector<std::string> formulas;
    bool has_formulas = arguments_.is_assumed && !function.is_output && function.rank() > 0;
    for (size_t d = 0; const Interval& interval : found->second[0].intervals) {
      const std::string name = function.is_func() ? name_of(function.labels[d++]) + " in " : "";
      const auto end = [&](const loop::Expr& e) {
        const auto value = names_.number(e);
        return value ? std::to_string(*value) : formula(e).value_or("?");
      };
      ranges.push_back(name + "[" + end(interval.lo) + ", " + end(interval.hi) + "]");
      const auto extent = has_formulas ? formula(interval.extent()) : std::nullopt;
      has_formulas = has_formulas && extent;
      formulas.push_back(extent.value_or(""));
    }
    entry.facts.push_back({"region", ranges.empty() ? "one point" : joined(ranges, function.is_func() ? ", " : " x ")});
    if (has_formulas) entry.facts.push_back({"extents", joined(formulas, " by ")});
  }

  /// The points of one run of a stage over all its region.
  std::optional<double> points_needed(const PlannedStage& stage) {
    const auto found = study_.regions.find(stage.owner);
    const bool has_fixed_steps = !stage.is_ragged() && stage.stops.empty();
    if (stage.owner->local_to != nullptr || found == study_.regions.end() || !has_fixed_steps) return std::nullopt;
    double points = 1;
    for (const auto& [variable, interval] : whole_run(stage, found->second[static_cast<size_t>(stage.number)]).first) {
      const auto extent = names_.number(interval.extent());
      if (!extent) return std::nullopt;
      points *= static_cast<double>(std::max<int64_t>(*extent, 0));
    }
    return points;
  }

  Fact work_of(const Subject& subject, const PlannedStage& stage) {
    const Count points = points_of(subject, stage.number);
    Fact fact{"work", counted(points, "point")};
    if (!points.is_known()) fact.text = "depends on a Param or on data";
    const double needed = points_needed(stage).value_or(0);
    if (!points.is_known() || points.times == 0 || needed == 0) return fact;
    const bool is_once = points.times == needed && points.certainty == Certainty::exact;
    fact.text +=
        is_once ? ", each computed once"
                : ": " + with_hundredths(points.times / needed) + " times the " + figure(needed) + " of its region";
    fact.needs_attention = points.times > most_work_without_attention * needed;
    return fact;
  }

  Entry inlined_entry(const Function& function) const {
    Entry entry{.name = function.name, .role = "inlined", .place = function.where.text(), .is_inlined = true};
    describe_reason(function, entry);
    describe_float_mode(function, entry);
    for (const Subject& subject : subjects_) {
      for (const PlannedStage& stage : subject.function().stages) {
        const auto& readers = study_.inlined.at(&function);
        if (!readers.contains(&stage)) continue;
        const size_t copies = readers.at(&stage).size();
        entry.facts.push_back({"computed",
                               "inside " + stage.name() + ", at " + counted(static_cast<double>(copies), "place") +
                                   " for each of its points",
                               copies > most_copies_without_attention});
      }
    }
    return entry;
  }

  void outline_loop(const Stmt& stmt, const For& loop, int depth, size_t entry) {
    const auto extents = loops_.extents.find(&stmt);
    std::string text = loop.variable->variable->name;
    if (extents != loops_.extents.end() && !extents->second.empty())
      text += " (" + std::to_string(std::max<int64_t>(extents->second[0], 0)) + ")";
    report_.nest.push_back(
        {depth, loop.kind == LoopKind::serial ? "for" : std::string(name_of(loop.kind)), text, entry});
    outline(loop.body, depth + 1, entry);
  }

  /// The loops as the schedule made them, before passes copy them. Names, checks and guards are left out.
  void outline(const Block& block, int depth, size_t entry) {
    std::vector<NestLine>& lines = report_.nest;
    for (const Stmt& stmt : block) {
      const Function* function = study_.function_of(stmt);
      const PlannedStage* stage = study_.stage_of(stmt);
      const auto* branch = stmt.as<If>();
      if (const auto* loop = stmt.as<For>()) {
        outline_loop(stmt, *loop, depth, entry);
      } else if (const auto* production = stmt.as<Produce>(); production != nullptr && function != nullptr) {
        std::vector<std::string> names;
        for (const Function* member : function->fused_with) names.push_back(member->name);
        lines.push_back({depth, production->async ? "async" : "produce", joined(names), numbers_.at(function)});
        outline(production->body, depth + 1, numbers_.at(function));
      } else if (stmt.as<Allocate>() != nullptr && function != nullptr) {
        lines.push_back({depth, "allocate", stmt.as<Allocate>()->storage->name, numbers_.at(function)});
      } else if (branch != nullptr && !branch->else_body.empty()) {
        lines.push_back({depth, "if", formula(branch->condition).value_or("..."), entry});
        outline(branch->then_body, depth + 1, entry);
        lines.push_back({depth, "else", "", entry});
        outline(branch->else_body, depth + 1, entry);
      } else if (stage != nullptr && (stmt.as<Store>() || stmt.as<Accumulate>() || stmt.as<CallStage>())) {
        const NestLine line{depth, stmt.as<CallStage>() ? "call" : "write", stage->name(), numbers_.at(stage->owner)};
        if (lines.back() != line) lines.push_back(line);  // a tuple has a store for each element
      } else {
        for_each_block(stmt, [&](const Block& inner) { outline(inner, depth, entry); });
      }
    }
  }

  const Study& study_;
  Arguments arguments_;
  KernelFacts kernels_ = describe_kernels(study_, arguments_);
  Census census_, loops_;
  Values names_;  // the arguments, and the names in the regions
  ExprMap<loop::Expr> formulas_;
  std::vector<Subject> subjects_;  // in the order of their entries
  std::unordered_map<const Function*, size_t> numbers_;
  Report report_;
};

}  // namespace
}  // namespace weft::ir::explain

weft::Explanation weft::detail::explain(const ir::Pipeline& pipeline, const Options& options,
                                        const std::vector<AnyArgument>* arguments) {
  using namespace ir::explain;
  if (arguments != nullptr) check_arguments(pipeline, *arguments);
  const std::vector<void*> given = arguments != nullptr ? pointers_to(*arguments, false) : std::vector<void*>();
  Explanation explanation;
  on_large_stack([&] {
    ir::run_pass("explain", [&] {
      const Study study(ir::driver::as_compiled(pipeline, {options}), options);
      const Report report =
          Reporter(study, arguments != nullptr ? inspect_arguments(study.first_module, given, options.strict_layout)
                                               : assume_arguments(*study.plan, study.first_module))
              .run();
      explanation = {to_text(report), to_html(report)};
    });
  });
  return explanation;
}
