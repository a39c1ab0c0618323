// With 8 lanes, on a target that has masks:
//
//   for x in vectorize(first, end, max_extent=8):        if lane_id(8) < end - first:
//       y = x * 2                                 ->         value = src[(first + lane_id(8)) * 2]
//       v = src[y]                                           out[first + lane_id(8)] = value + 1
//       out[x] = v + 1
//
// Without masks the test is `8 <= end - first`, and its other arm is the loop as a serial one.
#include "loop/vector/vectorize.hpp"

#include "loop/vector/columns.hpp"
#include "loop/vector/jam.hpp"
#include "loop/vector/phases.hpp"
#include "loop/vector/scans.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>
#include <unordered_map>

namespace weft::ir::loop {
namespace {

constexpr uint32_t max_inlined_depth = 1000;  // a chain of lets must not grow past the limit on an expression's depth

constexpr int max_lanes = 128;  // LLVM takes seconds over much wider vectors, and no register file holds them
constexpr int lanes_of_piece = 64;

bool needs_one_lane(const Stmt& stmt) {
  return is_a<While>(stmt) || is_a<CallStage>(stmt) || is_a<DeclareChain>(stmt) || is_a<Task>(stmt) ||
         is_a<Await>(stmt) || is_a<Copy>(stmt) || is_loop(stmt, LoopKind::parallel) || lanes_of(stmt) > 1;
}

bool takes_time(const Stmt& stmt) {
  return is_a<For>(stmt) || is_a<While>(stmt) || is_a<CallStage>(stmt) || is_a<Launch>(stmt) || has_effects(stmt);
}

/// Keeps what a block allocates from outliving it.
Block scoped(Block block, const Origin& where) {
  if (std::ranges::none_of(block, [](const Stmt& stmt) { return stmt.as<Allocate>() || stmt.as<DeclareChain>(); })) {
    return block;
  }
  Block outer;
  outer.push_back({Produce{.body = std::move(block)}, where});
  return outer;
}

class Vectorizer {
 public:
  explicit Vectorizer(const Target& target) : target_(target) {}

  Block run(const Block& body) {
    Block result = vectorized(body);
    unroll_along_rows(result, facts_, indices_);
    jam_reductions(result, target_, facts_, indices_);
    return result;
  }

 private:
  Block vectorized(const Block& block) {
    Block out;
    for (const Stmt& stmt : block) {
      std::visit([&](const auto& node) { add(node, stmt.where, out); }, stmt.node);
    }
    return out;
  }

  // Expressions.

  void bind(const Expr& variable, const Expr& value) {
    if (!bound_.insert_or_assign(variable, value).second) rewritten_ = {};
  }

  Expr rewritten(const Expr& e) {
    if (e->operands.empty() && e->op != Op::load) {
      const auto found = e->op == Op::variable ? bound_.find(e) : bound_.end();
      return found == bound_.end() ? e : found->second;
    }
    if (const auto found = rewritten_.find(e); found != rewritten_.end()) return found->second;
    std::vector<Expr> operands;
    operands.reserve(e->operands.size());
    for (const Expr& operand : e->operands) operands.push_back(rewritten(operand));
    StoragePtr storage = e->storage;
    Expr result = e->op == Op::load && add_lane(storage, operands) ? load(storage, std::move(operands))
                                                                   : with_operands(e, std::move(operands));
    return rewritten_.emplace(e, std::move(result)).first->second;
  }

  /// Redirects an access to the lane's own copy, if the storage has one.
  bool add_lane(StoragePtr& storage, std::vector<Expr>& indices) {
    const auto found = per_lane_.find(storage.get());
    if (found == per_lane_.end()) return false;
    storage = found->second;
    indices.push_back(lane_id(lanes_));
    return true;
  }

  Expr evaluated(const Expr& e, const Origin& where, Block& out) {
    Expr variable = facts_.stand_in(e);
    out.push_back({Let{variable, e}, where});
    return variable;
  }

