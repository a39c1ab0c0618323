#include "in_place.hpp"

#include <weft/ir/scalar.hpp>

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>

namespace weft::random {
namespace {

/// A buffer's elements and gaps, as offsets in bytes from its lowest address.
struct Extent {
  explicit Extent(const weft_buffer& buffer)
      : element(ir::size_of(static_cast<ir::Type>(buffer.type))), dims(buffer.dims, static_cast<size_t>(buffer.rank)) {
    for (const weft_dim& dim : dims) {
      const int64_t reach = std::abs(dim.stride) * std::max(dim.extent - 1, 0) * element;
      bytes += reach;
      if (dim.stride < 0) origin += reach;
    }
  }

  /// Gives each element's offset from the buffer's `data`.
  void for_each_element(const std::function<void(int64_t)>& visit, size_t d = 0, int64_t offset = 0) const {
    if (d == dims.size()) return visit(offset);
    for (int i = 0; i < dims[d].extent; ++i) for_each_element(visit, d + 1, offset + i * dims[d].stride * element);
  }

  int64_t element;
  std::span<const weft_dim> dims;
  int64_t bytes = element;
  int64_t origin = 0;
};

void copy_elements(const Extent& extent, const void* from, void* to) {
  extent.for_each_element([&](int64_t at) {
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, static_cast<size_t>(extent.element));
  });
}

class InPlace : public Executable {
 public:
  InPlace(std::shared_ptr<const Executable> inner, size_t input, size_t output, size_t count)
      : inner_(std::move(inner)), input_(input), output_(output), count_(count) {}

  Status run(weft_context* context, void* const* arguments) const override {
    const auto& input = *static_cast<const weft_buffer*>(arguments[input_]);
    const auto& output = *static_cast<const weft_buffer*>(arguments[output_]);
    const Extent read(input);
    if (std::ranges::count(read.dims, 0, &weft_dim::extent) != 0) return inner_->run(context, arguments);
    const Extent written(output);
    std::vector<char> shared(static_cast<size_t>(std::max(read.bytes, written.bytes)));
    weft_buffer shared_input = input;
    weft_buffer shared_output = output;
    shared_input.data = shared.data() + read.origin;
    shared_output.data = shared.data() + written.origin;
    copy_elements(read, input.data, shared_input.data);
    std::vector<char> wanted = shared;

    std::vector<void*> moved(arguments, arguments + count_);
    moved[input_] = &shared_input;
    moved[output_] = &shared_output;
    Status status = inner_->run(context, moved.data());
    if (status) {
      copy_elements(written, shared_output.data, output.data);
      copy_elements(written, shared_output.data, wanted.data() + written.origin);
    }
    if (shared != wanted) throw std::runtime_error("a call in place changed its input where it had no result to write");
    return status;
  }

  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return inner_->required(arguments, regions);
  }

 private:
  std::shared_ptr<const Executable> inner_;
  size_t input_, output_, count_;
};

}  // namespace

std::shared_ptr<const Executable> in_place(const ir::Pipeline& pipeline, std::shared_ptr<const Executable> inner) {
  const auto input = std::ranges::find_if(pipeline.inputs, [](const auto& each) { return each.image != nullptr; });
  if (input == pipeline.inputs.end()) return nullptr;
  size_t count = pipeline.inputs.size();
  for (const ir::ImagePtr& output : pipeline.outputs) count += output->types.size();
  return std::make_shared<InPlace>(std::move(inner), input - pipeline.inputs.begin(), pipeline.inputs.size(), count);
}

}  // namespace weft::random
