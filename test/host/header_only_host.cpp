// A program that links no library of Weft's hands its Funcs to the plug-in that its argument names.
#include <weft/weft.hpp>

#include <dlfcn.h>

using namespace weft;

int main(int argc, char** argv) {
  const Var x{"x"};
  Func<int32_t, 1> given{"given"};
  Func<float, 1> noise{"noise"};
  given(x) = x;
  noise(x) = random_float();
  void* const plug_in = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (plug_in == nullptr) return 2;
  using Check = bool(const Func<int32_t, 1>&, const Func<float, 1>&);
  return reinterpret_cast<Check*>(dlsym(plug_in, "keeps_apart"))(given, noise) ? 0 : 1;
}
