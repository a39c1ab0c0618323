// Adds definitions to Funcs, and refuses those that have no meaning.
#pragma once

#include <weft/ir/walk.hpp>

namespace weft::ir {

inline bool is_var(const Node& node) {
  return node.op == Op::variable && node.variable->kind == Variable::Kind::pure && !node.variable->is_point_hash;
}
inline bool is_rvar(const Node& node) {
  return node.op == Op::variable && node.variable->kind == Variable::Kind::reduction;
}
inline bool is_point_hash(const Node& node) { return node.op == Op::variable && node.variable->is_point_hash; }
inline bool reads_func(const Node& node) {
  return node.op == Op::load && node.image->kind != Image::Kind::input && node.image->kind != Image::Kind::constant;
}

/// Refuses an expression that varies within a call. `what` names it in the message.
inline void check_uniform(const NodePtr& value, Errc code, const std::string& what, const Location& where) {
  if (value->op == Op::constant) return;
  for (const NodePtr& node : NodeOrder({&value, 1})) {
    if (!reads_func(*node) && !is_var(*node) && !is_rvar(*node) && !is_point_hash(*node)) continue;
    fail(code, where,
         what + " depends on " + (node->image ? "the Func " + node->image->name : node->variable->name) +
             ", but may depend only on constants, Params and Inputs");
  }
}

/// Mixes a 32-bit integer into a u32 hash, so that each bit of either changes about half of the result's bits.
inline NodePtr mix_into(const NodePtr& hash, const NodePtr& value) {
  const auto fold = [](const NodePtr& h, int by) { return apply(Op::bit_xor, h, apply(Op::shift_right, h, by)); };
  const NodePtr sum = apply(Op::add, apply(Op::add, hash, convert(Type::u32, value)), 0x9E3779B9);
  return fold(apply(Op::mul, fold(apply(Op::mul, fold(sum, 16), 0x85EBCA6B), 13), 0xC2B2AE35), 16);
}

/// An axis as a Definition holds it.
inline NodePtr closed(const NodePtr& node) {
  if (!node->open_predicates) return node;
  const auto copy = copy_node(*node);
  copy->open_predicates = nullptr;
  return copy;
}

/// An axis of a domain that has been rewritten, as a Definition holds it.
inline NodePtr closed(const NodePtr& axis, const std::shared_ptr<const Domain>& domain) {
  if (axis->domain == domain) return closed(axis);
  const auto copy = read(axis->variable);
  copy->domain = domain;
  return copy;
}

/// The domain itself if `rule`, as for Rewrite, changes none of its bounds.
template <class Rule>
std::shared_ptr<const Domain> with_bounds_rewritten(const std::shared_ptr<const Domain>& domain, Rule rule) {
  const NodeOrder nodes(bounds_of({.domain = domain}));
  const Rewrite rewrite(nodes, rule);
  const auto copy = std::make_shared<Domain>(*domain);
  bool is_changed = false;
  for (Axis& axis : copy->axes) {
    for (NodePtr* bound : {&axis.min, &axis.extent}) {
      is_changed |= rewrite(*bound) != *bound;
      *bound = rewrite(*bound);
    }
  }
  return is_changed ? copy : domain;
}

/// Gives a definition an axis's RDom, with the conditions that `where` and `until` have put on it so far.
inline void take_domain(const Node& axis, Definition& definition) {
  definition.domain = axis.domain;
  if (!axis.open_predicates) return;
  for (const Predicate& predicate : *axis.open_predicates) {
    predicate.is_taken->store(true, std::memory_order_relaxed);
    (predicate.is_stop ? definition.stops : definition.predicates).push_back(predicate.condition);
  }
}

/// Checks that `reader` may read `image`, and notes that it does.
inline void note_read(const Image& reader, const ImagePtr& image, const Location& where) {
  if (image->kind == Image::Kind::placeholder) {
    fail(Errc::bad_definition, where,
         reader.name + " reads " + image->name +
             ", which was made by rfactor, in or clone_in and can only be scheduled: read the original instead");
  }
  if (!image->is_defined()) {
    fail(Errc::bad_definition, where,
         reader.name + " reads " + image->name + ", which has no definition yet: give " + image->name +
             " a first value with = before anything reads or updates it");
  }
  if (image.get() != &reader) image->readers->has_funcs.store(true, std::memory_order_relaxed);
}

/// Checks one definition of a Func, and brings it to the form that Definition describes.
class Definer {
 public:
  Definer(const Image& func, Definition& definition)
      : func_(func), definition_(definition), is_update_(!func.definitions.empty()) {}

