// The spellings of Halide that a porter is likely to type first. None can be used: each is declared only so that the
// compiler's error says what Weft has in its place. docs/halide.md lists the differences.
#pragma once

#include <initializer_list>

/// Unlike a deleted function, this puts its text in the error itself, and it applies to types too.
#define WEFT_INSTEAD(advice) __attribute__((unavailable("weft: " advice)))

namespace weft {

// It holds no function, so a class that derives from these gains none through argument-dependent lookup.
namespace detail::from_halide {

/// Takes the place of any argument or result, so that the advice is the first error.
struct Any {
  Any() = default;
  template <class A>
  Any(const A&);
  Any(std::initializer_list<Any>);
  template <class T>
  operator T() const;
};

struct Dimension {
  int min() const;
  int max() const;
  int extent() const;
  int stride() const;
};

struct ArgumentSpellings {
  WEFT_INSTEAD("an argument holds no value. List it in inputs(...), and give it at the call: jit<Cpu>(pipeline)(value)")
  void set(Any) const;
};

struct ParamSpellings : ArgumentSpellings {
  WEFT_INSTEAD("no estimate is needed. To schedule for example arguments, write autoschedule<Cpu>(pipeline, ...)")
  void set_estimate(Any) const;
  WEFT_INSTEAD("write pipeline.require(condition, message)")
  void set_range(Any, Any) const;
};

struct ImageSpellings {
  WEFT_INSTEAD("write min(d), extent(d) or stride(d). For a layout, write any_stride(d) or interleaved(n)")
  Dimension dim(Any) const;
  WEFT_INSTEAD("no estimate is needed. To schedule for example arguments, write autoschedule<Cpu>(pipeline, ...)")
  void set_estimates(Any) const;
};

struct InputSpellings : ArgumentSpellings, ImageSpellings {};

/// What both a Func and a Pipeline can do in Halide.
struct CompilingSpellings {
  WEFT_INSTEAD("write realize<Cpu>(f, {w, h}) or, with arguments, jit<Cpu>(Pipeline{name, inputs(...), outputs(f)})")
  Any realize(Any = {}, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write jit<Cpu>(Pipeline{name, inputs(...), outputs(f)}), which gives a Callable")
  Any compile_jit(Any = {}) const;
  WEFT_INSTEAD("write jit<Cpu>(Pipeline{name, inputs(...), outputs(f)}), which gives a Callable")
  Any compile_to_callable(Any, Any = {}) const;
  WEFT_INSTEAD("write aot::write<Cpu>(pipeline), from weft/aot.hpp")
  void compile_to_file(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write aot::write<Cpu>(pipeline), from weft/aot.hpp")
  void compile_to_static_library(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write aot::write<Cpu>(pipeline), from weft/aot.hpp")
  void compile_to_object(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write to_assembly<Cpu>(pipeline)")
  void compile_to_assembly(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write to_llvm<Cpu>(pipeline)")
  void compile_to_llvm_assembly(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write script::lower<Cpu>(pipeline), from weft/script.hpp, or explain(pipeline)")
  void compile_to_lowered_stmt(Any, Any = {}, Any = {}, Any = {}) const;
  WEFT_INSTEAD("write std::cout << loop_nest(pipeline)")
  void print_loop_nest() const;
  WEFT_INSTEAD("write jit<Cpu>(pipeline).required(arguments...)")
  void infer_input_bounds(Any, Any = {}) const;
};

struct OutputBuffer {
  Dimension dim(Any) const;
};

struct FuncSpellings : CompilingSpellings, ImageSpellings {
  WEFT_INSTEAD("write f.min(d), f.extent(d) or f.stride(d). For a layout, write f.any_stride(d) or f.interleaved(n)")
  OutputBuffer output_buffer() const;
  WEFT_INSTEAD("no estimate is needed. To schedule for example arguments, write autoschedule<Cpu>(pipeline, ...)")
  void set_estimate(Any, Any, Any) const;
};

struct PipelineSpellings : CompilingSpellings {
  WEFT_INSTEAD("write pipeline.require(condition, message)")
  void add_requirement(Any, Any = {}, Any = {}, Any = {}) const;
};

struct TupleSpellings {
  WEFT_INSTEAD("each element has a type of its own, so write get<1>(f(x)) for f(x)[1]")
  Any operator[](Any) const;
};

/// What `Func f;` and `Func f("f");` deduce.
struct NoTypeGiven;

}  // namespace detail::from_halide

template <class T, int N>
class Func;

template <>
class Func<detail::from_halide::NoTypeGiven, 0> {
 public:
  WEFT_INSTEAD("a Func needs its type and its number of dimensions, as in Func<float, 2> f")
  Func(detail::from_halide::Any = {});
};
Func() -> Func<detail::from_halide::NoTypeGiven, 0>;
Func(const char*) -> Func<detail::from_halide::NoTypeGiven, 0>;

// After `using namespace weft`, these would make any other type of the same name ambiguous. So they are left out
// wherever Halide's own could be included.
#if !defined(WEFT_NO_HALIDE_NAMES) && !defined(HALIDE_H) && !__has_include(<Halide.h>)

struct WEFT_INSTEAD("write Input<T, N>, as in Input<uint8_t, 2> in") ImageParam {
  ImageParam(...);
};

struct WEFT_INSTEAD("write Tail::automatic, Tail::guard, Tail::round_up or Tail::shift_inwards") TailStrategy {
  static const detail::from_halide::Any Auto, GuardWithIf, RoundUp, ShiftInwards;
};

struct WEFT_INSTEAD("write Memory::automatic, stack, heap, registers or gpu_shared") MemoryType {
  static const detail::from_halide::Any Auto, Stack, Heap, Register, GPUShared;
};

struct BoundaryConditions {
  using Any = detail::from_halide::Any;
  WEFT_INSTEAD("write repeat_edge, without BoundaryConditions::") static Any repeat_edge(Any, Any = {});
  WEFT_INSTEAD("write repeat_image, without BoundaryConditions::") static Any repeat_image(Any, Any = {});
  WEFT_INSTEAD("write constant_exterior, without BoundaryConditions::")
  static Any constant_exterior(Any, Any = {}, Any = {});
  WEFT_INSTEAD("write mirror_image, without BoundaryConditions::") static Any mirror_image(Any, Any = {});
  WEFT_INSTEAD("write mirror_interior, without BoundaryConditions::") static Any mirror_interior(Any, Any = {});
};

#endif

}  // namespace weft

#undef WEFT_INSTEAD
