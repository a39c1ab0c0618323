#include "ranks/windows.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

uint64_t bits_of(const Names::Scalar& scalar, const Slots& slots) {
  const Slot& slot = slots[scalar.slot];
  if (scalar.field == Op::variable) return slot.bits;
  const weft_dim& dim = slot.dims[scalar.dimension];
  return static_cast<uint64_t>(scalar.field == Op::buffer_min      ? dim.min
                               : scalar.field == Op::buffer_extent ? dim.extent
                                                                   : dim.stride);
}

/// The arguments of a phase, as an Executable takes them.
class Invocation {
 public:
  Invocation(const Phase& phase, const Slots& slots, std::vector<View> views) : views_(std::move(views)) {
    scalars_.reserve(phase.inputs.size());
    buffers_.reserve(views_.size());
    for (const std::optional<Names::Scalar>& scalar : phase.inputs)
      scalar ? pointers_.push_back(&scalars_.emplace_back(bits_of(*scalar, slots))) : add_buffer();
    while (buffers_.size() < views_.size()) add_buffer();
  }

  void* const* pointers() const { return pointers_.data(); }

 private:
  void add_buffer() {
    View& view = views_[buffers_.size()];
    pointers_.push_back(&buffers_.emplace_back(weft_buffer{view.data, view.dims.data(), static_cast<int32_t>(view.type),
                                                           static_cast<int32_t>(view.dims.size())}));
  }

  std::vector<View> views_;
  std::vector<uint64_t> scalars_;
  std::vector<weft_buffer> buffers_;
  std::vector<void*> pointers_;
};

/// What `code` would read of sources that have these boxes.
std::vector<Box> required(const Executable& code, const Phase& phase, const Slots& slots, std::vector<Box> sources,
                          const std::vector<Box>& outputs) {
  std::vector<View> shapes;
  for (size_t i = 0; i < sources.size(); ++i)
    shapes.push_back(
        {nullptr, slots[phase.sources[i].slot].type, dense_dims(sources[i], phase.sources[i].interleaved != 0)});
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = phase.outputs[i];
    for (size_t element = 0; element < output.elements; ++element)
      shapes.push_back({nullptr, slots[output.slot + element].type, dense_dims(outputs[i], output.is_interleaved)});
  }
  std::vector<std::array<weft_dim, WEFT_MAX_RANK>> found(sources.size());
  std::vector<weft_dim*> regions;
  for (size_t next = 0; const auto& scalar : phase.inputs) regions.push_back(scalar ? nullptr : found[next++].data());
  regions.resize(regions.size() + shapes.size() - sources.size());
  check(code.required(Invocation(phase, slots, std::move(shapes)).pointers(), regions.data()));
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = box_of(Dims(found[i]).first(sources[i].size()));
  return sources;
}

Span span_of(const Period& period, const Names& names, const Slots& slots) {
  const int64_t min = evaluate(period.min, names, slots), extent = evaluate(period.extent, names, slots);
  const int64_t length = std::max<int64_t>(period.is_remainder ? std::abs(extent) : extent, 1);
  return {static_cast<int32_t>(min), static_cast<int32_t>(std::min<int64_t>(length, INT32_MAX))};
}

/// Cuts a window's parts where `reach`, in dimension `d`, crosses an end of the period.
void unwrap(Window& window, size_t d, Span reach) {
  const Span period = window.box[d];
  if (reach.extent >= period.extent || reach.min == unbounded.min || reach.end() == unbounded.end()) return;
  const auto start =
      static_cast<int32_t>(((int64_t{reach.min} - period.min) % period.extent + period.extent) % period.extent);
  const int32_t before_edge = std::min(reach.extent, period.extent - start);
  window.box[d] = reach;
  for (Window::Part part : std::exchange(window.parts, {})) {
    const auto add = [&](int32_t in_source, int32_t in_window, int32_t extent) {
      part.in_source[d] = {in_source, extent};
      part.in_window[d] = {in_window, extent};
      if (extent > 0) window.parts.push_back(part);
    };
    add(period.min + start, reach.min, before_edge);
    add(period.min, reach.min + before_edge, reach.extent - before_edge);
  }
}

/// `need` is what the code reads of `given`, and `reach` how far it would go if it did not wrap.
Window window_of(const Source& source, const Slot& slot, const Box& given, Box need, const Box& reach) {
  const bool is_unread = is_empty(need) || is_empty(reach);
  if (is_unread) need = emptied(given);
  if (source.interleaved != 0) need.back() = given.back();
  if (is_unread && is_empty(need)) return {need};
  for (size_t d = 0; d < need.size(); ++d) need[d] = source.periods[d] ? given[d] : need[d];
  Window window{need, {{need, need}}};
  for (size_t d = 0; d < need.size(); ++d) {
    if (source.periods[d]) unwrap(window, d, reach[d]);
  }
  for (const Window::Part& part : window.parts) {
    if (!contains(slot.whole(), part.in_source)) throw_uncovered(slot, part.in_source);
  }
  return window;
}

}  // namespace

void throw_uncovered(const Slot& slot, const Box& need) {
  throw Error(Errc::out_of_bounds, std::string(slot.name) + " is needed over " + text_of(need) + ", but covers only " +
                                       text_of(slot.whole()));
}

int32_t evaluate(const NodePtr& node, const Names& names, const Slots& slots) {
  const ir::NodeOrder order({&node, 1});
  std::vector<uint64_t> values;
  for (const NodePtr& each : order) {
    std::vector<Type> types;
    std::vector<uint64_t> operands;
    for (const NodePtr& operand : each->operands) {
      types.push_back(operand->type);
      operands.push_back(values[order.position(operand)]);
    }
    if (is_shape(*each)) {
      values.push_back(
          bits_of({names.slots.at(each->image ? each->image->id : each->output_id), each->op, each->bits}, slots));
    } else if (each->variable) {
      values.push_back(bits_of(names.scalars.at(each->variable), slots));
    } else {
      values.push_back(operands.empty() ? each->bits
                                        : ir::evaluate(each->op, each->type, types.data(), operands.data()));
    }
  }
  return static_cast<int32_t>(values.back());
}

std::vector<Window> windows_for(const Phase& phase, const Names& names, const Slots& slots,
                                const std::vector<Box>& outputs) {
  std::vector<Box> given, unwrapped;
  for (const Source& source : phase.sources) {
    given.push_back(slots[source.slot].whole());
    unwrapped.push_back(given.back());
    for (size_t d = 0; const std::optional<Period>& period : source.periods) {
      if (period) {
        given.back()[d] = span_of(*period, names, slots);
        unwrapped.back()[d] = unbounded;
      }
      ++d;
    }
  }
  const std::vector<Box> needs = required(*phase.code, phase, slots, given, outputs);
  const std::vector<Box> reaches = phase.clamped ? required(*phase.clamped, phase, slots, unwrapped, outputs) : needs;
  std::vector<Window> windows;
  for (size_t i = 0; i < needs.size(); ++i) {
    const Source& source = phase.sources[i];
    windows.push_back(
        window_of(source, slots[source.slot], given[i], needs[i], given[i] == unwrapped[i] ? needs[i] : reaches[i]));
  }
  return windows;
}

bool is_at_hand(const Window& window, const Slot& slot) {
  return window.parts.empty() || (window.parts.size() == 1 && contains(slot.own(), window.parts[0].in_source));
}

void run_phase(const Phase& phase, const Slots& slots, weft_context* context, std::vector<View> buffers) {
  check(phase.code->run(context, Invocation(phase, slots, std::move(buffers)).pointers()));
}

}  // namespace weft::detail::ranks
