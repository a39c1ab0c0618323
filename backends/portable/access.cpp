#include "portable/access.hpp"

#include "portable/messages.hpp"

#include <algorithm>

namespace weft::ir::portable {
namespace {

Expr plus(const Expr& e, int64_t constant) {
  if (is_constant(e, 0)) return index(constant);
  return constant == 0 ? e : constant > 0 || constant == INT64_MIN ? e + constant : e - -constant;
}

/// Of each lane from lane 0, if they are known and near. `first` gains lane 0's own.
std::vector<int64_t> known_offsets(Analysis& analysis, const Expr& varying, int lanes, int64_t& first) {
  const auto [low, high] = analysis.limits(varying);
  const std::span<const int64_t> values = analysis.lane_values(varying);
  if (low < INT32_MIN || high > INT32_MAX || (values.empty() && low != high)) return {};
  first += values.empty() ? static_cast<int64_t>(low) : values[0];
  std::vector<int64_t> offsets(lanes);
  for (size_t lane = 0; lane < values.size(); ++lane) offsets[lane] = values[lane] - values[0];
  return offsets;
}

bool are_evenly_spaced(std::span<const int64_t> offsets) {
  return std::ranges::adjacent_find(offsets, [&](int64_t a, int64_t b) { return b - a != offsets[1]; }) ==
         offsets.end();
}

/// Gathers an access dimension by dimension. Constant strides join in one sum, so that neighbours share all but a
/// constant. The other products are not the pipeline's own, and stay within the array, so they are plain C.
class Describer {
 public:
  Describer(Kernel& kernel, const Array& array, const std::vector<Expr>& indices)
      : kernel_(kernel), access_{&array, indices} {
    for (const Expr& each : indices) access_.lanes = std::max(access_.lanes, each->lanes);
    access_.offsets.resize(access_.lanes);
    access_.step = index(0);
  }

  Access run() && {
    for (size_t d = 0; d < access_.indices.size(); ++d) add_dimension(d);
    const Analysis::Parts sum = kernel_.analysis.split(with_constant_strides_);
    if (!is_constant(sum.uniform, 0)) terms_.push_back(kernel_.values(sum.uniform).text());
    for (const std::string& term : terms_)
      access_.base = access_.base.empty() ? term : kernel_.listing.value("int64_t", access_.base + " + " + term);
    access_.constant = sum.constant;
    if (access_.step) {
      const Analysis::Parts step = kernel_.analysis.split(access_.step);
      access_.step = plus(step.uniform, step.constant);
    }
    return std::move(access_);
  }

 private:
  void add_dimension(size_t d) {
    const Expr& stride = access_.array->strides[d];
    auto [uniform, varying, constant] = kernel_.analysis.split(access_.indices[d] - access_.array->mins[d]);
    const std::optional<int64_t> fixed = kernel_.analysis.constant(stride);
    if (access_.lanes > 1) add_lanes(d, known_offsets(kernel_.analysis, varying, access_.lanes, constant), fixed);
    const Expr position = plus(uniform, constant);
    if (fixed) {
      with_constant_strides_ = with_constant_strides_ + position * *fixed;
    } else if (!is_constant(position, 0)) {
      terms_.push_back(
          kernel_.listing.value("int64_t", kernel_.values.text(position) + " * " + kernel_.values(stride).text()));
    }
  }

  void add_lanes(size_t d, const std::vector<int64_t>& offsets, std::optional<int64_t> stride) {
    if (!offsets.empty() && std::ranges::count(offsets, 0) == access_.lanes) return;
    access_.moving.push_back(d);
    const bool has_step = access_.step && !offsets.empty() && are_evenly_spaced(offsets);
    access_.step = has_step ? access_.step + access_.array->strides[d] * offsets[1] : Expr();
    if (offsets.empty() || !stride || std::abs(*stride) > INT32_MAX / WEFT_MAX_RANK) access_.offsets.clear();
    for (size_t lane = 0; lane < access_.offsets.size(); ++lane) access_.offsets[lane] += offsets[lane] * *stride;
  }