  void run() {
    find_pure_variables();
    nodes_.add(definition_.indices);
    nodes_.add(definition_.values);
    find_domain();
    nodes_.add(definition_.predicates);
    nodes_.add(definition_.stops);
    nodes_.add(bounds_of(definition_));
    for (const NodePtr& node : nodes_) check(*node);
    check_for_cycle();
    // The bounds get reads of the Func that are theirs alone, since those see it as it is before the first step.
    const auto finish = [this](const NodePtr& node) { return finished(node); };
    if (definition_.domain) definition_.domain = with_bounds_rewritten(definition_.domain, finish);
    const Rewrite rewrite(nodes_, finish);
    for (auto* list : {&definition_.indices, &definition_.values, &definition_.predicates, &definition_.stops})
      rewrite.apply_to(*list);
  }

 private:
  [[noreturn]] void refuse(std::initializer_list<std::string_view> parts) const {
    std::string message = (is_update_ ? "an update of " : "the definition of ") + func_.name + " ";
    for (const std::string_view part : parts) message += part;
    fail(Errc::bad_definition, definition_.where, message);
  }

  void find_pure_variables() {
    for (size_t d = 0; d < definition_.indices.size(); ++d) {
      const Node& index = *definition_.indices[d];
      if (is_var(index) && !pure_.add(index.variable.get())) {
        refuse({"has ", index.variable->name, " twice on its left side: use a different Var for each dimension"});
      }
      if (!is_var(index) && !is_update_) {
        refuse({"has an index that is not a Var in dimension ", std::to_string(d),
                ": define the Func everywhere first, and then update it"});
      }
    }
  }

  void find_domain() {
    for (const NodePtr& node : nodes_) {
      if (node->domain && !definition_.domain) take_domain(*node, definition_);
    }
  }

  void check(const Node& node) const {
    if (is_var(node) && !pure_.contains(node.variable.get())) {
      refuse({"uses the Var ", node.variable->name, ", which is not by itself an index on its left side"});
    }
    if (is_rvar(node)) check_axis(node);
    if (node.op != Op::load) return;
    note_read(func_, node.image, definition_.where);
    if (node.image.get() == &func_) check_own_read(node);
  }

  void check_axis(const Node& axis) const {
    const std::string& name = axis.variable->name;
    if (!axis.domain) refuse({"uses the RVar ", name, ", which is not an axis of any RDom"});
    if (!is_update_) refuse({"uses the RVar ", name, ", which only an update or a reduction such as sum() can"});
    if (axis.domain != definition_.domain) {
      refuse({"uses ", name, " and ", definition_.domain->axes[0].variable->name, ", of the RDoms made at ",
              axis.domain->where.text(), " and ", definition_.domain->where.text(),
              ": use one RDom with more dimensions"});
    }
  }

  /// This rule makes the values of a pure Var independent of each other.
  void check_own_read(const Node& load) const {
    for (size_t d = 0; d < load.operands.size(); ++d) {
      const Node& index = *definition_.indices[d];
      if (!is_var(index) || load.operands[d]->variable == index.variable) continue;
      refuse({"has the Var ", index.variable->name, " in dimension ", std::to_string(d), ", so each read of ",
              func_.name, " must have just that Var there: use an RDom to scan"});
    }
  }

