// Walks over recorded expressions and over the graph of Funcs. None of them recurses, and each keeps sharing.
#pragma once

#include <weft/ir/build.hpp>

#include <unordered_map>

namespace weft::ir {

/// Numbers objects, by address, in the order in which they are added.
class Numbering {
 public:
  /// False if the object has a number already.
  bool add(const void* object) { return numbers_.try_emplace(object, numbers_.size()).second; }
  bool contains(const void* object) const { return numbers_.contains(object); }
  size_t operator[](const void* object) const { return numbers_.at(object); }

 private:
  std::unordered_map<const void*, size_t> numbers_;
};

inline void append(std::vector<NodePtr>& list, std::span<const NodePtr> more) {
  for (const NodePtr& node : more) list.push_back(node);
}

/// Distinct nodes, each after its operands.
class NodeOrder {
 public:
  NodeOrder() = default;
  explicit NodeOrder(std::span<const NodePtr> roots) { add(roots); }

  void add(std::span<const NodePtr> roots) {
    // Each entry is the part of a list of operands that is still to do.
    std::vector<std::span<const NodePtr>> stack{roots};
    while (!stack.back().empty() || stack.size() > 1) {
      if (stack.back().empty()) {
        stack.pop_back();
        positions_.add(stack.back().front().get());
        nodes_.push_back(stack.back().front());
      } else if (positions_.contains(stack.back().front().get())) {
        stack.back() = stack.back().subspan(1);
      } else {
        stack.emplace_back(stack.back().front()->operands);
      }
    }
  }

  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  size_t size() const { return nodes_.size(); }
  size_t position(const NodePtr& node) const { return positions_[node.get()]; }

 private:
  std::vector<NodePtr> nodes_;
  Numbering positions_;
};

/// Rebuilds the nodes of an order from the leaves up.
class Rewrite {
 public:
  /// `rule` sees each node with its operands already rewritten, and returns what replaces it.
  template <class Rule>
  Rewrite(const NodeOrder& order, Rule rule) : order_(order) {
    for (const NodePtr& node : order) results_.push_back(rule(with_new_operands(node)));
  }

  const NodePtr& operator()(const NodePtr& node) const { return results_[order_.position(node)]; }
  void apply_to(std::span<NodePtr> roots) const {
    for (NodePtr& root : roots) root = (*this)(root);
  }

 private:
  NodePtr with_new_operands(const NodePtr& node) const {
    bool changed = false;
    for (const NodePtr& operand : node->operands) changed |= (*this)(operand) != operand;
    if (!changed) return node;
    const auto copy = copy_node(*node);
    apply_to(copy->operands);
    return copy;
  }

  const NodeOrder& order_;
  std::vector<NodePtr> results_;
};

/// The min and the extent of each axis in turn.
inline std::vector<NodePtr> bounds_of(const Definition& definition) {
  std::vector<NodePtr> bounds;
  if (!definition.domain) return bounds;
  for (const Axis& axis : definition.domain->axes) append(bounds, {{axis.min, axis.extent}});
  return bounds;
}

/// Every node of a Func's algorithm.
inline NodeOrder nodes_of(const Image& func) {
  NodeOrder order;
  for (const Definition& definition : func.definitions) {
    order.add(bounds_of(definition));
    order.add(definition.predicates);
    order.add(definition.stops);
    order.add(definition.indices);
    order.add(definition.values);
  }
  if (!func.extern_stage) return order;
  order.add(func.extern_stage->box);
  for (const ExternStage::Argument& argument : func.extern_stage->arguments) {
    if (argument.scalar) order.add({&argument.scalar, 1});
    order.add(argument.first);
    order.add(argument.last);
  }
  return order;
}

/// The images whose elements or shape a Func's algorithm uses. One may be listed many times.
inline std::vector<const Image*> images_used_by(const Image& func) {
  std::vector<const Image*> images;
  for (const NodePtr& node : nodes_of(func)) {
    if (node->image) images.push_back(node->image.get());
  }
  if (!func.extern_stage) return images;
  for (const ExternStage::Argument& argument : func.extern_stage->arguments) {
    if (argument.image) images.push_back(argument.image.get());
  }
  return images;
}

/// The images that some Funcs depend on, themselves included, each after those that it uses.
class ImageOrder {
 public:
  explicit ImageOrder(std::span<const ImagePtr> roots) {
    // `path` leads from a root to the image whose uses are on top of `pending`. A null ends each image's uses.
    std::vector<const Image*> path;
    std::vector<const Image*> pending;
    for (size_t i = roots.size(); i-- > 0;) pending.push_back(roots[i].get());
    while (!pending.empty()) {
      const Image* const image = pending.back();
      pending.pop_back();
      if (image == nullptr) {
        positions_.add(path.back());
        images_.push_back(path.back());
        path.pop_back();
        first_readers_.push_back(path.empty() ? nullptr : path.back());
      } else if (!contains(image)) {
        path.push_back(image);
        pending.push_back(nullptr);
        const std::vector<const Image*> used = images_used_by(*image);
        for (size_t i = used.size(); i-- > 0;) pending.push_back(used[i]);
      }
    }
  }

  auto begin() const { return images_.begin(); }
  auto end() const { return images_.end(); }
  size_t size() const { return images_.size(); }
  bool contains(const Image* image) const { return positions_.contains(image); }
  size_t position(const Image* image) const { return positions_[image]; }
  /// Null for a root that no earlier root uses.
  const Image* first_reader(const Image* image) const { return first_readers_[position(image)]; }

  /// "out -> blur -> edge": a chain of readers from a root down to `image`.
  std::string path_to(const Image* image) const {
    std::string path = image->name;
    while ((image = first_reader(image)) != nullptr) path.insert(0, image->name + " -> ");
    return path;
  }

 private:
  std::vector<const Image*> images_;
  std::vector<const Image*> first_readers_;
  Numbering positions_;
};

}  // namespace weft::ir
