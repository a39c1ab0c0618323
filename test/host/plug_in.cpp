// Joins Funcs of its own with those of a host that has another copy of the front end.
#include <weft/cpu.hpp>

using namespace weft;

/// The loader holds its lock while this runs.
static const Buffer<int32_t, 1> thousands = [] {
  const Var x{"x"};
  Func<int32_t, 1> f{"f"};
  f(x) = x * 1000;
  return realize<Cpu>(f, {4});
}();

extern "C" [[gnu::visibility("default")]] bool keeps_apart(const Func<int32_t, 1>& given, const Func<float, 1>& noise) {
  const Var x{"x"};
  Func<int32_t, 1> own{"own"}, out{"out"};
  own(x) = thousands(x);
  out(x) = own(x) + given(x) + select(noise(x) == random_float(), 1'000'000, 0);
  own.compute_root();
  given.compute_root();
  return realize<Cpu>(out, {4})(3) == 3003 && realize<Interp>(out, {4})(3) == 3003;
}
