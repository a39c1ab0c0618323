// The part of Python's grammar that scripts use. The rest is refused here, by name.
#pragma once

#include "script/source.hpp"

#include <deque>

namespace weft::ir::script {

struct Syntax {
  /// The comments list the parts.
  enum class Kind : uint8_t {
    name,
    number,      // `text` has no sign; see `negative`
    string,      // `text` is the value
    unary,       // operand
    binary,      // left, right; `and` and `or` too
    comparison,  // operand, symbol, operand, symbol, operand...
    symbol,
    conditional,  // if true, condition, if false
    call,         // function, arguments...
    keyword,      // value; `text` is the name
    subscript,    // array, indices...
    attribute,    // object; `text` is the name
    tuple,
    list,

    block,
    assign,      // target, value
    annotated,   // target, value, annotation
    augmented,   // target, value; `text` is the operator
    expression,  // value
    for_loop,    // target, iterator, block
    while_loop,  // condition, block
    branch,      // condition, block, block
    with,        // item, block
    assertion,   // condition, and perhaps a message
    deletion,    // targets...
    function,    // decorator, a list of parameters as keywords, block; `text` is the name
  };
  /// An expression of literals alone has no type of its own. It takes the one that its place calls for.
  enum class Literal : uint8_t { no, integer, real };

  Kind kind = Kind::block;
  uint32_t offset = 0;  // where errors point
  std::string_view text = {};
  std::vector<Syntax> parts = {};
  bool negative = false;
  uint32_t height = 1;

  // analyze_names sets these.
  Literal literal = Literal::no;
  bool is_fixed = false;               // a literal that has no condition in it
  bool is_unassigned = false;          // a name that is read where it has no value
  const Syntax* definition = nullptr;  // the statement that brings in a name

  /// What the name of a constant stands for.
  const Syntax& named_value() const { return (*definition)[1]; }
  const Syntax& operator[](size_t i) const { return parts[i]; }
  bool is_name(std::string_view name) const { return kind == Kind::name && text == name; }
  /// The name that is called, or nothing if this is not a call of a name.
  std::string_view callee() const { return kind == Kind::call && parts[0].kind == Kind::name ? parts[0].text : ""; }
};

/// It refers to the Source's text.
struct SyntaxTree {
  Syntax root;
  std::deque<std::string> strings;
};

SyntaxTree parse_syntax(const Source& source);

/// What kind of literal an expression is, given what its parts are.
Syntax::Literal literal_kind(const Syntax& e);

}  // namespace weft::ir::script
