#include "portable/statements.hpp"

#include "portable/closures.hpp"
#include "portable/elements.hpp"
#include "portable/externs.hpp"
#include "portable/messages.hpp"

#include <algorithm>

namespace weft::ir::portable {
namespace {

/// Whether it may run under weft_rt_required.
bool belongs_to_entry(const Stmt& stmt) {
  return stmt.as<Let>() || stmt.as<Assert>() || stmt.as<If>() || stmt.as<Needs>();
}

class Statements {
 public:
  Statements(const Module& module, const Options& options, Linking linking, std::vector<ForeignPtr>& externs)
      : module_(module),
        kernel_(module, options, [this](const Expr& e) { return from_environment(e); }),
        externs_(kernel_, arrays_, linking, externs) {}

  std::string run() {
    const auto body = [&] {
      arrays_.bind(module_);
      if (!any_stmt(module_.body, [](const Stmt& stmt) { return stmt.as<Needs>() != nullptr; })) finish_if_query();
      listing_.add("return " + direct_call(listing_, module_.name, false, [&] { emit(module_.body); }) + ";");
    };
    listing_.function(body, [](const auto&) {
      return Listing::Frame{"static int32_t weft_body(weft_frame* frame, void* const* arguments WEFT_UNUSED)"};
    });
    return kernel_.helpers.text() + listing_.text();
  }

 private:
  Value from_environment(const Expr& e) {
    if (e->op == Op::load) return elements_.load(e);
    if (e->op == Op::call_extern) return externs_.call_in_each_lane(e);
    if (e->storage) return arrays_.field(e);
    const Value value = values_(e[e->op == Op::require ? 1 : 0]);
    e->op == Op::require ? check(kernel_, e[0], *e->message, std::span(e->operands).subspan(2)) : print(kernel_, e);
    return value;
  }

  // Blocks.

  void emit(const Block& block) {
    const bool outer_may_be_query = may_be_query_;
    for (const Stmt& stmt : block) emit(stmt);
    elements_.flush();
    for (const Stmt& stmt : block) {
      if (const auto* declaration = stmt.as<DeclareChain>()) add(Await{{{declaration->chain}}});
    }
    for (const Stmt& stmt : block) {
      if (const auto* allocation = stmt.as<Allocate>()) arrays_.free(allocation->storage);
    }
    may_be_query_ = outer_may_be_query;
  }

  void emit(const Stmt& stmt) {
    if (stmt.where.known()) kernel_.where = stmt.where;
    elements_.flush_before(stmt);
    if (may_be_query_ && !belongs_to_entry(stmt)) finish_if_query();
    values_.start_statement();
    if (!stmt.as<While>()) for_each_expr(stmt, [&](const Expr& e) { values_.run_effects(e); });
    std::visit([&](const auto& node) { add(node); }, stmt.node);
  }

  void finish_if_query() {
    listing_.add("if (weft_rt_is_query(frame)) return 0;");
    may_be_query_ = false;
  }

  void emit_closure(const Block& body) {
    const int outer_depth = std::exchange(loop_depth_, 0);
    const bool was_in_closure = std::exchange(is_in_closure_, true);
    emit(body);
    loop_depth_ = outer_depth;
    is_in_closure_ = was_in_closure;
  }

  // Simple statements.

  void add(const Let& let) { values_.bind(let.variable, values_(let.value)); }
  void add(const Store& store) { elements_.store(store); }
  void add(const Accumulate& update) { elements_.accumulate(update); }
  void add(const loop::Prefetch& prefetch) { elements_.prefetch(prefetch); }
  void add(const Allocate& allocation) { arrays_.allocate(allocation); }
  void add(const Free& free) { arrays_.free(free.storage); }
  void add(const Assert& assertion) { check(kernel_, assertion.condition, assertion.message, assertion.details); }
  void add(const CallStage& stage) { externs_.call_stage(stage); }

  template <class OfGpu>
  void add(const OfGpu& /*node*/) {
    fail(Errc::unsupported, kernel_.where, "Portable runs nothing on a GPU");
  }

