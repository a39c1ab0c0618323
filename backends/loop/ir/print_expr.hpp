// Expressions as Weft Script.
#pragma once

#include <weft/loop/expr.hpp>

#include <string_view>

namespace weft::ir::loop {

/// One line for a message, with the labels as the user gave them.
std::string print(const Expr& e);

/// Where an ExprPrinter gets its names from.
class Names {
 public:
  virtual ~Names() = default;
  /// The name of a Variable, Storage or ForeignFunction.
  virtual std::string of(const void* identity, const std::string& label) = 0;
  /// The name that already stands for `e`, if there is one.
  virtual const std::string* find_alias(const Expr& e) = 0;
  /// Makes a name that stands for `e`, which is spelled `text`.
  virtual std::string add_alias(const Expr& e, const std::string& text) = 0;
};

/// Prints the expressions of one statement. Parts that are long, or shared and not short, become aliases, so the text
/// is linear in the number of distinct nodes, and shallow. It does not recurse.
class ExprPrinter {
 public:
  struct Widths {
    size_t any = 100;
    size_t shared = 32;
  };

  ExprPrinter(Names& names, std::span<const Expr> roots, Widths widths);

  /// For a place that says nothing about the type.
  std::string alone(const Expr& e) const;
  /// For a place that calls for the expression's type, such as a subscript.
  std::string expected(const Expr& e) const;
  std::string element(const Storage& storage, std::span<const Expr> indices) const;
  /// `code("text", details...)`
  std::string failure(const Message& message, std::span<const Expr> details) const;

 private:
  /// Python's, from the loosest.
  enum class Precedence : uint8_t {
    conditional,
    logical_or,
    logical_and,
    logical_not,
    comparison,
    bit_or,
    bit_xor,
    bit_and,
    shift,
    sum,
    product,
    unary,
    atom,
  };
  struct Text {
    std::string text;
    Precedence precedence = Precedence::atom;
    /// In parentheses, if it binds less tightly than `least`.
    std::string at(Precedence least) const { return precedence < least ? "(" + text + ")" : text; }
  };
  struct Forms {
    Text typed;                        // has its type wherever it stands
    std::optional<Text> literal = {};  // takes the type that its place calls for
    std::optional<Text> uncast = {};   // of a cast: its operand
    bool is_alias = false;
    int uses = 0;
  };

  std::vector<Expr> count_uses(std::span<const Expr> roots);
  void add(const Expr& e);
  bool shorten_operands(const Expr& e, size_t excess);
  void make_alias(const Expr& e);

  const Forms& forms(const Expr& e) const { return forms_.at(e.get()); }
  std::vector<Text> of_one_type(std::span<const Expr> operands) const;
  std::string with_details(const std::string& text, std::span<const Expr> details) const;

  Forms compose(const Expr& e) const;
  static Forms constant(const Expr& e);
  Forms conversion(const Expr& e) const;
  Forms selection(const Expr& e) const;
  Text extern_call(const Expr& e) const;
  Text operation(const Expr& e) const;
  Text function(const Expr& e, const std::vector<Text>& operands) const;
  static std::optional<Text> infix_operator(const Expr& e);

  Names& names_;
  Widths widths_;
  std::unordered_map<const Node*, Forms> forms_;
};

}  // namespace weft::ir::loop
