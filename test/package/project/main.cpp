// A user's first program. With the compiler, its pipeline must become vector code.
#ifdef WITHOUT_COMPILER
#include <weft/weft.hpp>
using Backend = weft::Interp;
#elif defined(ON_PORTABLE)
#include <weft/portable.hpp>
using Backend = weft::Portable;
#else
#include <weft/cpu.hpp>
using Backend = weft::Cpu;
#endif

#include <cstdio>

using namespace weft;

int main() {
  const Var x{"x"};
  const Param<int32_t> factor{"factor"};
  const Func<int32_t, 1> multiples{"multiples"};
  multiples(x) = x * factor;
  multiples.vectorize(x, 8);
  const Pipeline pipeline{"multiples", inputs(factor), outputs(multiples)};

  weft_set_scratch_cache_limit(0);  // so that the runtime is linked with either backend
  const Buffer<int32_t, 1> result(100);
  jit<Backend>(pipeline)(3, result);
  std::printf("99 x 3 = %d", result(99));
#if !defined(WITHOUT_COMPILER) && !defined(ON_PORTABLE)
  if (to_llvm<Cpu>(pipeline).find("<8 x i32>") != std::string::npos) std::printf(", in vectors");
#endif
  std::puts("");
}
