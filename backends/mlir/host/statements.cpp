#include "mlir/host/statements.hpp"

#include "loop/vector/polling.hpp"
#include "mlir/host/elements.hpp"
#include "mlir/host/launches.hpp"
#include "mlir/host/stages.hpp"

#include <algorithm>

namespace weft::ir::emit {
namespace {

constexpr size_t max_alternatives = 4;  // in the min or max of a loop's bound

/// Whether the statement is certain to finish, and opens no block.
bool is_straight(const Stmt& stmt) {
  return (is_a<Let>(stmt) || is_a<Store>(stmt) || is_a<Accumulate>(stmt)) && !has_effects(stmt);
}

/// Whether it may run under weft_rt_required.
bool belongs_to_entry(const Stmt& stmt) {
  return stmt.as<Let>() || stmt.as<Assert>() || stmt.as<If>() || stmt.as<Needs>() || stmt.as<Copy>();
}

void poll(HostKernel& kernel, const Expr& when = boolean(true)) {
  Builder& builder = kernel.builder;
  const auto call = [&] {
    unwind_unless_zero(kernel, builder.call("weft_rt_poll", builder.type(Type::i32), {{builder.frame()}}));
  };
  if (const auto always = kernel.facts.constant(when)) {
    if (*always != 0) call();
  } else {
    builder.when(builder.unlikely(kernel.values(when)), call);
  }
}

class Statements {
 public:
  Statements(mlir::MLIRContext& context, const EmitOptions& options, const DeviceProgram* program)
      : kernel_(context, options, [this](const Expr& e) { return from_environment(e); }),
        builder_(kernel_.builder),
        values_(kernel_.values),
        arrays_(kernel_),
        launches_(kernel_, arrays_, program),
        elements_(kernel_, arrays_) {}

  mlir::Operation* emit(const Module& module) {
    builder_.set_location(module.where);
    launches_.bind(module);
    if (!any_stmt(module.body, [](const Stmt& stmt) { return stmt.as<Needs>() != nullptr; })) finish_if_query();
    kernel_.facts.learn(module.body);
    for_each_node(all_expressions(module.body), [&](const Expr& e) { has_choices_ |= spares_division(e); });
    emit(module.body);
    builder_.set_location(module.where);
    return builder_.finish();
  }

 private:
  /// The latest tokens of a chain, newest first.
  struct ChainState {
    const Chain* chain;
    ValueList tokens;
    Value awaited = {};
  };

  Value from_environment(const Expr& e) {
    if (e->op == Op::load) return elements_.load(e);
    if (e->op == Op::device_offset || e->op == Op::device_stride) return launches_.field(e);
    return e->storage ? arrays_.field(e) : emit_call(kernel_, e);
  }

  // Blocks.

  void emit(const Block& block) {
    const size_t outer_chains = chains_.size();
    const bool outer_may_be_query = may_be_query_;
    for (auto next = block.begin(); next != block.end();) {
      const auto end = std::find_if_not(next, block.end(), is_straight);
      if (next != end) {
        if (!kernel_.options.checked) elements_.plan(std::span(next, end));
        while (next != end) emit(*next++);
        elements_.plan({});
      } else {
        elements_.flush();
        emit(*next++);
        if (emit_under_promise(*std::prev(next), {next, block.end()})) next = block.end();
      }
      elements_.flush();
    }
    for (; chains_.size() > outer_chains; chains_.pop_back()) await(chains_.back(), 0);
    for (const Stmt& stmt : block) {
      if (const auto* allocation = stmt.as<Allocate>()) launches_.free(allocation->storage);
    }
    may_be_query_ = outer_may_be_query;
  }

  void emit(const Stmt& stmt) {
    if (stmt.where.known() || stmt.where.statement >= 0) kernel_.where = stmt.where;
    builder_.set_location(stmt.where);
    if (may_be_query_ && !belongs_to_entry(stmt)) finish_if_query();
    values_.start_statement();
    if (!stmt.as<While>()) for_each_expr(stmt, [&](const Expr& e) { values_.run_effects(e); });
    std::visit([&](const auto& node) { add(node); }, stmt.node);
  }