  Expr without_loads(const Expr& e, const Origin& where, Block& out, ExprMap<Expr>& done) {
    if (is_pure(e)) return e;
    if (const auto found = done.find(e); found != done.end()) return found->second;
    if (e->op == Op::load) return done[e] = evaluated(e, where, out);
    std::vector<Expr> operands;
    operands.reserve(e->operands.size());
    for (const Expr& operand : e->operands) operands.push_back(without_loads(operand, where, out, done));
    return done[e] = with_operands(e, std::move(operands));
  }

  /// The value that an expression has here, as one that may be evaluated anywhere later.
  Expr frozen(const Expr& original, const Origin& where, Block& out) {
    const Expr e = rewritten(original);
    if (e->has_effects || e->depth > max_inlined_depth) return evaluated(e, where, out);
    ExprMap<Expr> done;
    return without_loads(e, where, out, done);
  }

  // Statements.

  template <class Node>
  Stmt with_rewritten_exprs(const Node& node, const Origin& where) {
    Stmt stmt{node, where};
    for_each_expr(stmt, [&](Expr& e) { e = rewritten(e); });
    return stmt;
  }

  /// The statements that name no storage of a lane's own, and hold no block of the host's.
  template <class Node>
  void add(const Node& node, const Origin& where, Block& out) {
    out.push_back(with_rewritten_exprs(node, where));
  }

  template <class Access>
  Access access(const Access& node) {
    Access result = node;
    for (Expr& index : result.indices) index = rewritten(index);
    add_lane(result.storage, result.indices);
    return result;
  }

  void add(const Let& let, const Origin& where, Block& out) { bind(let.variable, frozen(let.value, where, out)); }

  void add(const Store& node, const Origin& where, Block& out) {
    Store store = access(node);
    store.value = rewritten(node.value);
    out.push_back({std::move(store), where});
  }

  void add(const Accumulate& node, const Origin& where, Block& out) {
    Accumulate update = access(node);
    update.value = rewritten(node.value);
    update.lanes = std::max(update.lanes, lanes_);
    out.push_back({std::move(update), where});
  }

  void add(const Prefetch& node, const Origin& where, Block& out) { out.push_back({access(node), where}); }

  void add(const Free& node, const Origin& where, Block& out) {
    const auto found = per_lane_.find(node.storage.get());
    out.push_back({Free{found == per_lane_.end() ? node.storage : found->second}, where});
  }

  void add(const Allocate& node, const Origin& where, Block& out) {
    Allocate allocation = node;
    for (Allocate::Dimension& dimension : allocation.dimensions) {
      for (Expr* bound : {&dimension.min, &dimension.extent}) {
        *bound = indices_.linear(frozen(*bound, where, out)).to_expr();
        refused_ |= varies(*bound);
      }
    }
    if (lanes_ > 1) {
      const Storage& shared = *node.storage;
      allocation.storage = make_storage(shared.name, shared.kind, shared.type, shared.rank + 1);
      allocation.dimensions.push_back({index(0), index(lanes_)});
      if (allocation.order.empty()) {
        allocation.order.resize(shared.rank);
        std::iota(allocation.order.begin(), allocation.order.end(), 0);
      }
      allocation.order.insert(allocation.order.begin(), shared.rank);
      per_lane_[&shared] = allocation.storage;
      rewritten_ = {};
    }
    out.push_back({std::move(allocation), where});
  }

  /// Straight-line code loses its marks, so that neighbouring stages can share loads and merge stores. The rest keep
  /// theirs, for a reader and for the profiler.
  void add(const Produce& node, const Origin& where, Block& out) {
    Block body = vectorized(node.body);
    if (lanes_ == 1 && !node.storages.empty() && any_stmt(body, takes_time)) {
      out.push_back({Produce{node.storages, std::move(body)}, where});
    } else {
      append(out, scoped(std::move(body), where));
    }
  }

  void add(const Task& node, const Origin& where, Block& out) {
    out.push_back({Task{node.chain, node.after, vectorized(node.body)}, where});
  }

