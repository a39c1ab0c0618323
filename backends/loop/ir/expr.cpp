#include <weft/loop/expr.hpp>

#include <weft/ir/format.hpp>

#include "loop/support/large_stack.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <tuple>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

uint64_t next_serial() {
  static std::atomic<uint64_t> counter{0};
  return ++counter;
}

size_t hash_of(const NodeFields& fields) {
  size_t hash = (static_cast<size_t>(fields.op) << 8) | static_cast<size_t>(fields.type);
  const auto mix = [&](uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29;
  };
  mix(0);
  mix(fields.bits);
  for (const Expr& operand : fields.operands) mix(operand->hash);
  if (fields.variable) mix(fields.variable->serial);
  if (fields.storage) mix(fields.storage->serial);
  if (fields.foreign) mix(std::hash<ForeignPtr>()(fields.foreign));
  if (fields.message) mix(std::hash<std::string>()(fields.message->text));
  return hash;
}

bool same_fields(const NodeFields& a, const NodeFields& b) {
  const bool same_message = a.message == b.message || (a.message && b.message && *a.message == *b.message);
  return a.op == b.op && a.type == b.type && a.bits == b.bits && a.operands == b.operands && a.variable == b.variable &&
         a.storage == b.storage && a.foreign == b.foreign && same_message;
}

void summarize(Node& node) {
  node.reads_memory = node.op == Op::load;
  node.reads_mutable = node.reads_memory && is_writable(*node.storage);
  node.has_effects = is_effect(node.op);
  if (node.op == Op::lane_id) node.lanes = static_cast<int>(node.bits);
  if (node.variable) node.lanes = node.variable->lanes;
  node.has_approximations = is_approximate(node);
  for (const Expr& operand : node.operands) {
    node.depth = std::max(node.depth, operand->depth + 1);
    node.lanes = std::max(node.lanes, operand->lanes);
    node.reads_memory |= operand->reads_memory;
    node.reads_mutable |= operand->reads_mutable;
    node.has_effects |= operand->has_effects;
    node.has_approximations |= operand->has_approximations;
  }
}

}  // namespace

/// The table of live nodes. It owns none: a node leaves it when its last reference goes.
class Interner {
 public:
  static Interner& instance() {
    // Never destroyed, because expressions in static objects may outlive any other static.
    static auto* const interner = new Interner;
    return *interner;
  }

  Expr intern(NodeFields& fields) {
    const size_t hash = hash_of(fields);
    Expr result;
    const std::scoped_lock lock(mutex_);
    for (const Node* node = bucket(hash); node != nullptr; node = node->next_in_bucket_) {
      if (node->hash == hash && same_fields(*node, fields) && revive(*node)) {
        result.node_ = node;
        return result;
      }
    }
    if (size_ >= buckets_.size()) grow();
    auto* node = new Node;
    static_cast<NodeFields&>(*node) = std::move(fields);
    node->hash = hash;
    summarize(*node);
    link(node);
    ++size_;
    ++count_by_depth_bits_[std::bit_width(node->depth)];
    result.node_ = node;
    return result;
  }