  void finish_if_query() {
    const Value is_query = builder_.call("weft_rt_is_query", builder_.type(Type::i32), {{builder_.frame()}});
    builder_.when(builder_.compare(Compare::ne, is_query, builder_.constant(is_query.getType(), 0)),
                  [&] { builder_.finish_early(); });
    may_be_query_ = false;
  }

  void emit_closure(const Block& body) {
    std::vector<ChainState> outer_chains = std::exchange(chains_, {});
    const int outer_depth = std::exchange(loop_depth_, 0);
    arrays_.in_closure([&] { emit(body); });
    loop_depth_ = outer_depth;
    chains_ = std::move(outer_chains);
  }

  // Simple statements.

  void add(const Let& let) { values_.bind(let.variable, values_(let.value)); }
  void add(const Store& store) { elements_.store(store); }
  void add(const Accumulate& update) { elements_.accumulate(update); }
  void add(const loop::Prefetch& prefetch) { elements_.prefetch(prefetch); }
  void add(const Allocate& allocation) { launches_.allocate(allocation); }
  void add(const Free& free) { launches_.free(free.storage); }
  void add(const Produce& produce) { emit(produce.body); }
  void add(const Assert& check) { emit_check(kernel_, check.condition, check.message, check.details); }
  void add(const CallStage& call) { emit_call_stage(kernel_, arrays_, call); }
  void add(const Launch& launch) { launches_.launch(launch); }
  void add(const Copy& copy) { launches_.copy(copy); }
  static void add(const Barrier& /*barrier*/) { throw std::logic_error("a barrier is outside a kernel"); }

  void add(const Needs& needs) {
    emit_needs(kernel_, arrays_, needs);
    finish_if_query();
  }

  // Tasks.

  ChainState& state_of(const ChainPtr& chain) {
    const auto found = std::find_if(chains_.rbegin(), chains_.rend(),
                                    [&](const ChainState& state) { return state.chain == chain.get(); });
    if (found == chains_.rend()) fail(Errc::internal, kernel_.where, "the chain " + chain->name + " is not in scope");
    return *found;
  }

  void await(ChainState& state, int age) {
    if (state.tokens[age] == state.awaited) return;
    builder_.await(state.tokens[age]);
    if (age == 0) state.awaited = state.tokens[0];
  }

  void add(const DeclareChain& declaration) {
    const Value done = builder_.done_token();
    chains_.push_back({declaration.chain.get(), ValueList(declaration.chain->depth, done), done});
  }

  void add(const Await& wait) {
    for (const Token& token : wait.tokens) await(state_of(token.chain), token.age);
  }

  void add(const Task& task) {
    ValueList after;
    for (const Token& token : task.after) after.push_back(state_of(token.chain).tokens[token.age]);
    const Value token = builder_.task(after, [&] { emit_closure(task.body); });
    ValueList& tokens = state_of(task.chain).tokens;
    tokens.pop_back();
    tokens.insert(tokens.begin(), token);
  }

  /// The tokens that a loop or a branch must carry: those of the chains that its tasks extend.
  class Carried {
   public:
    Carried(std::vector<ChainState>& chains, std::initializer_list<const Block*> blocks) : chains_(chains) {
      for (size_t i = 0; i < chains.size(); ++i) {
        const auto extends = [&](const Stmt& stmt) {
          return stmt.as<Task>() != nullptr && stmt.as<Task>()->chain.get() == chains[i].chain;
        };
        if (std::ranges::any_of(blocks, [&](const Block* block) { return any_stmt(*block, extends); })) {
          extended_.push_back(i);
        }
        awaited_.push_back(chains[i].awaited);
      }
    }

    ValueList get() const {
      ValueList all;
      for (const size_t i : extended_) all.append(chains_[i].tokens);
      return all;
    }

    /// Also forgets what was awaited inside, which may not have run.
    void set(ValueSpan all) const {
      for (const size_t i : extended_) {
        ValueList& tokens = chains_[i].tokens;
        std::ranges::copy(all.take_front(tokens.size()), tokens.begin());
        all = all.drop_front(tokens.size());
      }
      for (size_t i = 0; i < awaited_.size(); ++i) chains_[i].awaited = awaited_[i];
    }

