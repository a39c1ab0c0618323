// Stands OpenBLAS in for the sgemm workload's pipeline.
#include "side.hpp"

#include <cblas.h>

namespace bench {
namespace {

using namespace weft;

class Sgemm final : public Executable {
 public:
  Status run(weft_context* /*context*/, void* const* arguments) const override {
    const auto& a = *static_cast<const weft_buffer*>(arguments[0]);
    const auto& b = *static_cast<const weft_buffer*>(arguments[1]);
    const auto& out = *static_cast<const weft_buffer*>(arguments[2]);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, out.dims[1].extent, out.dims[0].extent, a.dims[0].extent, 1,
                elements(a), pitch(a), elements(b), pitch(b), 0, elements(out), pitch(out));
    return {};
  }

  Status required(void* const* /*arguments*/, weft_dim* const* /*regions*/) const override {
    return {Errc::unsupported, "OpenBLAS does not report regions"};
  }

 private:
  static float* elements(const weft_buffer& matrix) { return static_cast<float*>(matrix.data); }
  static int pitch(const weft_buffer& matrix) { return static_cast<int>(matrix.dims[1].stride); }
};

struct OpenBlas {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& /*options*/) {
    if (pipeline.name != "sgemm") throw Error(Errc::unsupported, "OpenBLAS has no " + pipeline.name);
    return std::make_shared<Sgemm>();
  }
};

}  // namespace

Side this_side() {
  const std::string configuration = openblas_get_config();  // "OpenBLAS 0.3.21 ..."
  return {.description = configuration.substr(0, configuration.find(' ', configuration.find(' ') + 1)) + ", " +
                         openblas_get_corename() + " kernel, " + std::to_string(openblas_get_num_threads()) +
                         " threads",
          .prepare = [](const AnyPipeline& pipeline) { return jit<OpenBlas>(pipeline); },
          .is_compiler = false};
}

}  // namespace bench
