// weft.hpp needs no library, and Interp stays exact when the compiler is free to fuse and to assume finite floats.
#include <weft/weft.hpp>

int main() {
  using namespace weft;
  const Var x;
  const Input<float, 1> in;
  const Func<float, 1> f;
  f(x) = select(is_nan(in(x)), 7, in(x)*in(x) - (1 + 0x1p-11F));
  const std::array given{1 + 0x1p-12F, std::bit_cast<float>(0x7FC00000)};
  const Buffer<float, 1> out(2);
  jit<Interp>(Pipeline{"p", inputs(in), outputs(f)}, {.float_mode = FloatMode::strict})(
      Buffer<const float, 1>(given.data(), {{0, 2, 1}}), out);
  return out(0) == 0 && out(1) == 7 ? 0 : 1;
}
