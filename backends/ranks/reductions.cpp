#include "ranks/reductions.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

using ir::apply;
using ir::compare;

/// The whole tuple is replaced when one of its elements, the key, is bettered.
struct Selection {
  NodePtr wins;
  size_t key = 0;
  bool seeks_least = true, keeps_first = true;
};

/// Recognizes the forms of update whose steps may be taken in groups.
class Form {
 public:
  explicit Form(const Definition& update) : update_(update), order_(update.values) {
    order_.add(update.indices);
    order_.add(update.predicates);
    for (const NodePtr& node : order_) {
      const auto operand_does = [&](const NodePtr& operand) { return reads_self(operand); };
      reads_self_.push_back(node->op == Op::load_self || std::ranges::any_of(node->operands, operand_does));
    }
  }

  bool is_steered_by_itself() const {
    const auto does = [&](const NodePtr& node) { return reads_self(node); };
    return std::ranges::any_of(update_.indices, does) || std::ranges::any_of(update_.predicates, does);
  }

  /// The operation of each element. Empty unless each is an accumulation.
  std::vector<Op> accumulation() {
    std::vector<Op> operations;
    for (size_t i = 0; i < update_.values.size(); ++i) {
      std::optional<Op> op;
      budget_ = most_steps;
      if (!accumulates(update_.values[i], i, op) || !op) return {};
      operations.push_back(*op);
    }
    return operations;
  }

  std::optional<Selection> selection(bool is_inline_reduction) {
    const NodePtr& first = update_.values[0];
    // As `minimum` writes it, which skips NaN.
    if (update_.values.size() == 1 && is_extreme(first->op) && is_own(first->operands[1], 0) &&
        !reads_self(first->operands[0])) {
      const bool is_min = first->op == Op::min;
      return Selection{compare(Op::lt, first->operands[is_min ? 0 : 1], first->operands[is_min ? 1 : 0]), 0, is_min};
    }
    if (first->op != Op::select) return std::nullopt;
    const NodePtr& wins = first->operands[0];
    for (size_t i = 0; i < update_.values.size(); ++i) {
      const NodePtr& value = update_.values[i];
      if (value->op != Op::select || digest_.of(value->operands[0]) != digest_.of(wins) ||
          reads_self(value->operands[1]) || !is_own(value->operands[2], i))
        return std::nullopt;
    }
    // Under `where`, argmin also lets its first step win a tie.
    return by_key(wins, is_inline_reduction && wins->op == Op::bit_or ? wins->operands[0] : wins);
  }

 private:
  static constexpr int most_steps = 1000;

  bool reads_self(const NodePtr& node) const { return reads_self_[order_.position(node)]; }

  bool is_own(const NodePtr& node, size_t element) {
    return node->op == Op::load_self && node->bits == element &&
           digest_.of(node->operands) == digest_.of(update_.indices);
  }

  /// Whether it is the element, combined by one operation with terms that do not read the Func.
  bool accumulates(const NodePtr& value, size_t element, std::optional<Op>& op) {
    if (is_own(value, element)) return true;
    const std::vector<NodePtr>& operands = value->operands;
    if (--budget_ < 0) return false;
    if (value->op == Op::select)
      return !reads_self(operands[0]) && accumulates(operands[1], element, op) && accumulates(operands[2], element, op);
    const Op own = value->op == Op::sub ? Op::add : value->op;
    const bool is_associative = own == Op::add || own == Op::mul || is_extreme(own) || own == Op::bit_and ||
                                own == Op::bit_or || own == Op::bit_xor ||
                                (own == Op::saturating_add && !is_signed(value->type));
    if (!is_associative || op.value_or(own) != own || reads_self(operands[0]) == reads_self(operands[1])) return false;
    op = own;
    return reads_self(operands[0]) ? accumulates(operands[0], element, op)
                                   : value->op != Op::sub && accumulates(operands[1], element, op);
  }

  std::optional<Selection> by_key(const NodePtr& wins, const NodePtr& test) {
    if (test->op != Op::lt && test->op != Op::le) return std::nullopt;
    for (size_t key = 0; key < update_.values.size(); ++key) {
      for (const size_t side : {0, 1}) {
        if (is_own(test->operands[1 - side], key) &&
            digest_.of(test->operands[side]) == digest_.of(update_.values[key]->operands[1]))
          return Selection{wins, key, side == 0, test->op == Op::lt};
      }
    }
    return std::nullopt;
  }

  const Definition& update_;
  ir::NodeOrder order_;
  std::vector<bool> reads_self_;
  Digest digest_;
  int budget_ = 0;
};

