// The lines of C functions, in which names are marks until a function is complete. Only then is it known which values
// are used once and can be written in their place, which are not used at all, and what a closure captures.
#pragma once

#include "portable/text.hpp"

#include <deque>
#include <unordered_map>

namespace weft::ir::portable {

class Listing {
 public:
  using Body = std::function<void()>;

  /// A name that some line will declare.
  std::string name(std::string type, std::string_view label);

  /// The value of an expression that has no effects. Equal ones share a name, unless they read what may change.
  std::string value(const std::string& type, const std::string& expression, bool may_change = false);
  /// The same, but it always has a line of its own.
  std::string labelled(const std::string& type, std::string_view label, const std::string& expression);
  /// A line that is left out unless `name` is used.
  void declare(const std::string& name, std::string line);

  void add(std::string statement);
  /// `identifier` cannot end it.
  void comment(const std::string& identifier) { add("/* " + identifier + " */"); }
  /// For a statement that can be written only after those that follow it.
  size_t reserve_line();
  void fill_line(size_t place, std::string statement) { functions_.back().lines[place].text = std::move(statement); }
  void block(const std::string& head, const Body& body);
  /// Follows the block of an `if`.
  void otherwise(const Body& body);

  /// Values last to the end of their scope, and are not seen from another function.
  size_t scope() const { return functions_.back().scopes.back(); }
  bool is_visible(size_t scope) const { return scope >= functions_.back().scopes.front() && is_open_[scope]; }
  /// How many functions are unfinished.
  size_t depth() const { return functions_.size(); }

  /// Counts these bytes against the current function, unless that would pass the limit.
  bool take_stack(int64_t bytes, int64_t limit);

  struct Capture {
    std::string name, type;
  };
  /// The text around a function's statements. `head` ends with its parameters.
  struct Frame {
    std::string head, after = {};
  };
  /// Adds a function to the text, before those that are unfinished. `frame` is told what it uses of those.
  void function(const Body& body, const std::function<Frame(const std::vector<Capture>&)>& frame);

  /// For a function or a type, and like no other.
  std::string global_name(std::string_view label);

  const std::string& text() const { return text_; }

 private:
  class Printer;

  struct Name {
    std::string type, label;
    size_t depth = 0;
  };
  struct Line {
    enum class Kind : uint8_t { value, declaration, statement, open, close };
    Kind kind = Kind::statement;
    std::string text;
    size_t name = 0;  // of the first two kinds
  };
  struct Function {
    std::vector<Line> lines;
    std::vector<size_t> scopes;
    int64_t stack_bytes = 0;
  };
  struct Known {
    std::string name;
    size_t scope = 0;
  };

  void in_scope(const Body& body);

  std::vector<Name> names_;
  std::deque<Function> functions_;
  std::vector<bool> is_open_;
  std::unordered_map<std::string, Known> known_;
  int globals_ = 0;
  std::string text_;
};

}  // namespace weft::ir::portable