  void add(const Produce& production) {
    const std::string outer = stage_;
    if (!production.storages.empty()) {
      stage_ = identifier(production.storages.front()->name);
      listing_.comment(stage_);
    }
    const auto body = [&] { emit(production.body); };
    if (needs_own_function(production)) {
      const std::string status = listing_.labelled("int32_t", "status", direct_call(listing_, stage_, true, body));
      listing_.add("if (" + status + " != 0) return " + status + ";");
    } else {
      listing_.block("", body);
    }
    stage_ = outer;
  }

  /// A C compiler's time grows faster than a function's length, so a long pipeline's later stages get their own.
  bool needs_own_function(const Produce& production) {
    constexpr int most_in_one_function = 16;
    const bool is_at_root = loop_depth_ == 0 && !is_in_closure_ && !kernel_.mask;
    return is_at_root && ++productions_at_root_ > most_in_one_function &&
           !any_stmt(production.body, [](const Stmt& stmt) { return stmt.as<Task>() != nullptr; });
  }

  void add(const Needs& needs) {
    for (const auto& [storage, spans, readers] : needs.needs) {
      Texts box;
      for (const loop::Span& span : spans) box.insert(box.end(), {values_.text(span.min), values_.text(span.extent)});
      const std::string argument = std::to_string(arrays_.argument_number(storage));
      kernel_.unwind_unless_zero(call("weft_rt_need", {"frame", argument, array_of("int64_t", box), quoted(readers)}));
    }
    finish_if_query();
  }

  // Tasks. A chain is an array of its latest tokens, newest first.

  std::string text_of(const Token& token) { return chains_.at(token.chain) + "[" + std::to_string(token.age) + "]"; }

  void add(const DeclareChain& declaration) {
    const ChainPtr& chain = declaration.chain;
    chains_[chain] = listing_.name("weft_token*", chain->name + "_tasks");
    listing_.add("weft_token " + chains_[chain] + "[" + std::to_string(chain->depth) + "] = {0};");
  }

  void add(const Await& wait) {
    for (const Token& token : wait.tokens) kernel_.unwind_unless_zero(call("weft_rt_await", {"frame", text_of(token)}));
  }

  void add(const Task& task) {
    const auto [function, record] =
        closure(listing_, task.chain->name + "_task", false, [&] { emit_closure(task.body); });
    Texts after;
    for (const Token& token : task.after) after.push_back(text_of(token));
    const std::string token = listing_.name("weft_token", "token");
    listing_.add("weft_token " + token + " = 0;");
    kernel_.unwind_unless_zero(
        call("weft_rt_spawn", {"frame", function, "&" + record, "sizeof " + record, array_of("weft_token", after),
                               std::to_string(after.size()), "&" + token}));
    for (int age = task.chain->depth - 1; age >= 0; --age)
      listing_.add(text_of({task.chain, age}) + " = " + (age == 0 ? token : text_of({task.chain, age - 1})) + ";");
  }

  // Branches.

  void add(const If& branch) {
    const Value condition = values_(branch.condition);
    if (condition.is_vector()) {
      const Expr holds = values_.variable_for(condition, Type::boolean);
      emit_masked(holds, branch.then_body);
      return emit_masked(negate(holds), branch.else_body);
    }
    listing_.block("if (" + condition.text() + ")", [&] { emit(branch.then_body); });
    if (!branch.else_body.empty()) listing_.otherwise([&] { emit(branch.else_body); });
  }

  void emit_masked(const Expr& condition, const Block& body) {
    if (body.empty()) return;
    const Expr outer = kernel_.mask;
    const Value mask = values_(outer ? both(outer, condition) : condition);
    const auto some_lanes = [&] {
      listing_.block("if (" + kernel_.vectors.any(mask) + ")", [&] {
        kernel_.mask = values_.variable_for(mask, Type::boolean);
        emit(body);
        kernel_.mask = outer;
      });
    };
    if (outer || (kernel_.target.has(Target::Feature::masks) && is_dense(body))) return some_lanes();
    listing_.block("if (!" + kernel_.vectors.any(values_(negate(condition))) + ")", [&] { emit(body); });
    listing_.otherwise(some_lanes);
  }

