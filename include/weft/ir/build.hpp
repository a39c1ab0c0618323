// Constructors of recorded nodes and images. The typed layer has already checked the types.
#pragma once

#include <weft/detail/float_environment.hpp>
#include <weft/ir/identity.hpp>
#include <weft/ir/image.hpp>
#include <weft/ir/scalar.hpp>

#include <span>

namespace weft::ir {

/// Queues the deletions that a deletion causes, so that freeing a long chain does not recurse.
template <class T>
struct FlatDelete {
  void operator()(const T* object) const {
    thread_local std::vector<const T*>* waiting = nullptr;
    if (waiting != nullptr) return waiting->push_back(object);
    std::vector<const T*> queue;
    waiting = &queue;
    delete object;
    while (!queue.empty()) {
      const T* const next = queue.back();
      queue.pop_back();
      delete next;
    }
    waiting = nullptr;
  }
};

/// A node whose other fields the caller may still set.
inline std::shared_ptr<Node> make_node(Op op, Type type, std::span<const NodePtr> operands, const Location& where) {
  std::shared_ptr<Node> node(new Node, FlatDelete<Node>{});
  node->op = op;
  node->type = type;
  node->operands.assign(operands.begin(), operands.end());
  node->where = where;
  return node;
}

inline std::shared_ptr<Node> copy_node(const Node& node) { return {new Node(node), FlatDelete<Node>{}}; }

/// An operator cannot know where it is called, so it takes the place of an operand: the last that is not a leaf, since
/// a leaf's place is that of its declaration.
inline Location place_of(std::span<const NodePtr> operands) {
  Location where;
  for (const NodePtr& operand : operands) {
    if (operand->where.known() && (!where.known() || !operand->operands.empty())) where = operand->where;
  }
  return where;
}

inline NodePtr make(Op op, Type type, std::initializer_list<NodePtr> operands) {
  return make_node(op, type, operands, place_of(operands));
}

inline NodePtr constant(Type type, uint64_t bits, const Location& where = {}) {
  const auto node = make_node(Op::constant, type, {}, where);
  node->bits = bits;
  return node;
}

/// A constant of the type `from`, cast as a call would cast it.
inline NodePtr cast_constant(Type to, Type from, uint64_t bits, const Location& where = {}) {
  if (to == from || !(is_float(to) || is_float(from))) return constant(to, scalar::cast(to, from, bits), where);
  const detail::DefaultFloatEnvironment environment;
  return constant(to, scalar::settled(scalar::cast(to, from, scalar::settled(bits))), where);
}

/// An integer, cast to any type.
inline NodePtr number(Type type, int64_t value) { return cast_constant(type, Type::i64, static_cast<uint64_t>(value)); }

/// Rounds a 32-bit integer to odd, so that an f32 holds it and rounding that to a bf16 is like rounding once.
inline NodePtr fit_for_bf16(const NodePtr& value) {
  const Type type = value->type;
  const auto with = [&](Op op, const NodePtr& a, int64_t b) { return make(op, type, {a, number(type, b)}); };
  const NodePtr sticky = with(Op::add, with(Op::bit_and, value, 255), 255);
  const NodePtr odd = with(Op::bit_and, make(Op::bit_or, type, {value, sticky}), ~255);
  const NodePtr high = with(Op::shift_right, value, 24);
  const NodePtr is_short = make(Op::eq, Type::boolean, {high, with(Op::shift_right, high, 8)});
  return make(Op::select, type, {is_short, value, odd});
}

/// A cast. The 16-bit floats convert only to and from f32 and f64.
inline NodePtr convert(Type to, const NodePtr& value, const Location& where = {}) {
  const Type from = value->type;
  const Location& place = where.known() ? where : value->where;
  if (from == to) return value;
  if (value->op == Op::constant) return cast_constant(to, from, value->bits, place);
  NodePtr source = value;
  if ((is_half(to) || is_half(from)) && to != Type::f32 && to != Type::f64 && from != Type::f32 && from != Type::f64) {
    const int bits = to == Type::bf16 ? bits_of(from) : 0;
    source = make(Op::cast, bits == 64 ? Type::f64 : Type::f32, {bits == 32 ? fit_for_bf16(value) : value});
  }
  return make_node(Op::cast, to, {&source, 1}, place);
}

inline NodePtr reinterpret(Type to, const NodePtr& value) {
  return to == value->type ? value : make(Op::reinterpret, to, {value});
}

/// An operation on operands of any type. The IR has no arithmetic on 16-bit floats, and compares no pointers.
inline NodePtr apply(Op op, Type result, std::vector<NodePtr> operands) {
  if (op == Op::select) return make_node(op, result, operands, place_of(operands));
  for (NodePtr& operand : operands) {
    if (is_half(operand->type)) operand = convert(Type::f32, operand);
    if (operand->type == Type::pointer) operand = reinterpret(Type::u64, operand);
  }
  return convert(result, make_node(op, is_half(result) ? Type::f32 : result, operands, place_of(operands)));
}

/// An operation whose result has the type of its first operand.
inline NodePtr apply(Op op, const NodePtr& a, const NodePtr& b) { return apply(op, a->type, {a, b}); }
inline NodePtr apply(Op op, const NodePtr& a, int64_t b) { return apply(op, a, number(a->type, b)); }
inline NodePtr compare(Op op, const NodePtr& a, const NodePtr& b) { return apply(op, Type::boolean, {a, b}); }
inline NodePtr choose(const NodePtr& condition, const NodePtr& a, const NodePtr& b) {
  return make(Op::select, a->type, {condition, a, b});
}
inline NodePtr clamped(const NodePtr& value, const NodePtr& low, const NodePtr& high) {
  return apply(Op::min, apply(Op::max, value, low), high);
}

inline VariablePtr make_variable(Variable::Kind kind, Type type, std::string name, const Location& where) {
  return std::make_shared<Variable>(Variable{kind, type, std::move(name), where});
}

inline std::shared_ptr<Node> read(VariablePtr variable) {
  auto node = make_node(Op::variable, variable->type, {}, variable->where);
  node->variable = std::move(variable);
  return node;
}

/// "x", "y", "z", "w", then "d4" and so on.
inline std::string dimension_name(size_t d) { return d < 4 ? std::string(1, "xyzw"[d]) : "d" + std::to_string(d); }

inline std::vector<VariablePtr> fresh_dimensions(int rank, const Location& where) {
  std::vector<VariablePtr> variables(static_cast<size_t>(rank));
  for (size_t d = 0; d < variables.size(); ++d) {
    variables[d] = make_variable(Variable::Kind::pure, Type::i32, dimension_name(d), where);
  }
  return variables;
}

inline std::vector<NodePtr> read_all(std::span<const VariablePtr> variables) {
  std::vector<NodePtr> nodes(variables.size());
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = read(variables[i]);
  return nodes;
}

inline std::shared_ptr<Image> make_image(Image::Kind kind, std::string name, std::span<const Type> types, size_t rank,
                                         const Location& where) {
  if (rank > WEFT_MAX_RANK) {
    fail(Errc::limit, where,
         name + " would have " + std::to_string(rank) + " dimensions, and the limit is " +
             std::to_string(WEFT_MAX_RANK));
  }
  std::shared_ptr<Image> image(new Image, FlatDelete<Image>{});
  image->kind = kind;
  image->id = new_image_id();
  image->name = std::move(name);
  image->types.assign(types.begin(), types.end());
  image->rank = static_cast<int>(rank);
  image->where = where;
  return image;
}

inline NodePtr load(const ImagePtr& image, std::span<const NodePtr> indices, size_t element, const Location& where) {
  const auto node = make_node(Op::load, image->types[element], indices, where);
  node->image = image;
  node->bits = element;
  return node;
}

inline void check_dimension(const Image& image, int d, const Location& where) {
  if (d >= 0 && d < image.rank) return;
  fail(Errc::bad_definition, where,
       image.name + " has rank " + std::to_string(image.rank) + ", and so no dimension " + std::to_string(d));
}

/// buffer_min, buffer_extent or buffer_stride. For a Func, the node's message is the Func's name.
inline NodePtr buffer_field(Op field, const ImagePtr& image, int d, const Location& where) {
  check_dimension(*image, d, where);
  const auto node = make_node(field, field == Op::buffer_stride ? Type::i64 : Type::i32, {}, where);
  node->bits = static_cast<uint64_t>(d);
  if (image->kind == Image::Kind::input) {
    node->image = image;
  } else {
    node->output_id = image->id;
    node->message = image->name;
  }
  return node;
}

}  // namespace weft::ir