NodePtr identity_of(Op op, Type type) {
  namespace scalar = ir::scalar;
  if (op == Op::mul) return ir::number(type, 1);
  if (is_float(type))
    return ir::constant(type,
                        (op == Op::add ? 0 : scalar::infinity(type)) | (op == Op::min ? 0 : scalar::sign_bit(type)));
  if (is_extreme(op))
    return ir::constant(type, static_cast<uint64_t>(op == Op::min ? scalar::highest(type) : scalar::lowest(type)));
  return ir::number(type, op == Op::bit_and ? -1 : 0);
}

NodePtr own_element(const Image& func, std::span<const NodePtr> indices, size_t element) {
  const auto node = ir::make_node(Op::load_self, func.types[element], indices, func.where);
  node->bits = element;
  return node;
}

NodePtr step_along(const ir::VariablePtr& axis, const Definition& update) {
  const auto node = ir::read(axis);
  node->domain = update.domain;
  return node;
}

bool is_of_stage(const Directive& directive) {
  using namespace ir;
  return is_one_of<Split, Fuse, Reorder, MarkLoop, NeverPartition, Atomic, Specialize, SpecializeFail, ComputeWith,
                   Prefetch, RFactor>(directive);
}

class Splitter {
 public:
  Splitter(Image& func, const Sweep& sweep)
      : func_(func), stage_(sweep.stage), update_(func.definitions[stage_]), point_(func.definitions[0].indices) {
    parts_.own = copy_of(func);
    Image& own = *parts_.own;
    own.name += "_on_rank";
    own.layout = {};
    own.float_mode = sweep.float_mode;
    own.is_inline_reduction = false;
    own.definitions.resize(stage_ + 1);
    const auto is_later = [&](const Directive& each) { return std::cmp_greater(each.stage, stage_); };
    std::erase_if(own.schedule, [&](const Directive& each) { return !is_of_stage(each) || is_later(each); });
    std::erase_if(func.schedule,
                  [&](const Directive& each) { return is_of_stage(each) && std::cmp_equal(each.stage, stage_); });
    restrict_to_share();
  }

  Parts run() && {
    Form form(update_);
    const std::vector<Op> operations = form.accumulation();
    const std::optional<Selection> selection = form.selection(func_.is_inline_reduction);
    const bool is_exact = !operations.empty() && std::ranges::none_of(func_.types, ir::is_float);
    func_.definitions[stage_] = selection && !is_exact ? select_among_parts(*selection) : accumulate_parts(operations);
    return std::move(parts_);
  }

 private:
  ImagePtr new_input(const std::string& suffix, Type type, size_t rank) const {
    const auto input = ir::make_image(Image::Kind::input, func_.name + suffix, {&type, 1}, rank, update_.where);
    input->variables = ir::fresh_dimensions(input->rank, update_.where);
    return input;
  }

  void restrict_to_share() {
    const auto domain = std::make_shared<ir::Domain>(*update_.domain);
    parts_.share = new_input("_share", Type::u8, domain->axes.size());
    for (int a = 0; ir::Axis& axis : domain->axes) {
      axis.min = buffer_field(Op::buffer_min, parts_.share, a, update_.where);
      axis.extent = buffer_field(Op::buffer_extent, parts_.share, a++, update_.where);
    }
    const std::shared_ptr<const ir::Domain> whole = std::exchange(update_.domain, domain);
    ir::NodeOrder order(update_.values);
    for (const auto* list : {&update_.indices, &update_.predicates}) order.add(*list);
    const ir::Rewrite rewrite(
        order, [&](const NodePtr& node) { return node->domain == whole ? step_along(node->variable, update_) : node; });
    for (auto* list : {&update_.values, &update_.indices, &update_.predicates}) rewrite.apply_to(*list);
    parts_.own->definitions.back() = update_;
  }

  /// An update of every point, over the ranks. It has no values yet.
  Definition over_ranks() {
    for (const Type type : parts_.own->types) parts_.of_all.push_back(new_input("_parts", type, point_.size() + 1));
    const ir::Axis ranks{ir::make_variable(ir::Variable::Kind::reduction, Type::i32, "rank", update_.where),
                         ir::number(Type::i32, 0),
                         buffer_field(Op::buffer_extent, parts_.of_all[0], func_.rank, update_.where)};
    return {.indices = point_,
            .domain = std::make_shared<ir::Domain>(ir::Domain{{ranks}, update_.where}),
            .where = update_.where};
  }

  NodePtr part(size_t element, const NodePtr& rank) const {
    std::vector<NodePtr> indices = point_;
    indices.push_back(rank);
    return load(parts_.of_all[element], indices, 0, update_.where);
  }