  /// Only dense accesses are as quick under a mask as without one.
  bool is_dense(const Block& body) {
    bool found = true;
    const auto look_at = [&](std::span<const Expr> indices) {
      for (const Expr& each : indices) {
        const Expr varying = kernel_.analysis.split(each).varying;
        found &= !varies(varying) || varying->op == Op::lane_id;
      }
    };
    std::vector<Expr> roots;
    for_each_stmt(body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) look_at(store->indices);
      for_each_expr(stmt, [&](const Expr& e) { roots.push_back(e); });
    });
    for_each_node(roots, [&](const Expr& e) {
      if (e->op == Op::load) look_at(e->operands);
    });
    return found;
  }

  // Loops.

  /// Over the active lanes, where the others count as 0.
  Expr largest_active(const Expr& e) {
    return values_.reduced(Op::max, kernel_.mask && varies(e) ? select(kernel_.mask, e, integer(e->type, 0)) : e);
  }

  void leave_unless(const Expr& condition) {
    values_.start_statement();
    values_.run_effects(condition);
    const Value going = values_(kernel_.mask && varies(condition) ? both(kernel_.mask, condition) : condition);
    listing_.add("if (!" + kernel_.vectors.any(going) + ") break;");
  }

  void poll(const Expr& when) {
    const std::optional<int64_t> always = kernel_.analysis.constant(when);
    if (always != 0) kernel_.unwind_unless_zero((always ? "" : values_.text(when) + " && ") + "weft_rt_poll(frame)");
  }

  void counted(const For& loop, const std::string& begin, const std::string& end, const Listing::Body& body) {
    const std::string counter = listing_.name("int64_t", loop.variable->variable->name);
    values_.bind(loop.variable, scalar_value(Type::i64, counter));
    listing_.block("for (int64_t " + counter + " = " + begin + "; " + counter + " < " + end + "; ++" + counter + ")",
                   body);
  }

  void add(const For& loop) {
    const std::string begin = values_.text(loop.begin), end = values_.text(largest_active(loop.end));
    if (loop.kind == LoopKind::parallel) {
      const auto steps = [&] { counted(loop, "first_step", "last_step", [&] { emit_closure(loop.body); }); };
      const auto [function, record] = closure(listing_, stage_ + "_" + loop.variable->variable->name, true, steps);
      return kernel_.unwind_unless_zero(call("weft_rt_parallel_for", {"frame", begin, end, function, "&" + record}));
    }
    const Expr polls = kernel_.analysis.when_to_poll(loop, loop_depth_++, is_in_closure_);
    counted(loop, begin, end, [&] {
      if (loop.only_while) leave_unless(loop.only_while);
      poll(polls);
      emit(loop.body);
    });
    --loop_depth_;
  }

  void add(const While& loop) {
    listing_.block("for (;;)", [&] {
      poll(boolean(true));
      leave_unless(loop.condition);
      emit(loop.body);
    });
  }

  const Module& module_;
  Kernel kernel_;
  Listing& listing_ = kernel_.listing;
  Values& values_ = kernel_.values;
  Arrays arrays_{kernel_};
  Elements elements_{kernel_, arrays_};
  Externs externs_;
  std::map<ChainPtr, std::string> chains_;
  std::string stage_;   // the Func that is being produced
  int loop_depth_ = 0;  // of the serial loops in the current function
  int productions_at_root_ = 0;
  bool is_in_closure_ = false;
  bool may_be_query_ = true;
};

}  // namespace

std::string kernel_source(const Module& module, const Options& options, Linking linking,
                          std::vector<ForeignPtr>& externs) {
  return Statements(module, options, linking, externs).run();
}

}  // namespace weft::ir::portable