  /// Frees a dead node and the operands that die with it, without recursion.
  void destroy(const Node* first) {
    const std::scoped_lock lock(mutex_);
    unlink(first);
    first->next_in_bucket_ = nullptr;
    for (const Node* dead = first; dead != nullptr;) {
      const Node* node = std::exchange(dead, dead->next_in_bucket_);
      for (Expr& operand : const_cast<Node*>(node)->operands) {
        const Node* child = std::exchange(operand.node_, nullptr);
        if (child->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
        unlink(child);
        child->next_in_bucket_ = std::exchange(dead, child);
      }
      delete node;
    }
  }

  uint32_t depth_bound() {
    const std::scoped_lock lock(mutex_);
    size_t bits = count_by_depth_bits_.size() - 1;
    while (bits > 0 && count_by_depth_bits_[bits] == 0) --bits;
    return (uint32_t{1} << bits) - 1;
  }

 private:
  /// Takes a reference, unless another thread has dropped the last one and is about to free the node.
  static bool revive(const Node& node) {
    uint32_t count = node.references_.load(std::memory_order_relaxed);
    while (count != 0 && !node.references_.compare_exchange_weak(count, count + 1, std::memory_order_relaxed)) {
    }
    return count != 0;
  }

  const Node*& bucket(size_t hash) { return buckets_[hash & (buckets_.size() - 1)]; }

  void link(const Node* node) { node->next_in_bucket_ = std::exchange(bucket(node->hash), node); }

  void unlink(const Node* node) {
    const Node** place = &bucket(node->hash);
    while (*place != node) place = &(*place)->next_in_bucket_;
    *place = node->next_in_bucket_;
    --size_;
    --count_by_depth_bits_[std::bit_width(node->depth)];
  }

  void grow() {
    const std::vector<const Node*> old = std::exchange(buckets_, std::vector<const Node*>(buckets_.size() * 4));
    for (const Node* node : old) {
      while (node != nullptr) link(std::exchange(node, node->next_in_bucket_));
    }
  }

  std::mutex mutex_;
  std::vector<const Node*> buckets_ = std::vector<const Node*>(4096);
  size_t size_ = 0;
  std::array<size_t, std::bit_width(max_expression_depth + 1) + 1> count_by_depth_bits_{};
};

Expr::~Expr() {
  if (node_ != nullptr && node_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    Interner::instance().destroy(node_);
  }
}

StoragePtr make_storage(std::string name, Storage::Kind kind, Type type, int rank) {
  return std::make_shared<const Storage>(Storage{std::move(name), kind, type, rank, next_serial()});
}

Expr make(NodeFields fields) {
  Expr e = Interner::instance().intern(fields);
  if (e->depth > max_expression_depth) {
    fail(Errc::limit, {},
         "an expression is nested more than " + std::to_string(max_expression_depth) +
             " operations deep; use a reduction, or store part of it with compute_root()");
  }
  detail::need_stack_for(e->depth);
  return e;
}

Expr make(Op op, Type type, std::vector<Expr> operands) {
  return make({.op = op, .type = type, .operands = std::move(operands)});
}

Expr with_operands(const Expr& e, std::vector<Expr> operands) {
  if (operands == e->operands) return e;
  return make({e->op, e->type, e->bits, std::move(operands), e->variable, e->storage, e->foreign, e->message});
}

Expr approximated(const Expr& e) { return make({e->op, e->type, approximate, e->operands}); }

Expr fresh_variable(std::string name, Type type, int lanes) {
  auto variable = std::make_shared<const Variable>(Variable{std::move(name), type, next_serial(), lanes});
  return make({.op = Op::variable, .type = type, .variable = std::move(variable)});
}

Expr integer(Type type, int64_t value) {
  return make({.op = Op::constant, .type = type, .bits = scalar::wrap(type, static_cast<uint64_t>(value))});
}

Expr real(Type type, double value) {
  return make({.op = Op::constant, .type = type, .bits = scalar::from_double(type, value)});
}

Expr load(StoragePtr storage, std::vector<Expr> indices) {
  const Type type = storage->type;
  return make({.op = Op::load, .type = type, .operands = std::move(indices), .storage = std::move(storage)});
}

Expr buffer_field(Op field, StoragePtr storage, int dimension) {
  return make({.op = field,
               .type = field == Op::buffer_stride ? Type::i64 : Type::index,
               .bits = static_cast<uint64_t>(dimension),
               .storage = std::move(storage)});
}

Expr cast(Type type, const Expr& e) { return e->type == type ? e : make(Op::cast, type, {e}); }

std::optional<int64_t> constant_of(const Expr& e) {
  if (e->op != Op::constant || !is_integral(e->type)) return std::nullopt;
  const auto value = static_cast<int64_t>(e->bits);
  if (e->type == Type::u64 && value < 0) return std::nullopt;
  return value;
}

void for_each_node(std::span<const Expr> roots, const std::function<void(const Expr&)>& visit) {
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Expr*, size_t>> path;  // each node, and how many of its operands are done
  for (const Expr& root : roots) {
    if (seen.insert(root.get()).second) path.emplace_back(&root, 0);
    while (!path.empty()) {
      const Expr& e = *path.back().first;
      const size_t next = path.back().second++;
      if (next == e->operands.size()) {
        visit(e);
        path.pop_back();
      } else if (seen.insert(e[next].get()).second) {
        path.emplace_back(&e[next], 0);
      }
    }
  }
}

Expr Rewriter::operator()(const Expr& e) {
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  std::vector<Expr> operands;
  operands.reserve(e->operands.size());
  for (const Expr& operand : e->operands) operands.push_back((*this)(operand));
  Expr result = rule_(with_operands(e, std::move(operands)));
  done_.emplace(e, result);
  return result;
}

Expr substitute(const Expr& e, const ExprMap<Expr>& replacements) {
  return Rewriter([&](const Expr& node) {
    const auto found = node->operands.empty() ? replacements.find(node) : replacements.end();
    return found == replacements.end() ? node : found->second;
  })(e);
}

std::string place_of(const Location& where) {
  return where.known() ? escape_braces(where.text()) + ": " : std::string();
}

bool contains_any(const Expr& e, const ExprSet& parts) {
  bool found = false;
  if (!parts.empty()) for_each_node(e, [&](const Expr& node) { found = found || parts.contains(node); });
  return found;
}

bool contains(const Expr& e, const Expr& part) {
  if (e->depth <= part->depth) return e == part;
  constexpr uint32_t shallow = 5;  // so few paths that remembering nodes would cost more than it saves
  if (e->depth <= shallow) {
    return std::ranges::any_of(e->operands, [&](const Expr& operand) { return contains(operand, part); });
  }
  bool found = false;
  for_each_node(e, [&](const Expr& node) { found |= node == part; });
  return found;
}

bool comes_before(const Expr& a, const Expr& b) {
  const auto key = [](const Node& n) {
    const uint64_t serial = n.variable ? n.variable->serial : (n.storage ? n.storage->serial : 0);
    const std::string_view symbol = n.foreign ? std::string_view(n.foreign->symbol) : std::string_view();
    const std::string_view text = n.message ? std::string_view(n.message->text) : std::string_view();
    return std::tuple(n.depth, serial, n.op, n.type, n.bits, n.operands.size(), symbol, text);
  };
  const Node* left = a.get();
  const Node* right = b.get();
  while (left != right) {
    if (const auto order = key(*left) <=> key(*right); order != 0) return order < 0;
    const auto [l, r] = std::ranges::mismatch(left->operands, right->operands);
    if (l == left->operands.end()) break;
    left = l->get();
    right = r->get();
  }
  return false;
}

}  // namespace weft::ir::loop

uint32_t weft::detail::deepest_live_expression() { return ir::loop::Interner::instance().depth_bound(); }