   private:
    std::vector<ChainState>& chains_;
    std::vector<size_t> extended_;
    ValueList awaited_;
  };

  // Branches.

  void add(const If& branch) {
    const Value condition = values_(branch.condition);
    if (Builder::lanes(condition) > 1) {
      emit_masked(condition, branch.then_body, first_lane_test(branch.condition));
      if (branch.else_body.empty()) return;
      emit_masked(builder_.binary(Binary::bit_xor, condition, builder_.constant(condition.getType(), 1)),
                  branch.else_body, {});
      return;
    }
    const Carried carried(chains_, {&branch.then_body, &branch.else_body});
    const ValueList before = carried.get();
    const auto then_body = [&] {
      emit_with(known_strides(branch.condition), branch.then_body, carried);
      return carried.get();
    };
    const auto else_body = [&] {
      carried.set(before);
      emit(branch.else_body);
      return carried.get();
    };
    const bool has_else = !branch.else_body.empty() || !before.empty();
    carried.set(builder_.branch(condition, then_body, has_else ? Builder::BranchBody(else_body) : nullptr));
  }

  /// A stride of the caller's that a condition says is a constant.
  struct KnownStride {
    Expr* in_use;
    Expr constant;
    bool holds_for_copies;
  };

  std::vector<KnownStride> known_strides(const Expr& condition) {
    std::vector<KnownStride> known;
    std::vector<Expr> conjuncts{condition};
    constexpr size_t max_conjuncts = 64;
    for (size_t i = 0; i < conjuncts.size() && i < max_conjuncts; ++i) {
      const Expr test = conjuncts[i];
      if (test->op == Op::bit_and) conjuncts.insert(conjuncts.end(), {test[0], test[1]});
      if (test->op != Op::eq || !is_integer(test[0]->type)) continue;
      const Linear gap = kernel_.indices.linear(test[0]) - kernel_.indices.linear(test[1]);
      if (gap.terms().size() != 1 || (gap.terms()[0].coefficient != 1 && gap.terms()[0].coefficient != -1)) continue;
      const Expr& atom = gap.terms()[0].atom;
      if (atom->op != Op::cast || atom[0]->op != Op::buffer_stride) continue;
      Expr& stride = arrays_[atom[0]->storage].strides[atom[0]->bits];
      const int64_t value = (gap * -gap.terms()[0].coefficient).constant();
      // A declared stride stays: the buffer's own may differ where its extent is 1. A copy is dense.
      if (stride->op != Op::constant) known.push_back({&stride, index(value), atom[0]->bits == 0 && value == 1});
    }
    return known;
  }

  /// After a check on entry that fixes small strides, emits the rest of its block with them. A large stride saves too
  /// little to be worth a second copy.
  bool emit_under_promise(const Stmt& stmt, std::span<const Stmt> rest) {
    constexpr int64_t largest_stride = 8;
    if (!may_be_query_ || !is_a<Assert>(stmt)) return false;
    std::vector<KnownStride> known = known_strides(stmt.as<Assert>()->condition);
    std::erase_if(known, [&](const KnownStride& each) {
      return !kernel_.facts.range(each.constant).within({-largest_stride, largest_stride});
    });
    // A launch is known by its address, and its kernel has strides of its own.
    if (known.empty() || std::ranges::any_of(rest, [](const Stmt& each) { return holds_within(each, is_a<Launch>); }))
      return false;
    emit_with(std::move(known), Block(rest.begin(), rest.end()), Carried(chains_, {}));
    return true;
  }

  /// Addresses with the constants. An argument that was repacked may have other strides, and then takes a second copy.
  void emit_with(std::vector<KnownStride> known, const Block& body, const Carried& carried) {
    Expr hold = boolean(true);
    for (const KnownStride& stride : known) {
      if (!stride.holds_for_copies) hold = both(hold, eq(*stride.in_use, stride.constant));
    }
    const ValueList before = carried.get();
    const auto with_constants = [&] {
      for (KnownStride& stride : known) std::swap(*stride.in_use, stride.constant);
      emit(body);
      for (KnownStride& stride : llvm::reverse(known)) std::swap(*stride.in_use, stride.constant);
      return carried.get();
    };
    const auto as_they_are = [&] {
      // The copy of the argument is what costs here, and `explain` reports that.
      const Listener<LanesNote> deaf([](const LanesNote&) {});
      carried.set(before);
      emit(body);
      return carried.get();
    };
    if (is_constant(hold, 1)) {
      with_constants();
    } else {
      carried.set(builder_.branch(values_(hold), with_constants, as_they_are));
    }
  }

