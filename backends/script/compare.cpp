#include "script/compare.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

class Comparison {
 public:
  bool same(const Module& a, const Module& b) {
    return a.name == b.name && a.last_pass == b.last_pass && same(a.arguments, b.arguments) &&
           same(a.constants, b.constants) && same(a.body, b.body);
  }

 private:
  /// Copies of a block bind the same variables again, perhaps to other partners. So a match holds only while the latest
  /// binding that it rests on is in scope. Bindings are numbered in order, and number 0 is always in scope.
  struct Match {
    const void* partner = nullptr;
    size_t binding = 0;
  };

  bool bind(const void* a, const void* b) {
    matches_[a] = {b, in_scope_.size()};
    bound_.push_back(in_scope_.size());
    in_scope_.push_back(true);
    return true;
  }
  bool bind(const Expr& a, const Expr& b) { return a->type == b->type && bind(a.get(), b.get()); }
  bool bind(const StoragePtr& a, const StoragePtr& b) {
    return a->kind == b->kind && a->type == b->type && a->rank == b->rank && bind(a.get(), b.get());
  }

  void unbind_to(size_t count) {
    for (; bound_.size() > count; bound_.pop_back()) in_scope_[bound_.back()] = false;
  }

  bool matched(const void* a, const void* b) {
    const auto found = matches_.find(a);
    if (found == matches_.end() || found->second.partner != b || !in_scope_[found->second.binding]) return false;
    latest_binding_ = std::max(latest_binding_, found->second.binding);
    return true;
  }

  template <class T>
  bool same(const std::vector<T>& a, const std::vector<T>& b) {
    return std::ranges::equal(a, b, [&](const T& x, const T& y) { return this->same(x, y); });
  }

  bool same(const Block& a, const Block& b) {
    const size_t outer = bound_.size();
    const bool result = same<Stmt>(a, b);
    unbind_to(outer);
    return result;
  }

  bool same(const Stmt& a, const Stmt& b) {
    return std::visit([&]<class T>(const T& s) { return b.as<T>() != nullptr && this->same(s, *b.as<T>()); }, a.node);
  }

  bool same(const Expr& a, const Expr& b) {
    if (!a || !b) return a == b;
    if (matched(a.get(), b.get())) return true;
    if (a->op != b->op || a->type != b->type || a->bits != b->bits || a->op == Op::variable) return false;
    if (a->op == Op::require ? *a->message != *b->message
                             : a->op == Op::print &&
                                   (a->message->text != b->message->text || a->message->traced != b->message->traced)) {
      return false;
    }
    const size_t outer_binding = std::exchange(latest_binding_, 0);
    if (!same(a->storage, b->storage) || !same(a->foreign, b->foreign) || !same(a->operands, b->operands)) return false;
    matches_[a.get()] = {b.get(), latest_binding_};
    latest_binding_ = std::max(latest_binding_, outer_binding);
    return true;
  }

  bool same(const StoragePtr& a, const StoragePtr& b) { return a && b ? matched(a.get(), b.get()) : a == b; }
  static bool same(const ForeignPtr& a, const ForeignPtr& b) {
    return a && b ? a->symbol == b->symbol && a->result == b->result && a->parameters == b->parameters : a == b;
  }
  bool same(const Span& a, const Span& b) { return same(a.min, b.min) && same(a.extent, b.extent); }
  bool same(const Token& a, const Token& b) { return a.age == b.age && matched(a.chain.get(), b.chain.get()); }

  bool same(const Argument& a, const Argument& b) {
    if (a.variable) return b.variable && bind(a.variable, b.variable);
    return b.storage && a.layout == b.layout && bind(a.storage, b.storage);
  }
  static bool same(const Constant::Dimension& a, const Constant::Dimension& b) {
    return a.min == b.min && a.extent == b.extent;
  }
  bool same(const Constant& a, const Constant& b) {
    return same(a.dimensions, b.dimensions) && *a.bytes == *b.bytes && bind(a.storage, b.storage);
  }