  Kernel& kernel_;
  Access access_;
  Expr with_constant_strides_ = index(0);
  Texts terms_;
};

}  // namespace

std::string Access::position(int64_t further) const {
  const auto total = static_cast<int64_t>(static_cast<uint64_t>(constant) + static_cast<uint64_t>(further));
  const std::string number = bare(literal(Type::i64, static_cast<uint64_t>(total)));
  if (base.empty() || total == 0) return base.empty() ? number : base;
  return base + (number[0] == '-' ? " - " + number.substr(1) : " + " + number);
}

Access describe(Kernel& kernel, const Array& array, const std::vector<Expr>& indices) {
  return Describer(kernel, array, indices).run();
}

Access in_lane(Kernel& kernel, const Access& access, int lane) {
  Access one{access.array, {}, 1, access.base, access.constant + lane * access.constant_step()};
  if (lane == 0 || constant_of(access.step)) return one;
  const std::string further = std::to_string(lane) + " * " + kernel.values(access.step).text();
  one.base = kernel.listing.value("int64_t", access.base.empty() ? further : access.base + " + " + further);
  return one;
}

std::optional<MaybeDense> maybe_dense(Kernel& kernel, const Access& access) {
  if (access.moving.size() != 1) return std::nullopt;
  const size_t d = access.moving[0];
  const Expr& stride = access.array->strides[d];
  const bool may_be_one = d == 0 && !access.array->is_padded && !kernel.analysis.constant(stride);
  if (!may_be_one && kernel.analysis.constant(stride) != 1) return std::nullopt;
  const std::optional<Analysis::Ramp> ramp = kernel.analysis.as_ramp(access.indices[d]);
  if (!ramp) return std::nullopt;
  std::vector<Expr> first = access.indices;
  first[d] = ramp->first + lane_id(access.lanes);
  Array dense = *access.array;
  dense.strides[d] = index(1);
  Access whole = describe(kernel, dense, first);
  whole.array = access.array;
  const Expr is_dense = may_be_one ? both(ramp->condition, eq(stride, index(1))) : ramp->condition;
  return MaybeDense{is_dense, std::move(whole)};
}

Value for_each_element(Kernel& kernel, const Access& access, const Value* value, std::optional<Type> result,
                       const std::function<std::string(const std::string&, const std::string&)>& body) {
  const Array& array = *access.array;
  std::vector<Expr> corner = access.indices;
  std::vector<Value> operands;
  Texts factors;
  // An element that exists is within 32 bits of its dimension's min.
  for (const size_t d : access.moving) {
    operands.push_back(kernel.values(cast(Type::i32, std::exchange(corner[d], array.mins[d]) - array.mins[d])));
    factors.push_back(is_constant(array.strides[d], 1) ? "" : " * " + kernel.values(array.strides[d]).text());
  }
  if (value != nullptr) operands.push_back(*value);
  const std::string start = describe(kernel, array, corner).position();
  return kernel.for_each_lane(
      std::max(access.lanes, value != nullptr ? value->lanes : 1), operands, result, [&](const Texts& lane) {
        Texts terms = start == "0" && !factors.empty() ? Texts() : Texts{start};
        for (size_t i = 0; i < factors.size(); ++i) terms.push_back(lane[i] + factors[i]);
        return body(array.data + "[" + joined(terms, " + ") + "]", value != nullptr ? lane.back() : "");
      });
}

void check_bounds(Kernel& kernel, const Array& array, const std::vector<Expr>& indices, const char* verb,
                  const Expr& only_if) {
  if (!kernel.is_checked || indices.empty()) return;
  Expr inside = boolean(true);
  std::vector<Expr> details;
  for (size_t d = 0; d < indices.size(); ++d) {
    // The test is made on the very parts that the address is made of, so it holds even if an index has wrapped.
    const auto [uniform, varying, constant] = kernel.analysis.split(indices[d] - array.mins[d]);
    const Expr offset = plus(uniform, constant) + varying;
    inside = both(inside, lt(cast(Type::u64, offset), cast(Type::u64, max(array.extents[d], index(0)))));
    details.push_back(offset + array.mins[d]);
  }
  for (size_t d = 0; d < indices.size(); ++d)
    details.insert(details.end(), {array.mins[d], array.mins[d] + array.extents[d] - 1});
  check(kernel, is_constant(only_if, 1) ? inside : either(inside, negate(only_if)),
        bounds_message(*array.storage, verb, kernel.where), details);
}

}  // namespace weft::ir::portable