  /// For `lane < count`, which holds in some lane only if it does in the first: that test. Else null.
  Value first_lane_test(const Expr& condition) {
    const bool is_prefix =
        condition->op == Op::lt && condition[0] == lane_id(condition->lanes) && !varies(condition[1]);
    return is_prefix && !kernel_.mask ? values_(lt(index(0), condition[1])) : Value();
  }

  void emit_masked(Value condition, const Block& body, Value first_lane) {
    if (body.empty()) return;
    const Value outer = kernel_.mask;
    const Value mask = outer ? builder_.binary(Binary::bit_and, outer, condition) : condition;
    const auto some_lanes = [&] {
      builder_.when(first_lane ? first_lane : builder_.reduce(Binary::bit_or, mask), [&] {
        const bool outer_first = std::exchange(kernel_.first_lane_is_active, static_cast<bool>(first_lane));
        kernel_.mask = mask;
        emit(body);
        kernel_.mask = outer;
        kernel_.first_lane_is_active = outer_first;
      });
      return ValueList();
    };
    if (outer || kernel_.options.target.has(Feature::masks)) {
      some_lanes();
      return;
    }
    const auto all_lanes = [&] {
      emit(body);
      return ValueList();
    };
    builder_.branch(builder_.reduce(Binary::bit_and, mask), all_lanes, some_lanes);
  }

  // Loops.

  /// The operands of a chain of `op`, as sums.
  std::vector<Sum> alternatives(const Expr& bound, Op op) {
    std::vector<Linear> parts{kernel_.indices.linear(bound)};
    for (size_t i = 0; i < parts.size() && parts.size() < max_alternatives;) {
      const auto nested = std::ranges::find_if(parts[i].terms(), [&](const LinearTerm& term) {
        return term.atom->op == op && term.coefficient == 1 && builder_.level_of(values_(term.atom)) > 0;
      });
      if (nested == parts[i].terms().end()) {
        ++i;
        continue;
      }
      const Expr atom = nested->atom;
      parts[i] = parts[i].without(atom);
      parts.push_back(parts[i] + kernel_.indices.linear(atom[1]));
      parts[i] = parts[i] + kernel_.indices.linear(atom[0]);
    }
    std::vector<Sum> sums;
    sums.reserve(parts.size());
    for (const Linear& part : parts) sums.push_back(values_.sum(part));
    return sums;
  }

  /// Over the active lanes, where the others count as 0.
  Value largest_active(const Expr& e, Binary larger) {
    Value lanes = values_(e);
    if (kernel_.mask && Builder::lanes(lanes) > 1)
      lanes = builder_.select(kernel_.mask, lanes, builder_.constant(lanes.getType(), 0));
    return builder_.reduce(larger, lanes);
  }

  /// Affine bounds where there are any, if need be by counting from 0 and adding `start`.
  LoopBounds bounds_of(const For& loop, Value& start) {
    if (varies(loop.end)) return {{Sum{}}, {Sum{{{largest_active(loop.end, Binary::smax), 1}}}}};
    Indices& indices = kernel_.indices;
    LoopBounds plain{{values_.sum(indices.linear(loop.begin))}, {values_.sum(indices.linear(loop.end))}};
    // What follows assumes that no index wraps.
    if (builder_.is_affine(plain) || kernel_.options.checked) return plain;
    LoopBounds spelled_out{alternatives(loop.begin, Op::max), alternatives(loop.end, Op::min)};
    if (builder_.is_affine(spelled_out)) return spelled_out;
    LoopBounds from_zero{{Sum{}}, {values_.sum(indices.linear(loop.end - loop.begin))}};
    if (!builder_.is_affine(from_zero)) return plain;
    start = values_(loop.begin);
    return from_zero;
  }

