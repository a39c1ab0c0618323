// Everything that can be indexed, as recorded: Funcs, Inputs and constant Buffers.
#pragma once

#include <weft/runtime.h>
#include <weft/ir/directive.hpp>
#include <weft/options.hpp>

#include <mutex>
#include <optional>

namespace weft::ir {

/// `f(indices...) = values`, once for each point of the domain where every predicate holds. For each point
/// of the pure Vars, it ends before the first such step at which one of `stops` holds. They are tested in order.
///
/// In an update, an index that is just a Var is pure: every read of the Func itself has that Var in the same place.
/// No other Var appears anywhere in the definition.
struct Definition {
  std::vector<NodePtr> indices = {};  // of the pure definition: distinct Vars
  std::vector<NodePtr> values = {};   // one per tuple element
  std::shared_ptr<const Domain> domain = {};
  std::vector<NodePtr> predicates = {};
  std::vector<NodePtr> stops = {};
  Location where = {};
};

/// The strides that an argument runs directly with. By default: 1 in dimension 0, and none negative.
struct Layout {
  uint32_t any_stride = 0;  // one bit per dimension
  int32_t interleaved = 0;  // if not 0: the last dimension has stride 1 and this extent, and dimension 0 this stride
  bool operator==(const Layout&) const = default;
};

/// A Func computed by `int function(arguments..., weft_buffer* output...)`, which returns 0 on success.
struct ExternStage {
  /// A scalar, or an image that is passed as a `const weft_buffer*`.
  struct Argument {
    NodePtr scalar = {};
    std::shared_ptr<const Image> image = {};
    std::vector<NodePtr> first = {}, last = {};  // the box that one output point reads, in terms of the Func's Vars
  };
  std::shared_ptr<const ForeignFunction> function = {};
  std::vector<Argument> arguments = {};
  /// Of a script, which always computes one box: its min and extent in each dimension in turn.
  std::vector<NodePtr> box = {};
};

/// The Buffer behind a constant. It may still change, so a backend copies it when it compiles.
struct ConstantData {
  const void* data = nullptr;  // the element at the mins
  std::vector<weft_dim> dims;
  std::shared_ptr<const void> owner;
};

/// What the front end notes on a Func as others read it, which they may do on any thread.
struct Readers {
  /// A `where` or an `until` whose condition reads the Func.
  struct Condition {
    std::string name;
    std::shared_ptr<const std::atomic<bool>> is_taken;
    std::weak_ptr<const Domain> domain;
    size_t definitions = 0;  // that the Func had by then
    Location where;
  };
  std::atomic<bool> has_funcs{false};          // so an update could close a cycle
  std::atomic<bool> is_differentiated{false};  // its derivatives would not follow an update
  std::mutex mutex;
  std::vector<Condition> conditions;
};

struct Image {
  /// A placeholder is what rfactor, in and clone_in return: it has a schedule, and lowering makes its definitions.
  enum class Kind : uint8_t { func, input, constant, placeholder };
  Kind kind = Kind::func;
  uint64_t id = 0;  // unique in the process, and above 0
  std::string name;
  std::vector<Type> types;  // one per tuple element
  int rank = 0;
  Location where;

  std::vector<VariablePtr> variables;   // one Var per dimension, of all but a constant or an undefined Func
  std::vector<Definition> definitions;  // the pure one, then the updates; none for an extern stage
  std::optional<ExternStage> extern_stage;
  ConstantData constant;
  Layout layout;
  std::vector<Directive> schedule;
  std::string why_scheduled_so;         // for `explain`, if the directives are not the user's
  std::optional<FloatMode> float_mode;  // if it has one of its own
  bool is_inline_reduction = false;     // it has the float mode of the definition that holds it
  bool is_derived = false;              // by differentiation, so it may ask of Inputs all that its origin does

  bool is_defined() const { return kind != Kind::func || !definitions.empty() || extern_stage; }

  // For the front end's own use.
  std::shared_ptr<Readers> readers = std::make_shared<Readers>();
  uint64_t wrapped_input = 0;  // of a placeholder: the id of the Input whose log owns it
};
using ImagePtr = std::shared_ptr<const Image>;

}  // namespace weft::ir