  void add(const While& node, const Origin& where, Block& out) {
    Expr condition = rewritten(node.condition);
    out.push_back({While{std::move(condition), vectorized(node.body)}, where});
  }

  void add(const If& node, const Origin& where, Block& out) {
    Expr condition = rewritten(node.condition);
    Block then_body = under(condition, node.then_body);
    Block else_body = under(condition, node.else_body);
    add_if({std::move(condition), std::move(then_body), std::move(else_body)}, where, out);
  }

  Block under(const Expr& condition, const Block& body) {
    const bool outer = std::exchange(is_masked_, is_masked_ || varies(condition));
    Block result = vectorized(body);
    is_masked_ = outer;
    return result;
  }

  /// Joins the guards of unrolled copies, so that the copies can share loads and merge stores.
  void add_if(If branch, const Origin& where, Block& out) const {
    If* previous = out.empty() ? nullptr : out.back().as<If>();
    // Both arms of a mask run, and only the lanes of one loop are known not to see each other's order.
    const bool may_reorder =
        previous != nullptr && (lanes_ > 1 || !varies(branch.condition) || previous->else_body.empty());
    if (!may_reorder || previous->condition != branch.condition || !is_pure(branch.condition)) {
      out.push_back({std::move(branch), where});
      return;
    }
    previous->then_body = scoped(std::move(previous->then_body), where);
    previous->else_body = scoped(std::move(previous->else_body), where);
    extend(previous->then_body, std::move(branch.then_body));
    extend(previous->else_body, std::move(branch.else_body));
  }

  void extend(Block& arm, Block more) const {
    if (more.size() == 1 && is_a<If>(more[0])) return add_if(std::move(*more[0].as<If>()), more[0].where, arm);
    append(arm, std::move(more));
  }

  void add(const For& loop, const Origin& where, Block& out) {
    const Expr begin = frozen(loop.begin, where, out);
    const Expr end = frozen(loop.end, where, out);
    const Expr extent = (indices_.linear(end) - indices_.linear(begin)).to_expr();
    if (loop.only_while) {
      out.push_back({loop_with_exit(loop, begin, end, extent, where), where});
    } else if (varies(begin) || varies(end)) {
      out.push_back({loop_of_each_lane(loop, begin, extent, where), where});
    } else if (loop.kind != LoopKind::vectorized || lanes_ > 1 || is_masked_ ||
               !add_vectorized(loop, begin, end, extent, where, out)) {
      For scalar = scalar_loop(loop, begin, end);
      out.push_back(loop.kind == LoopKind::serial ? unswitched(std::move(scalar), where)
                                                  : Stmt{std::move(scalar), where});
    }
  }

  /// A branch that is all of a loop's body, and that the loop cannot change, goes around the loop.
  Stmt unswitched(For loop, const Origin& where) {
    If* const only = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
    if (only == nullptr || only->else_body.empty() || varies(only->condition) || !is_pure(only->condition) ||
        contains(only->condition, loop.variable)) {
      return carry_across_iterations(std::move(loop), where, facts_, indices_);
    }
    If branch = std::move(*only);
    for (Block* arm : {&branch.then_body, &branch.else_body}) {
      loop.body = std::move(*arm);
      *arm = {unswitched(loop, where)};
    }
    return {std::move(branch), where};
  }

  Expr counter(const For& loop, const Expr& begin, const Expr& end) {
    Expr variable = fresh_variable(loop.variable->variable->name);
    facts_.bind_loop(variable, begin, end);
    return variable;
  }

  For scalar_loop(const For& loop, const Expr& begin, const Expr& end) {
    const Expr variable = counter(loop, begin, end);
    bind(loop.variable, variable);
    const LoopKind kind = loop.kind == LoopKind::parallel ? LoopKind::parallel : LoopKind::serial;
    return {variable, begin, end, kind, vectorized(loop.body), loop.max_extent, loop.may_partition};
  }

