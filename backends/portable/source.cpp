#include "portable/source.hpp"

#include "portable/externs.hpp"
#include "portable/statements.hpp"

namespace weft::ir::portable {
namespace {

constexpr const char* prelude =
    R"(#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "This code needs IEEE arithmetic: compile it without -ffast-math and its parts"
#endif

/* Products are fused only where the code says fma. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wbool-compare"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#pragma GCC diagnostic ignored "-Waggressive-loop-optimizations"
#else
#ifdef __clang__
#pragma float_control(precise, on)
#endif
#pragma STDC FP_CONTRACT OFF
#endif

/* These warnings would be about the algorithm, or about branches that the checks on entry rule out. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Woverlength-strings"
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wpsabi" /* no vector is passed to another file */
#define WEFT_UNUSED __attribute__((unused))
#define WEFT_INLINE static inline __attribute__((always_inline, unused))
#define WEFT_APART static __attribute__((noinline))
#define WEFT_RARE static __attribute__((noinline, cold, unused))
#define WEFT_FRESH static __attribute__((noinline, malloc))
#define WEFT_PREFETCH(address) __builtin_prefetch((const void*)(address))
#else
#define WEFT_UNUSED
#define WEFT_INLINE static inline
#define WEFT_APART static
#define WEFT_RARE static
#define WEFT_FRESH static
#define WEFT_PREFETCH(address) (void)(address)
#endif

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <weft/kernel_abi.h>

_Static_assert(sizeof(void*) == 8, "Weft needs 64-bit pointers");
void* memcpy(void* restrict to, const void* restrict from, size_t bytes);
void* memset(void* to, int byte, size_t bytes);

)";

constexpr const char* test_for_vectors = R"(#if defined(__has_builtin) && !defined(WEFT_NO_VECTORS)
#if __has_builtin(__builtin_shufflevector) && __has_builtin(__builtin_convertvector)
#define WEFT_SHUFFLE __builtin_shufflevector
#endif
#endif

#ifdef WEFT_SHUFFLE /* The compiler has vector extensions. */
)";

// What makes the file part of a bundle, where it is linked into a shared library. $N is the pipeline's name.
constexpr const char* bundle_entry = R"(
#if defined(__ELF__) && defined(__GNUC__)
static int32_t weft_entry_run(weft_context* context, void* const* arguments) {
  return weft_rt_run(&weft_info, context, arguments);
}
static int32_t weft_entry_required(void* const* arguments, weft_dim* const* regions) {
  return weft_rt_required(&weft_info, arguments, regions);
}
static int32_t weft_entry_check_cpu(void) { return WEFT_OK; }
static const weft_entry weft_own_entry = {
    WEFT_ABI_VERSION, $C, "$N", weft_arguments, weft_entry_run, weft_entry_required, weft_entry_check_cpu, weft_last_error};
__attribute__((used, section(WEFT_ENTRY_SECTION))) static const weft_entry* const weft_listed = &weft_own_entry;
__attribute__((visibility("hidden"))) extern const weft_entry *const __start_weft_entries[], *const __stop_weft_entries[];
WEFT_API __attribute__((weak)) const weft_entry* const* const weft_entry_table[] = {__start_weft_entries, __stop_weft_entries};
#endif
)";

// It runs after the user's destructors, which may call the pipeline.
constexpr const char* forgetting = R"(
__attribute__((destructor(102))) static void weft_forget(void) { weft_rt_forget(&weft_info); }
)";

/// Empty if it has no vector loop.
std::optional<Module> without_vectors(Module module) {
  if (!has_loop(module.body, LoopKind::vectorized)) return std::nullopt;
  for_each_stmt(module.body, [](Stmt& stmt) {
    if (is_loop(stmt, LoopKind::vectorized)) stmt.as<For>()->kind = LoopKind::serial;
  });
  return module;
}

/// `source` has the module as it is after "tidy".
std::string kernels(Source& source, const Options& options, Linking linking) {
  const auto kernel = [&](const Module& module) {
    return kernel_source(finish(module, options), options, linking, source.externs);
  };
  const std::string as_scheduled = x86_test(Target(options.target)) + "\n" + kernel(source.module);
  const std::optional<Module> scalar = without_vectors(source.module);
  if (!scalar) return "#define WEFT_SHUFFLE __builtin_shufflevector\n" + as_scheduled;
  return test_for_vectors + as_scheduled + "#else /* The same, without vectors. */\n\n" + kernel(*scalar) +
         "#endif\n\n";
}