  /// A branch cannot be hoisted, so the choices that only this loop changes are made before the loops inside it.
  void choose_early(const For& loop) {
    if (!has_choices_) return;
    ExprSet inner = variables_bound_by(loop);
    inner.erase(loop.variable);
    for_each_node(all_expressions(loop.body), [&](const Expr& e) {
      if (spares_division(e) && contains(e, loop.variable) && !contains_any(e, inner)) values_(e);
    });
  }

  Expr polls_of(const For& loop) {
    return when_to_poll(loop, loop_depth_, builder_.function_level() > 0, kernel_.facts, kernel_.indices);
  }

  /// Carries the counter after the tokens.
  void add_with_exit(const For& loop) {
    const Value end = largest_active(loop.end, Binary::smax);
    const Expr polls = polls_of(loop);
    const Carried carried(chains_, {&loop.body});
    const auto with_counter = [&](Value counter) {
      ValueList all = carried.get();
      all.push_back(counter);
      return all;
    };
    const auto condition = [&](ValueSpan now) {
      values_.start_statement();
      const Value is_going = largest_active(loop.only_while, Binary::bit_or);
      return builder_.binary(Binary::bit_and, is_going, builder_.compare(Compare::slt, now.back(), end));
    };
    const auto body = [&](ValueSpan now) {
      carried.set(now);
      values_.bind(loop.variable, now.back());
      poll(kernel_, polls);
      emit(loop.body);
      return with_counter(builder_.binary(Binary::add, now.back(), builder_.index(1)));
    };
    const ValueList first = with_counter(values_(loop.begin));
    ++loop_depth_;
    arrays_.around_loop([&] { carried.set(builder_.while_loop(first, condition, body)); });
    --loop_depth_;
  }

  void add(const For& loop) {
    if (loop.only_while) return add_with_exit(loop);
    Value start;
    const LoopBounds bounds = bounds_of(loop, start);
    const auto bind = [&](Value counter) {
      values_.bind(loop.variable, start ? builder_.binary(Binary::add, counter, start) : counter);
    };
    if (loop.kind == LoopKind::parallel) {
      builder_.parallel_loop(bounds, [&](Value counter) {
        bind(counter);
        emit_closure(loop.body);
      });
      return;
    }
    const Expr polls = polls_of(loop);
    const Carried carried(chains_, {&loop.body});
    const auto body = [&](Value counter, ValueSpan tokens) {
      bind(counter);
      carried.set(tokens);
      poll(kernel_, polls);
      choose_early(loop);
      if (!any_stmt(loop.body, is_a<For>))
        kernel_.innermost = {loop.variable, most_iterations(loop, kernel_.facts, kernel_.indices)};
      emit(loop.body);
      kernel_.innermost = {};
      return carried.get();
    };
    ++loop_depth_;
    elements_.around_loop(
        loop, [&] { arrays_.around_loop([&] { carried.set(builder_.loop(bounds, carried.get(), body)); }); });
    --loop_depth_;
  }

  void add(const While& loop) {
    const Carried carried(chains_, {&loop.body});
    const auto condition = [&](ValueSpan) {
      poll(kernel_);
      values_.run_effects(loop.condition);
      return values_(loop.condition);
    };
    const auto body = [&](ValueSpan tokens) {
      carried.set(tokens);
      emit(loop.body);
      return carried.get();
    };
    arrays_.around_loop([&] { carried.set(builder_.while_loop(carried.get(), condition, body)); });
  }

  HostKernel kernel_;
  Builder& builder_;
  Expressions& values_;
  Arrays arrays_;
  Launches launches_;
  Elements elements_;
  std::vector<ChainState> chains_;  // in scope, and declared by the current function
  int loop_depth_ = 0;              // of the serial loops in the current function
  bool may_be_query_ = true;
  bool has_choices_ = false;  // that spare a division
};

}  // namespace

mlir::Operation* emit_kernel(mlir::MLIRContext& context, const Module& module, const EmitOptions& options,
                             const DeviceProgram* program) {
  return Statements(context, options, program).emit(module);
}

}  // namespace weft::ir::emit