  /// A loop whose bounds differ between lanes counts from 0 in all of them.
  For loop_of_each_lane(const For& loop, const Expr& begin, const Expr& extent, const Origin& where) {
    const Expr step = counter(loop, index(0), extent);
    bind(loop.variable, begin + step);
    For result{step, index(0), extent, LoopKind::serial, under(extent, loop.body)};
    if (varies(extent)) {
      Block body = std::exchange(result.body, {});
      add_if({lt(step, extent), std::move(body)}, where, result.body);
    }
    return result;
  }

  /// It ends when its last lane does, and its body masks the lanes that are done.
  For loop_with_exit(For loop, const Expr& begin, const Expr& end, const Expr& extent, const Origin& where) {
    const Expr condition = rewritten(loop.only_while);
    if (varies(condition)) guard_body(loop);
    For result =
        varies(begin) || varies(end) ? loop_of_each_lane(loop, begin, extent, where) : scalar_loop(loop, begin, end);
    result.only_while = condition;
    return result;
  }

  /// A loop over narrower vectors.
  For in_pieces(const For& loop, const Expr& begin, const Expr& extent, const Origin& where) {
    const Expr piece = fresh_variable("piece");
    const Expr first = begin + piece * lanes_of_piece;
    const Expr last = first + lanes_of_piece;
    const bool all_whole = facts_.constant(extent % lanes_of_piece) == 0;
    For narrow{loop.variable, first,     all_whole ? last : min(last, begin + extent),
               loop.kind,     loop.body, lanes_of_piece};
    return {piece,
            index(0),
            (extent + (lanes_of_piece - 1)) / lanes_of_piece,
            LoopKind::serial,
            {{std::move(narrow), where}}};
  }

  bool add_vectorized(const For& loop, const Expr& begin, const Expr& end, const Expr& extent, const Origin& where,
                      Block& out) {
    const IntegerRange extents = facts_.range(extent);
    auto lanes = static_cast<int>(std::clamp<Wide>(extents.high, 0, loop.max_extent));
    if (lanes < 2 || any_stmt(loop.body, needs_one_lane)) return false;
    if (extents.low < lanes && !std::has_single_bit(static_cast<unsigned>(lanes))) {
      // Under a mask more lanes cost nothing, and LLVM is slow over a width that no register has. Without masks, this
      // is most often the loop for sizes below a vector's.
      if (target_.has(Feature::masks)) lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes)));
      if (lanes % 2 != 0) return false;
    }
    if (lanes > max_lanes) {
      add(in_pieces(loop, begin, extent, where), where, out);
      return true;
    }

    lanes_ = lanes;
    refused_ = false;
    bind(loop.variable, begin + lane_id(lanes));
    Block body = vectorized(loop.body);
    lanes_ = 1;
    if (!per_lane_.empty()) rewritten_ = {};
    per_lane_.clear();
    if (refused_) return false;

    if (extents.low >= lanes) {
      append(out, scoped(split_into_phases(std::move(body), lanes, target_, facts_, indices_), where));
    } else if (target_.has(Feature::masks)) {
      add_if({lt(lane_id(lanes), extent), std::move(body)}, where, out);
    } else {
      Block rolled;
      rolled.push_back({scalar_loop(loop, begin, end), where});
      add_if({le(index(lanes), extent), std::move(body), std::move(rolled)}, where, out);
    }
    return true;
  }

  Target target_;
  StructuralFacts facts_;
  Indices indices_{facts_};
  ExprMap<Expr> bound_;
  ExprMap<Expr> rewritten_;  // valid until a name is bound again
  std::unordered_map<const Storage*, StoragePtr> per_lane_;
  int lanes_ = 1;  // of the vectorized loop that is being turned into vectors
  bool is_masked_ = false;
  bool refused_ = false;  // that loop holds something that vectors cannot do
};

}  // namespace

void vectorize(Module& module, const LowerOptions& options) {
  module.body = Vectorizer(options.target).run(module.body);
}

}  // namespace weft::ir::loop
