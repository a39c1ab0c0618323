#include "call.hpp"

#include <HalideRuntime.h>

#include <array>
#include <mutex>
#include <optional>

namespace bench {
namespace {

using namespace weft;

constexpr size_t max_arguments = 16;
constexpr int max_rank = 4;

std::mutex error_mutex;
std::string last_error;

halide_type_t runtime_type(ir::Type type) {
  const auto code = ir::is_float(type) ? halide_type_float : ir::is_signed(type) ? halide_type_int : halide_type_uint;
  return {code, static_cast<uint8_t>(ir::bits_of(type))};
}

/// Storage that a call fills only as far as it needs.
union BufferSlot {
  BufferSlot() {}
  struct {
    halide_buffer_t buffer;
    std::array<halide_dimension_t, max_rank> dims;
  } used;

  /// Null if a stride does not fit.
  const halide_buffer_t* describe(const weft_buffer& from, halide_type_t type) {
    for (int d = 0; d < from.rank; ++d) {
      const weft_dim& dim = from.dims[d];
      if (dim.stride != static_cast<int32_t>(dim.stride)) return nullptr;
      std::construct_at(&used.dims[d], dim.min, dim.extent, static_cast<int32_t>(dim.stride));
    }
    return new (&used.buffer) halide_buffer_t{
        .host = static_cast<uint8_t*>(from.data), .type = type, .dimensions = from.rank, .dim = used.dims.data()};
  }
};

/// Goes straight to the compiled entry point, which is far cheaper than Halide's `realize`.
class HalideCall final : public Executable {
 public:
  HalideCall(const ir::Pipeline& pipeline, HalideEntry entry, std::shared_ptr<const void> code)
      : entry_(entry), code_(std::move(code)) {
    for (const ir::PipelineInput& input : pipeline.inputs) {
      if (input.image) {
        add_buffers(*input.image);
      } else {
        buffer_types_.emplace_back();
      }
    }
    for (const ir::ImagePtr& output : pipeline.outputs) add_buffers(*output);
    if (buffer_types_.size() > max_arguments) throw Error(Errc::unsupported, "Halide: too many arguments");
  }

  Status run(weft_context* context, void* const* arguments) const override {
    if (context != nullptr) return {Errc::unsupported, "Halide: a call cannot take a Context"};
    std::array<BufferSlot, max_arguments> slots;
    std::array<const void*, max_arguments + 1> passed;
    const void* const user_context = nullptr;
    passed[0] = static_cast<const void*>(&user_context);
    for (size_t i = 0; i < buffer_types_.size(); ++i) {
      passed[i + 1] = buffer_types_[i]
                          ? slots[i].describe(*static_cast<const weft_buffer*>(arguments[i]), *buffer_types_[i])
                          : arguments[i];
      if (passed[i + 1] == nullptr) return {Errc::unsupported, "Halide: a stride needs more than 32 bits"};
    }
    if (entry_(passed.data()) == 0) return {};
    const std::lock_guard lock(error_mutex);
    return {Errc::bad_argument, "Halide: " + last_error};
  }

  Status required(void* const* /*arguments*/, weft_dim* const* /*regions*/) const override {
    return {Errc::unsupported, "Halide: this backend does not report regions"};
  }

 private:
  void add_buffers(const ir::Image& image) {
    if (image.rank > max_rank) throw Error(Errc::unsupported, "Halide: " + image.name + " has too many dimensions");
    for (const ir::Type type : image.types) buffer_types_.emplace_back(runtime_type(type));
  }

  HalideEntry entry_;
  std::shared_ptr<const void> code_;
  std::vector<std::optional<halide_type_t>> buffer_types_;  // empty for a scalar
};

}  // namespace

std::shared_ptr<const Executable> make_halide_call(const ir::Pipeline& pipeline, HalideEntry entry,
                                                   std::shared_ptr<const void> code) {
  return std::make_shared<HalideCall>(pipeline, entry, std::move(code));
}

void report_halide_error(const char* message) {
  const std::lock_guard lock(error_mutex);
  last_error = message;
}

}  // namespace bench
