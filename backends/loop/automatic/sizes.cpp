#include "loop/automatic/sizes.hpp"

namespace weft::ir::loop::automatic {
namespace {

constexpr int32_t assumed_length = 1 << 20;  // of a Buffer with one dimension
constexpr int32_t assumed_width = 2048, assumed_height = 1024, assumed_depth = 64;
constexpr int64_t assumed_radius = 3;
constexpr double assumed_window = 16, shortest_assumed_axis = 256;

int32_t assumed_extent(int rank, int dimension) {
  if (rank == 1) return assumed_length;
  return std::array{assumed_width, assumed_height, assumed_depth}[static_cast<size_t>(std::min(dimension, 2))];
}

}  // namespace

double volume(const Spans& box) {
  double points = 1;
  for (const Span& span : box) points *= span.extent();
  return points;
}

Sizes::Sizes(Plan& plan, const std::vector<Example>& examples) : plan_(plan), are_known_(!examples.empty()) {
  for (size_t i = 0; i < plan.module.arguments.size(); ++i) {
    const Argument& argument = plan.module.arguments[i];
    if (argument.variable && are_known_) {
      for (auto& known : bits_) known[argument.variable] = examples[i].bits;
    }
    for (int d = 0; argument.storage && d < argument.storage->rank; ++d) {
      const bool is_channel = argument.layout.interleaved != 0 && d + 1 == argument.storage->rank;
      const weft_dim assumed{0, is_channel ? argument.layout.interleaved : assumed_extent(argument.storage->rank, d),
                             0};
      set_shape(argument.storage, d, are_known_ ? examples[i].dims[static_cast<size_t>(d)] : assumed);
    }
  }
  for (const EntryStep& step : plan.entry) {
    if (!step.variable) continue;
    for (const Role role : {Role::offset, Role::limit})
      bits_[static_cast<size_t>(role)][step.variable] = bits(step.value, role);
  }
}

void Sizes::set_shape(const StoragePtr& storage, int dimension, const weft_dim& dim) {
  for (auto& known : bits_) {
    known[buffer_field(Op::buffer_min, storage, dimension)] = static_cast<uint64_t>(int64_t{dim.min});
    known[buffer_field(Op::buffer_extent, storage, dimension)] = static_cast<uint64_t>(std::max(dim.extent, 1));
    known[buffer_field(Op::buffer_stride, storage, dimension)] = static_cast<uint64_t>(dim.stride);
  }
}

void Sizes::assume(const Function& argument, size_t dimension, int64_t extent) {
  for (const StoragePtr& storage : argument.storages)
    set_shape(storage, static_cast<int>(dimension), {0, static_cast<int32_t>(extent), 0});
}

std::optional<uint64_t> Sizes::bits(const Expr& e, Role role) {
  if (e->op == Op::constant) return e->bits;
  auto& known = bits_[static_cast<size_t>(role)];
  if (const auto found = known.find(e); found != known.end()) return found->second;
  std::optional<uint64_t> result;
  if (e->op == Op::variable && e->type != Type::index) {
    const int64_t number = is_float(e->type) || e->type == Type::boolean ? 1
                           : role == Role::limit && size_of(e->type) > 1 ? assumed_height
                                                                         : assumed_radius;
    result = is_float(e->type) ? scalar::from_double(e->type, 1) : static_cast<uint64_t>(number);
  } else if (is_foldable(e->op) &&
             std::ranges::all_of(e->operands, [&](const Expr& each) { return bits(each, role).has_value(); })) {
    result = fold(*e.get(), [&](size_t i) { return bits(e[i], role).value_or(0); });
  }
  return known[e] = result;
}

std::optional<double> Sizes::value(const Expr& e, Role role) {
  const std::optional<uint64_t> found = e->reads_memory ? std::nullopt : bits(e, role);
  if (!found) return std::nullopt;
  return is_float(e->type) ? scalar::to_double(e->type, *found) : static_cast<double>(scalar::to_wide(e->type, *found));
}

Span Sizes::span(const Function& argument, size_t dimension) {
  const Interval bounds = argument.given_bounds(dimension);
  const double first = value(bounds.lo).value_or(0);
  return {first, std::max(first, value(bounds.hi).value_or(0))};
}

Span Sizes::span(const ReductionAxis& axis, bool is_window) {
  double extent = value(axis.extent).value_or(shortest_assumed_axis);
  if (!are_known_ && !constant_of(axis.extent)) {
    extent = is_window ? std::min(extent, assumed_window)
                       : std::clamp<double>(extent, shortest_assumed_axis, assumed_length);
  }
  const double first = value(axis.min).value_or(0);
  return {first, first + std::max(extent, 1.0) - 1};
}

Span Sizes::contents(const Expr& read) {
  const Range range = plan_.facts.range(read);
  Span span{static_cast<double>(range.lo), static_cast<double>(range.hi)};
  if (const auto found = plan_.contents.find(read->storage.get()); found != plan_.contents.end()) {
    if (found->second.lo) span.lo = std::max(span.lo, value(found->second.lo).value_or(span.lo));
    if (found->second.hi) span.hi = std::min(span.hi, value(found->second.hi, Role::limit).value_or(span.hi));
  }
  return span;
}

}  // namespace weft::ir::loop::automatic
