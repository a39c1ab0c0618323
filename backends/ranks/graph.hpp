// Copying and comparing recorded pipelines.
#pragma once

#include <weft/ir/pipeline.hpp>
#include <weft/ir/walk.hpp>

#include "ranks/agreement.hpp"

#include <map>

namespace weft::detail::ranks {

using ir::Definition;
using ir::Directive;
using ir::Image;
using ir::ImagePtr;
using ir::NodePtr;
using ir::Op;
using ir::Type;

struct Edits {
  /// Sees each node once its operands and its image are the copy's. The directive is the one that holds it, if any.
  std::function<NodePtr(const NodePtr&, const Directive*)> node = {};
  /// Sees the copy of each image, producers first, and may change it.
  std::function<void(Image&)> image = {};
  /// Sees each whole bound of a domain, expression of a directive, and requirement.
  std::function<NodePtr(const NodePtr&)> size = {};
};

/// It shares nothing that a user can change but the elements of constants. Each image keeps its id.
ir::Pipeline copied(ir::Pipeline pipeline, const Edits& edits);

std::shared_ptr<Image> copy_of(const Image& image);

template <class... Kinds>
bool is_one_of(const Directive& directive) {
  return (std::holds_alternative<Kinds>(directive.action) || ...);
}

inline bool is_shape(const ir::Node& node) {
  return node.op == Op::buffer_min || node.op == Op::buffer_extent || node.op == Op::buffer_stride;
}

/// Whether Params and shapes are all that it depends on.
bool is_uniform(const NodePtr& node);

/// Whether an index of a definition is just a Var.
inline bool is_pure(const NodePtr& index) {
  return index->op == Op::variable && index->variable->kind == ir::Variable::Kind::pure;
}

/// A bit for each dimension that is pure in all of a Func's updates.
uint32_t pure_dimensions(const Image& func);

/// Hashes by structure. Variables and images count by the order in which they are met, so two processes agree.
class Digest {
 public:
  uint64_t of(const NodePtr& node);
  uint64_t of(std::span<const NodePtr> nodes);
  /// Of the algorithm, without the schedule.
  uint64_t of(const ir::Pipeline& pipeline);

 private:
  uint64_t of(const Image& image);
  size_t number_of(uint64_t identity) { return numbers_.try_emplace(identity, numbers_.size()).first->second; }
  size_t number_of(const ir::VariablePtr& variable) { return number_of(reinterpret_cast<uintptr_t>(variable.get())); }

  ir::NodeOrder order_;
  std::vector<uint64_t> hashes_;
  std::map<uint64_t, size_t> numbers_;  // by a variable's address, which is even, or an image's id, which is odd
};

}  // namespace weft::detail::ranks