  void check_for_cycle() const {
    if (!func_.readers->has_funcs.load(std::memory_order_relaxed)) return;
    for (const NodePtr& node : nodes_) {
      if (!reads_func(*node) || node->image.get() == &func_) continue;
      const ImageOrder used({&node->image, 1});
      if (!used.contains(&func_)) continue;
      refuse({"makes a cycle (", func_.name, " -> ", used.path_to(&func_),
              "): a Func may read itself only directly, so write the result to a new Func"});
    }
  }

  NodePtr finished(const NodePtr& node) {
    if (is_point_hash(*node)) return point_hash();
    if (node->domain) return closed(node, definition_.domain);
    if (node->image.get() != &func_) return node;
    const auto own_read = copy_node(*node);
    own_read->op = Op::load_self;
    own_read->image = nullptr;
    return own_read;
  }

  NodePtr point_hash() {
    if (point_hash_) return point_hash_;
    point_hash_ = number(Type::u32, 0);
    for (const NodePtr& index : definition_.indices) {
      if (is_var(*index)) point_hash_ = mix_into(point_hash_, index);
    }
    if (!definition_.domain) return point_hash_;
    for (const Axis& axis : definition_.domain->axes) {
      const auto coordinate = read(axis.variable);
      coordinate->domain = definition_.domain;
      point_hash_ = mix_into(point_hash_, coordinate);
    }
    return point_hash_;
  }

  const Image& func_;
  Definition& definition_;
  bool is_update_;
  Numbering pure_;
  NodeOrder nodes_;
  NodePtr point_hash_;
};

inline void check_definable(const Image& func, const Location& where) {
  if (func.kind == Image::Kind::placeholder) {
    fail(Errc::bad_definition, where, func.name + " was made by rfactor, in or clone_in, and can only be scheduled");
  }
  if (func.extern_stage) fail(Errc::bad_definition, where, func.name + " is an extern stage, which has no updates");
  if (func.readers->is_differentiated) {
    fail(Errc::bad_definition, where,
         func.name +
             " has been differentiated, so it can have no more updates. Put this one before gradient or derivative");
  }
}

/// Adds the pure definition or an update. After an error the Func is as it was.
inline void define(Image& func, Definition definition) {
  check_definable(func, definition.where);
  Definer(func, definition).run();
  if (func.definitions.empty()) {
    for (const NodePtr& index : definition.indices) func.variables.push_back(index->variable);
  }
  func.definitions.push_back(std::move(definition));
}

inline void define(Image& func, std::span<const NodePtr> indices, std::span<const NodePtr> values,
                   const Location& where) {
  define(func, {.indices = {indices.begin(), indices.end()}, .values = {values.begin(), values.end()}, .where = where});
}

/// Checks a corner of the box that an extern stage reads.
inline void check_corner(const Image& func, const Numbering& variables, std::span<const NodePtr> corner,
                         const Location& where) {
  for (const NodePtr& node : NodeOrder(corner)) {
    const bool is_own = is_var(*node) && variables.contains(node->variable.get());
    if (!is_own && (node->op == Op::variable || reads_func(*node))) {
      check_uniform(node, Errc::bad_definition, "apart from its own Vars, a region that " + func.name + " reads",
                    where);
    }
  }
}

inline void define_extern(Image& func, std::vector<VariablePtr> variables, ExternStage stage, const Location& where) {
  if (func.is_defined()) {
    fail(Errc::bad_definition, where, func.name + " is defined already, so it cannot become an extern stage");
  }
  Numbering own;
  for (const VariablePtr& variable : variables) {
    if (own.add(variable.get())) continue;
    fail(Errc::bad_definition, where, "the extern stage " + func.name + " has the Var " + variable->name + " twice");
  }
  for (const ExternStage::Argument& argument : stage.arguments) {
    if (argument.scalar) {
      check_uniform(argument.scalar, Errc::bad_definition, "an argument of the extern stage " + func.name, where);
    } else {
      note_read(func, argument.image, where);
      check_corner(func, own, argument.first, where);
      check_corner(func, own, argument.last, where);
    }
  }
  func.variables = std::move(variables);
  func.extern_stage = std::move(stage);
}

}  // namespace weft::ir
