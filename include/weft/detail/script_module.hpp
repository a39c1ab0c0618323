// What the compiler library exports for Weft Script. It does without the language, so it is quick to compile.
#pragma once

#include <weft/detail/cpu_backend.hpp>
#include <weft/detail/signature.hpp>

#include <filesystem>

namespace weft {
namespace detail {
struct ScriptState;
}  // namespace detail

namespace script {

/// A pipeline as loops. It is immutable, and cheap to copy.
class WEFT_API Module {
 public:
  // A Module is never empty, so a move copies.
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  ~Module() = default;

  const std::string& name() const;
  /// The last pass that has run. Empty for a script that was written by hand.
  const std::string& last_pass() const;

  /// Compares structure. Names inside the pipeline, source lines and the addresses of externs do not count.
  bool operator==(const Module& other) const;

  /// A copy that calls this Extern's address wherever it calls its symbol. Text holds no addresses, so without this a
  /// parsed module looks each symbol up in the process.
  template <class Extern>
    requires requires(const Extern& function) { function.function()->symbol; }
  [[nodiscard]] Module bind(const Extern& function) const {
    return with_function(function.function());
  }

  // For backends.
  explicit Module(std::shared_ptr<const detail::ScriptState> state) : state_(std::move(state)) {}
  const detail::ScriptState& state() const noexcept { return *state_; }
  std::vector<detail::Parameter> parameters() const;

 private:
  Module with_function(const std::shared_ptr<const ir::ForeignFunction>& function) const;

  std::shared_ptr<const detail::ScriptState> state_;
};

/// The lowering passes, in order.
WEFT_API const std::vector<std::string>& passes();

/// Throws Errc::syntax or Errc::limit, with `name:line:column`, the line and a caret.
WEFT_API Module parse(std::string_view text, const std::string& name = "<script>");
/// Parses a file.
WEFT_API Module load(const std::filesystem::path& path);

WEFT_API std::string emit(const Module& module);
/// A failure leaves any old file as it was.
WEFT_API void emit(const Module& module, const std::filesystem::path& path);

/// A backend that generates no code. It lowers a pipeline as Cpu does, and runs the loops one step at a time, with
/// every access checked. It runs a Module as it stands, through no more passes.
struct WEFT_API Evaluator {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options);
  static ir::FloatUnit float_unit(const Options& options);
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right);

  struct WEFT_API Scripts {
    static Module lower(const ir::Pipeline& pipeline, std::string_view pass, const Options& options);
    static Module lower(const Module& module, std::string_view pass, const Options& options);
    static std::shared_ptr<const Executable> compile(const Module& module, const Options& options);
  };
};

}  // namespace script

namespace detail {

template <Processor P>
struct WEFT_API Compiler<P>::Scripts {
  static script::Module lower(const ir::Pipeline& pipeline, std::string_view pass, const Options& options);
  static script::Module lower(const script::Module& module, std::string_view pass, const Options& options);
  static std::shared_ptr<const Executable> compile(const script::Module& module, const Options& options);

  static std::string to_mlir(const script::Module& module, const Options& options);
  static std::string to_llvm(const script::Module& module, const Options& options);
  static std::string to_assembly(const script::Module& module, const Options& options);
  static Library to_library(const script::Module& module, const Options& options);
};

/// An argument of a script stage, as it was given. An Input or a Buffer may come without a box, and is then whole.
struct ScriptArgument {
  ir::ExternStage::Argument argument;
  bool is_plain_number = false;  // a C++ number, which takes the type that the script declares
};

/// `box` has a min and an extent for each dimension.
WEFT_API void define_script_stage(ir::Image& func, const script::Module& module, std::vector<ir::NodePtr> box,
                                  std::vector<ScriptArgument> arguments, const ir::Location& where);

}  // namespace detail
}  // namespace weft
