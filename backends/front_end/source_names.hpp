// The C++ for the things that directives mention. A schedule cannot know the names in the user's program, so it takes
// only the outputs by their labels, and finds the rest of the algorithm through `Handles`.
#pragma once

#include <weft/lang/handles.hpp>

#include <set>
#include <unordered_map>

namespace weft::ir::source {

/// Any text as a string literal.
std::string literal(std::string_view label);

class SourceNames {
 public:
  explicit SourceNames(const Pipeline& pipeline);

  const std::vector<ImagePtr>& images() const { return handles_.images(); }
  bool is_in_algorithm(uint64_t id) const { return images_by_id_.contains(id); }

  // Each declares what it names, on first use.
  std::string of(const FuncName& image);
  std::string of(const VariablePtr& variable);
  std::string of(const NodePtr& value);
  /// For a handle that a directive returns, which the caller declares. An id of 0 is none.
  std::string fresh(const std::string& label, uint64_t id = 0);

  /// They come before the directives.
  std::vector<std::string> declarations() const;

 private:
  std::string of_operation(const Node& node);

  Handles handles_;
  std::unordered_map<uint64_t, std::pair<const Image*, int>> images_by_id_;  // each with its `nth`
  std::unordered_map<const Variable*, int> nth_of_variable_;
  std::unordered_map<uint64_t, std::string> image_names_;
  std::unordered_map<const Variable*, std::string> variable_names_;
  std::set<std::string> taken_;
  std::unordered_map<std::string, int> next_suffix_;
  std::string outputs_;
  std::vector<std::string> found_, made_;
};

}  // namespace weft::ir::source
