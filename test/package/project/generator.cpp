// A build tool that needs no LLVM.
#include <weft/aot.hpp>
#include <weft/portable.hpp>

using namespace weft;

static AnyPipeline multiples(Generator& /*generator*/) {
  const Var x{"x"};
  const Param<int32_t> factor{"factor"};
  const Func<int32_t, 1> out{"out"};
  out(x) = x * factor;
  return Pipeline{"multiples", inputs(factor), outputs(out)};
}

int main(int argc, char** argv) { return aot::main<Portable>(argc, argv, {{"multiples", multiples}}); }