  bool same(const Let& a, const Let& b) { return same(a.value, b.value) && bind(a.variable, b.variable); }
  bool same(const Store& a, const Store& b) {
    return same(a.storage, b.storage) && same(a.indices, b.indices) && same(a.value, b.value);
  }
  bool same(const Accumulate& a, const Accumulate& b) {
    return a.op == b.op && a.atomic == b.atomic && a.lanes == b.lanes && same(a.storage, b.storage) &&
           same(a.indices, b.indices) && same(a.value, b.value);
  }
  bool same(const For& a, const For& b) {
    const size_t outer = bound_.size();
    const bool result = a.kind == b.kind && a.max_extent == b.max_extent && a.may_partition == b.may_partition &&
                        same(a.begin, b.begin) && same(a.end, b.end) && same(a.only_while, b.only_while) &&
                        bind(a.variable, b.variable) && same(a.body, b.body);
    unbind_to(outer);
    return result;
  }
  bool same(const While& a, const While& b) { return same(a.condition, b.condition) && same(a.body, b.body); }
  bool same(const If& a, const If& b) {
    return same(a.condition, b.condition) && same(a.then_body, b.then_body) && same(a.else_body, b.else_body);
  }
  bool same(const Allocate::Dimension& a, const Allocate::Dimension& b) {
    return a.fold == b.fold && (a.fold != 0 || (same(a.min, b.min) && same(a.extent, b.extent)));
  }
  bool same(const Allocate& a, const Allocate& b) {
    return a.order == b.order && a.memory == b.memory && a.run_ahead == b.run_ahead && a.slot == b.slot &&
           same(a.dimensions, b.dimensions) && bind(a.storage, b.storage);
  }
  bool same(const Free& a, const Free& b) { return same(a.storage, b.storage); }
  bool same(const Produce& a, const Produce& b) {
    return a.async == b.async && same(a.storages, b.storages) && same(a.body, b.body);
  }
  bool same(const Assert& a, const Assert& b) {
    return a.message == b.message && same(a.condition, b.condition) && same(a.details, b.details);
  }
  bool same(const Needs::Need& a, const Needs::Need& b) {
    return a.readers == b.readers && same(a.storage, b.storage) && same(a.box, b.box);
  }
  bool same(const Needs& a, const Needs& b) { return same(a.needs, b.needs); }
  bool same(const Prefetch& a, const Prefetch& b) { return same(a.storage, b.storage) && same(a.indices, b.indices); }
  bool same(const CallStage::Argument& a, const CallStage::Argument& b) {
    return a.written == b.written && same(a.scalar, b.scalar) && same(a.storage, b.storage) &&
           same(a.corner, b.corner) && same(a.box, b.box);
  }
  bool same(const CallStage& a, const CallStage& b) {
    return a.label == b.label && same(a.function, b.function) && same(a.arguments, b.arguments);
  }
  bool same(const DeclareChain& a, const DeclareChain& b) {
    return a.chain->depth == b.chain->depth && bind(a.chain.get(), b.chain.get());
  }
  bool same(const Task& a, const Task& b) {
    return matched(a.chain.get(), b.chain.get()) && same(a.after, b.after) && same(a.body, b.body);
  }
  bool same(const Await& a, const Await& b) { return same(a.tokens, b.tokens); }
  bool same(const Launch::View& a, const Launch::View& b) { return same(a.source, b.source) && bind(a.flat, b.flat); }
  bool same(const Launch::Word& a, const Launch::Word& b) {
    return same(a.value, b.value) && bind(a.variable, b.variable);
  }
  bool same(const Launch& a, const Launch& b) {
    const size_t outer = bound_.size();
    const bool result = a.stage == b.stage && a.threads == b.threads &&
                        std::ranges::equal(a.grid, b.grid, [&](const Expr& x, const Expr& y) { return same(x, y); }) &&
                        same(a.views, b.views) && same(a.words, b.words) && same(a.body, b.body);
    unbind_to(outer);
    return result;
  }
  static bool same(const Barrier& /*a*/, const Barrier& /*b*/) { return true; }
  bool same(const Copy& a, const Copy& b) { return a.kind == b.kind && same(a.storage, b.storage); }

  std::unordered_map<const void*, Match> matches_;  // of the first module's nodes, storages and chains
  std::vector<size_t> bound_;
  std::vector<bool> in_scope_ = {true};
  size_t latest_binding_ = 0;
};

}  // namespace

bool same_structure(const Module& a, const Module& b) { return Comparison().same(a, b); }

}  // namespace weft::ir::loop
