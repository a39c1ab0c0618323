// Recorded expressions, made so that equal ones are one node, and sums of coordinates are in one form.
#pragma once

#include <weft/ir/define.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_set>
#include <utility>

namespace weft::ir::calculus {

using E = NodePtr;
using Es = std::vector<E>;
using Replacements = std::unordered_map<E, E>;

/// Owns the nodes. The functions below work on the table whose Scope is open on this thread.
class NodeTable {
 public:
  class Scope {
   public:
    explicit Scope(NodeTable& table);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    NodeTable* outer_;
  };

  struct Traits {
    size_t serial = 0;    // orders sums, the same way in every run
    bool reads = false;   // an image, or it has effects
    bool varies = false;  // with a Var
  };

  E intern(const Node& node);
  const Traits& traits(const E& e) const { return traits_.at(e.get()); }

 private:
  std::unordered_multimap<size_t, E> nodes_;
  std::unordered_map<const Node*, Traits> traits_;
};

bool reads(const E& e);
bool varies(const E& e);
inline bool is_uniform(const E& e) { return !reads(e) && !varies(e); }
inline bool is_read(const E& e) { return e->op == Op::load || e->op == Op::load_self; }
inline bool is_param(const E& e) { return e->variable && e->variable->kind == Variable::Kind::parameter; }
bool any_node(std::span<const E> roots, const std::function<bool(const E&)>& test);
bool mentions(std::span<const E> roots, const E& part);
inline bool mentions(const E& e, const E& part) { return mentions({&e, 1}, part); }
bool reads_self(std::span<const E> roots);
inline bool reads_self(const E& e) { return reads_self({&e, 1}); }
inline bool has(std::span<const E> list, const E& e) { return std::ranges::find(list, e) != list.end(); }

/// Rebuilds from the leaves up. `rule` sees each node with its new operands, and also the node as it was.
Es rewritten(std::span<const E> roots, const std::function<E(const E& now, const E& before)>& rule);
Es substituted(std::span<const E> roots, const Replacements& replacements);
inline E substituted(const E& e, const Replacements& replacements) { return substituted({&e, 1}, replacements)[0]; }
/// Brings in an expression that was made elsewhere.
inline E adopted(const E& e) { return substituted(e, {}); }

E node(Op op, Type type, Es operands, uint64_t bits = 0);
inline E unary(Op op, const E& a) { return node(op, a->type, {a}); }
inline E binary(Op op, const E& a, const E& b) { return node(op, a->type, {a, b}); }
E integer(int64_t value);
E real(Type type, double value);
E truth(bool holds);
inline E zero(Type type) { return node(Op::constant, type, {}); }
std::optional<int64_t> constant_of(const E& e);
E converted(Type type, const E& e);
E new_var(const std::string& name, const Location& where);
E read_of(const ImagePtr& image, const Es& indices, size_t element = 0);
inline E own_read(Type type, const Es& indices, size_t element) { return node(Op::load_self, type, indices, element); }

inline E operator+(const E& a, const E& b) { return binary(Op::add, a, b); }
inline E operator-(const E& a, const E& b) { return binary(Op::sub, a, b); }
inline E operator*(const E& a, const E& b) { return binary(Op::mul, a, b); }
inline E operator/(const E& a, const E& b) { return binary(Op::div, a, b); }
inline E operator%(const E& a, const E& b) { return binary(Op::mod, a, b); }
inline E operator-(const E& a) { return unary(Op::neg, a); }
inline E operator+(const E& a, int b) { return a + integer(b); }
inline E operator-(const E& a, int b) { return a - integer(b); }

inline E less(const E& a, const E& b) { return node(Op::lt, Type::boolean, {a, b}); }
inline E at_most(const E& a, const E& b) { return node(Op::le, Type::boolean, {a, b}); }
inline E equal(const E& a, const E& b) { return node(Op::eq, Type::boolean, {a, b}); }
E negated(const E& condition);
E both(const E& a, const E& b);
E either(const E& a, const E& b);
/// Each is evaluated only if those before it hold.
E all_of(std::span<const E> conditions);
E pick(const E& condition, const E& a, const E& b);
/// A select that may compute both sides, and so narrows no region.
E blend(const E& condition, const E& a, const E& b);
/// The value where the conditions hold, and else 0.
E under(std::span<const E> conditions, E value);
/// Adds to a sum that is null at first.
inline void add_to(E& sum, const E& term) { sum = sum ? sum + term : term; }

// These are for coordinates, which do not wrap.
E lesser(const E& a, const E& b);
E greater(const E& a, const E& b);
inline E confined(const E& e, const E& lo, const E& hi) { return lesser(greater(e, lo), hi); }

/// An i32 as a sum of multiples of other nodes.
struct Affine {
  std::vector<std::pair<E, int64_t>> terms;
  int64_t constant = 0;

  explicit Affine(const E& e);
  int64_t coefficient_of(const E& atom) const;
  E sum() const;
};

/// The type that derivatives of a float are computed in.
inline Type working_type(Type type) { return is_half(type) ? Type::f32 : type; }

}  // namespace weft::ir::calculus