  Definition accumulate_parts(const std::vector<Op>& operations) {
    Image& own = *parts_.own;
    Definition start{.indices = point_, .where = update_.where}, merge = over_ranks();
    const NodePtr rank = step_along(merge.domain->axes[0].variable, merge);
    for (size_t i = 0; i < operations.size(); ++i) {
      start.values.push_back(identity_of(operations[i], own.types[i]));
      merge.values.push_back(apply(operations[i], own_element(func_, point_, i), part(i, rank)));
    }
    own.definitions = {start, own.definitions.back()};
    std::erase_if(own.schedule,
                  [&](const Directive& each) { return each.stage != 0 && std::cmp_less(each.stage, stage_); });
    for (Directive& directive : own.schedule) directive.stage = std::min(directive.stage, 1);
    return merge;
  }

  /// Each part starts from the Func as it is before the update, and gains the coordinates of its winning step.
  void keep_winning_step(const Selection& selection) {
    Image& own = *parts_.own;
    for (const ir::Axis& axis : update_.domain->axes) {
      const size_t element = own.types.size();
      own.types.push_back(Type::i32);
      own.definitions[0].values.push_back(ir::number(Type::i32, selection.keeps_first ? INT32_MAX : INT32_MIN));
      for (Definition& each : std::span(own.definitions).subspan(1))
        each.values.push_back(own_element(own, each.indices, element));
      NodePtr& step = own.definitions.back().values.back();
      step = ir::choose(selection.wins, step_along(axis.variable, update_), step);
    }
  }

  /// A tie between parts goes to the step that one process would have kept.
  Definition select_among_parts(const Selection& selection) {
    keep_winning_step(selection);
    const std::vector<Type>& types = parts_.own->types;
    const auto best = ir::make_image(Image::Kind::func, func_.name + "_of_ranks", types, point_.size(), update_.where);
    best->variables = func_.variables;
    Definition start{.indices = point_, .where = update_.where}, merge = over_ranks(), result = start;
    const NodePtr rank = step_along(merge.domain->axes[0].variable, merge);
    NodePtr wins = ir::number(Type::boolean, 0);
    const auto decide_first_by = [&](size_t element, bool seeks_least) {
      const NodePtr offered = part(element, rank), held = own_element(*best, point_, element);
      const NodePtr is_better = seeks_least ? compare(Op::lt, offered, held) : compare(Op::lt, held, offered);
      wins = apply(Op::bit_or, is_better, apply(Op::bit_and, compare(Op::eq, offered, held), wins));
    };
    for (size_t i = func_.types.size(); i < types.size(); ++i) decide_first_by(i, selection.keeps_first);
    decide_first_by(selection.key, selection.seeks_least);
    for (size_t i = 0; i < types.size(); ++i) {
      start.values.push_back(part(i, ir::number(Type::i32, 0)));
      merge.values.push_back(ir::choose(wins, part(i, rank), own_element(*best, point_, i)));
      if (i < func_.types.size()) result.values.push_back(load(best, point_, i, update_.where));
    }
    best->definitions = {start, merge};
    return result;
  }

  Image& func_;
  size_t stage_;
  Definition update_;
  const std::vector<NodePtr> point_;
  Parts parts_;
};

bool may_regroup_floats(const Sweep& sweep) {
  return sweep.float_mode == FloatMode::fast || std::ranges::any_of(sweep.func->schedule, [&](const Directive& each) {
           return std::cmp_equal(each.stage, sweep.stage) && is_one_of<ir::Atomic, ir::RFactor>(each);
         });
}

}  // namespace

std::string obstacle_to_combining(const Sweep& sweep) {
  const Definition& update = sweep.update();
  if (!update.stops.empty() || !std::ranges::all_of(bounds_of(update), is_uniform))
    return "its steps depend on data or on the point";
  if (sweep.func->rank == WEFT_MAX_RANK || sweep.of_axes.size() > WEFT_MAX_RANK) return "it has too many dimensions";
  Form form(update);
  if (form.is_steered_by_itself()) return "each of its steps depends on those before";
  if (form.selection(sweep.func->is_inline_reduction)) return {};
  if (form.accumulation().empty())
    return "it is neither an accumulation nor a selection, so its steps keep their order";
  if (std::ranges::none_of(sweep.func->types, ir::is_float) || may_regroup_floats(sweep)) return {};
  return "that would regroup floats. To allow it, give the update atomic(), or its Func FloatMode::fast";
}

Parts split_update(Image& func, const Sweep& sweep) { return Splitter(func, sweep).run(); }

}  // namespace weft::detail::ranks
