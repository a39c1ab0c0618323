#include "arguments.hpp"

#include <weft/ir/scalar.hpp>

#include "case.hpp"
#include "dice.hpp"
#include "externs.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

namespace weft::random {
namespace {

std::vector<weft_dim> lay_out(const Shape& shape) {
  const size_t rank = shape.box.size();
  std::vector<weft_dim> dims(rank);
  int64_t stride = shape.spacing == Spacing::every_third ? 3 : 1;
  for (size_t i = 0; i < rank; ++i) {
    const size_t d = shape.spacing == Spacing::last_innermost ? (i + rank - 1) % rank : i;
    const bool is_reversed = shape.spacing == Spacing::reversed && d == rank - 1;
    dims[d] = {shape.box[d].min, shape.box[d].extent, is_reversed ? -stride : stride};
    stride = stride * std::max(shape.box[d].extent, 1) + (shape.spacing == Spacing::padded_rows ? 5 : 0);
  }
  return dims;
}

std::string value_text(Type type, uint64_t bits) {
  std::ostringstream text;
  text.precision(17);
  if (ir::is_float(type)) {
    text << ir::scalar::to_double(type, bits) << " (0x" << std::hex << bits << ")";
  } else if (ir::is_signed(type)) {
    text << static_cast<int64_t>(bits);
  } else {
    text << bits;
  }
  return text.str();
}

}  // namespace

GuardedBuffer::GuardedBuffer(std::string name, Type type, const Shape& shape, uint64_t seed)
    : name_(std::move(name)), type_(type), dims_(lay_out(shape)) {
  int64_t origin = 0;
  for (const weft_dim& dim : dims_) {
    const int64_t reach = std::abs(dim.stride) * std::max(dim.extent - 1, 0);
    slots_ += reach;
    if (dim.stride < 0) origin += reach;
  }
  if (std::ranges::count(dims_, 0, &weft_dim::extent) > 0) slots_ = origin = 0;
  if (slots_ > 1 << 22) throw Error(Errc::limit, "an argument of the case is too large to test");

  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t bytes = slots_ * ir::size_of(type);
  const size_t usable = (bytes + page - 1) / page * page;
  mapped_bytes_ = usable + 2 * page;
  mapping_ = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  first_slot_ = static_cast<char*>(mapping_) + page;
  mprotect(first_slot_, usable, PROT_READ | PROT_WRITE);

  Dice dice(seed);
  if (dice.percent(70)) first_slot_ += usable - bytes;
  for (int64_t i = 0; i < slots_; ++i)
    ir::store_bits(type, first_slot_ + i * ir::size_of(type), sample(type, dice.bits()));
  native_ = weft_wrap(first_slot_ + origin * ir::size_of(type), static_cast<weft_type>(type),
                      static_cast<int32_t>(dims_.size()), dims_.data());
}

GuardedBuffer::~GuardedBuffer() { munmap(mapping_, mapped_bytes_); }

std::string GuardedBuffer::place_of(int64_t slot) const {
  int64_t points = 1;
  for (const weft_dim& dim : dims_) points *= dim.extent;
  for (int64_t point = 0; point < points; ++point) {
    int64_t offset = (static_cast<char*>(native_.data) - first_slot_) / ir::size_of(type_);
    int64_t rest = point;
    std::string coordinates;
    for (const weft_dim& dim : dims_) {
      offset += rest % dim.extent * dim.stride;
      coordinates += (coordinates.empty() ? "" : ", ") + std::to_string(dim.min + rest % dim.extent);
      rest /= dim.extent;
    }
    if (offset == slot) return name_ + "(" + coordinates + ")";
  }
  return "a gap between the elements of " + name_;
}

std::optional<std::string> GuardedBuffer::difference(const GuardedBuffer& expected, bool nans_are_equal) const {
  for (int64_t i = 0; i < slots_; ++i) {
    const auto bits_in = [&](const GuardedBuffer& buffer) {  // a boolean must be just 0 or 1
      return ir::load_bits(type_ == Type::boolean ? Type::u8 : type_, buffer.first_slot_ + i * ir::size_of(type_));
    };
    const uint64_t got = bits_in(*this);
    const uint64_t wanted = bits_in(expected);
    if (got == wanted || (nans_are_equal && ir::scalar::is_nan(type_, got) && ir::scalar::is_nan(type_, wanted)))
      continue;
    return place_of(i) + " is " + value_text(type_, got) + ", not " + value_text(type_, wanted);
  }
  return std::nullopt;
}

Arguments::Arguments(const ir::Pipeline& pipeline, const Call& call) {
  const auto add_buffer = [&](const ir::Image& image, Type type) {
    Shape shape = call.shapes.at(buffers_.size());
    shape.box.resize(image.rank);
    const uint64_t seed = call.data_seed * 1000 + static_cast<uint64_t>(image.name.back());
    pointers_.push_back(buffers_.emplace_back(image.name, type, shape, seed).native());
  };
  for (const ir::PipelineInput& input : pipeline.inputs) {
    if (input.image) {
      add_buffer(*input.image, input.image->types[0]);
    } else {
      const bool is_pointer = input.scalar->type == Type::pointer;
      const uint64_t bits =
          is_pointer ? reinterpret_cast<uintptr_t>(pointer_argument()) : call.scalars.at(scalars_.size());
      pointers_.push_back(&scalars_.emplace_back(bits));
    }
  }
  for (const ir::ImagePtr& output : pipeline.outputs) {
    for (const Type type : output->types) add_buffer(*output, type);
  }
}

std::optional<std::string> Arguments::difference(const Arguments& expected, bool nans_are_equal) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (auto found = buffers_[i].difference(expected.buffers_[i], nans_are_equal)) return found;
  }
  return std::nullopt;
}

Status fit_inputs(const ir::Pipeline& pipeline, const Executable& executable, Call& call) {
  std::vector<std::vector<weft_dim>> boxes(pipeline.inputs.size());
  std::vector<weft_dim*> regions(call.scalars.size() + call.shapes.size());
  for (size_t i = 0; i < boxes.size(); ++i) {
    if (!pipeline.inputs[i].image) continue;
    boxes[i].resize(WEFT_MAX_RANK);
    regions[i] = boxes[i].data();
  }
  Status status = executable.required(Arguments(pipeline, call).pointers(), regions.data());
  auto shape = call.shapes.begin();
  for (size_t i = 0; i < boxes.size(); ++i) {
    if (!pipeline.inputs[i].image) continue;
    std::vector<Span>& box = shape->box;
    for (size_t d = 0; d < box.size() && shape->may_grow && boxes[i][d].extent > 0; ++d) {
      const int end = std::max(box[d].min + box[d].extent, boxes[i][d].min + boxes[i][d].extent);
      box[d].min = std::min(box[d].min, boxes[i][d].min);
      box[d].extent = end - box[d].min;
    }
    ++shape;
    for (auto d = std::ssize(box); d < pipeline.inputs[i].image->rank; ++d)
      box.push_back({boxes[i][d].min, boxes[i][d].extent});
  }
  return status;
}

}  // namespace weft::random