std::string pipeline_info(const Module& module, const Options& options, Linking linking) {
  std::string text = "static const weft_argument_info weft_arguments[] = {\n";
  for (const auto& [name, role, type, rank, any_stride, interleaved] : argument_infos(module)) {
    text += "    {" +
            joined({quoted(name), std::to_string(role), std::to_string(type), std::to_string(rank),
                    std::to_string(any_stride), std::to_string(interleaved)}) +
            "},\n";
  }
  const int32_t flags = pipeline_flags(module, options) | WEFT_OVERWRITES_OUTPUTS;
  return text + "};\n" + (linking == Linking::just_in_time ? "WEFT_API" : "static") + " const weft_pipeline_info " +
         info_symbol + " = {\n    " +
         joined({"WEFT_ABI_VERSION", std::to_string(flags), quoted(module.name), quoted(module.where.text()),
                 "weft_body", "weft_arguments", std::to_string(module.arguments.size()), "NULL", "NULL"}) +
         "};\n";
}

/// NAME and NAME_required, as the header declares them.
std::string c_functions(const Module& module) {
  Texts run{"weft_context* context"}, required, pointers, regions;
  const Texts names = parameter_names(module);
  for (size_t i = 0; i < names.size(); ++i) {
    const loop::Argument& argument = module.arguments[i];
    const auto declared = [&](bool is_written) {
      return (argument.variable ? c_type(argument.variable->type) + " "
              : is_written      ? "weft_buffer* "
                                : "const weft_buffer* ") +
             names[i];
    };
    const bool is_output = argument.storage && is_writable(*argument.storage);
    run.push_back(declared(is_output));
    required.push_back(declared(!is_output));
    pointers.push_back((argument.variable ? "&" : "(void*)") + names[i]);
    regions.push_back(argument.variable ? "NULL" : names[i] + " ? " + names[i] + "->dims : NULL");
  }
  const std::string packed = "(void* const[]){" + joined(pointers) + "}";
  return "\nWEFT_API int " + call(module.name, run) + " {\n  return weft_rt_run(&weft_info, context, " + packed +
         ");\n}\n\nWEFT_API int " + call(module.name + "_required", required) +
         " {\n  return weft_rt_required(&weft_info, " + packed + ", (weft_dim* const[]){" + joined(regions) +
         "});\n}\n";
}

void refuse_name_of_helper(const Module& module, const std::string& code) {
  const auto declares = [&](const char* next) { return code.find(" " + module.name + next) != std::string::npos; };
  const bool is_helper = is_helper_name(module.name) && (declares("(") || declares(" __attribute__"));
  if (!is_helper && !is_from_headers(module.name)) return;
  fail(Errc::bad_definition, module.where,
       "the pipeline \"" + module.name + "\" has a name that its own C file uses: choose another");
}

std::string exports(const Module& module) {
  const auto meaning = [&](char letter) {
    return letter == 'N' ? module.name : std::to_string(module.arguments.size());
  };
  return c_functions(module) + filled(bundle_entry, meaning) + (memoizes(module) ? forgetting : "");
}

}  // namespace

Source write_source(const Pipeline& pipeline, const Options& options, Linking linking) {
  if (options.profile)
    fail(Errc::unsupported, pipeline.where, "Portable cannot profile " + pipeline.name + ": use Cpu, or perf");
  Source source{lower(pipeline, options)};
  on_deep_stack([&] {
    source.externs.clear();
    const std::string code = kernels(source, options, linking);
    const bool is_jit = linking == Linking::just_in_time;
    if (!is_jit) refuse_name_of_helper(source.module, code);
    source.text = "/* Generated by Weft, with vectors for " + Target(options.target).name() + ". */\n" + prelude +
                  constant_tables(source.module) + (is_jit ? guard_table(source.externs.size()) : "") + code +
                  pipeline_info(source.module, options, linking) + (is_jit ? "" : exports(source.module));
  });
  return source;
}

}  // namespace weft::ir::portable
