#include "portable/stores.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::portable {
namespace {

constexpr size_t max_held = 64;
constexpr int64_t max_interleaved = 8;

}  // namespace

void Stores::store(const Access& access, const Value& value) {
  flush_before(access.array->storage, access.indices);
  const bool is_strided = !access.is_one_element() && access.step && constant_of(access.step).value_or(2) > 1;
  const bool stays_put =
      std::ranges::none_of(access.indices, [](const Expr& e) { return e->reads_mutable || e->has_effects; });
  if (!is_strided || !stays_put || kernel_.mask || kernel_.is_checked) return store_alone(access, value);
  held_.push_back({access, kernel_.vectors.broadcast(value, access.lanes)});
  // A full set of columns goes at once, which frees its registers.
  const int64_t step = access.constant_step();
  store_run(take_run(access, step > 0 && step <= max_interleaved ? step : held_.back().value.piece.lanes));
  if (held_.size() >= max_held) flush();
}

void Stores::flush_before(const StoragePtr& storage, std::span<const Expr> indices) {
  const auto conflicts = [&](const Held& held) {
    return held.access.array->storage == storage && !kernel_.analysis.are_disjoint(held.access.indices, indices);
  };
  if (std::ranges::any_of(held_, conflicts)) flush();
}

void Stores::flush() {
  while (!held_.empty()) store_run(take_run(Access(held_.front().access), 1));
}

/// Removes the stores at consecutive offsets around `member`, if there are at least so many.
std::vector<Stores::Held> Stores::take_run(const Access& member, int64_t least) {
  const auto at = [&](int64_t distance) {
    return std::ranges::find_if(held_, [&](const Held& held) {
      return held.access.is_beside(member) && held.access.constant == member.constant + distance;
    });
  };
  int64_t first = 0, end = 1;
  while (at(first - 1) != held_.end()) --first;
  while (at(end) != held_.end()) ++end;
  std::vector<Held> run;
  for (int64_t distance = first; distance < end && end - first >= least; ++distance) {
    run.push_back(*at(distance));
    held_.erase(at(distance));
  }
  return run;
}

Value Stores::interleaved(std::span<const Held> run) {
  std::vector<Value> columns;
  for (const Held& held : run) columns.push_back(held.value);
  return kernel_.vectors.interleaved(columns);
}

void Stores::store_run(std::span<const Held> run) {
  if (run.empty()) return;
  if (run[0].access.constant_step() == std::ssize(run)) return store_dense(run[0].access, 0, interleaved(run));
  const size_t columns = std::min<size_t>(std::bit_floor(run.size()), run[0].value.piece.lanes);
  if (columns * size_of(run[0].value.type()) < least_vector_bytes / 2 || columns == 1) {
    store_alone(run[0].access, run[0].value);
    return store_run(run.subspan(1));
  }
  store_transposed(run.first(columns));
  store_run(run.subspan(columns));
}

/// Each lane stores its own run at once.
void Stores::store_transposed(std::span<const Held> run) {
  const Value rows = interleaved(run);
  const auto columns = static_cast<int>(run.size());
  for (int lane = 0; lane < run[0].access.lanes; ++lane)
    store_dense(in_lane(kernel_, run[0].access, lane), 0, kernel_.vectors.slice(rows, lane * columns, columns));
}

void Stores::store_alone(const Access& access, const Value& value) {
  if (access.is_one_element() && !value.is_vector())
    return kernel_.listing.add(access.element() + " = " + bare(value.text()) + ";");
  if (access.is_one_element()) return store_lane_by_lane(access, value);
  const Value lanes = kernel_.vectors.broadcast(value, access.lanes);
  if (access.constant_step() == 1) return store_dense(access, 0, lanes);
  if (access.constant_step() == -1 && !kernel_.mask) {
    std::vector<int> backwards(access.lanes);
    for (int lane = 0; lane < access.lanes; ++lane) backwards[lane] = access.lanes - 1 - lane;
    return store_dense(access, 1 - access.lanes, kernel_.vectors.permuted(lanes, backwards));
  }
  const std::optional<MaybeDense> maybe = maybe_dense(kernel_, access);
  if (!maybe) return store_scattered(access, lanes);
  kernel_.listing.block("if (" + kernel_.values.text(maybe->condition) + ")",
                        [&] { store_dense(maybe->access, 0, lanes); });
  kernel_.listing.otherwise([&] { store_lane_by_lane(access, lanes); });
}

void Stores::store_dense(const Access& access, int64_t first, const Value& value) {
  const auto helper = [&](const char* stem, const Texts& arguments) {
    return call(kernel_.helpers.use(stem, value.piece), arguments);
  };
  const Value mask = kernel_.mask
                         ? kernel_.vectors.exact_mask(kernel_.values(kernel_.mask), value.lanes, size_of(value.type()))
                         : Value();
  // A masked store would keep an accumulator out of registers.
  const bool may_blend = access.array->private_to == kernel_.listing.depth() &&
                         std::ssize(value.pieces) * value.piece.bytes() <= WEFT_PADDING_BYTES;
  for (size_t number = 0; number < value.pieces.size(); ++number) {
    const std::string address = access.address(first + static_cast<int64_t>(number) * value.piece.lanes);
    const std::string& piece = value.pieces[number];
    if (!kernel_.mask) {
      const int count = value.lanes_in(number);
      kernel_.listing.add((count == value.piece.lanes
                               ? helper("store", {address, piece})
                               : helper("store_first", {address, std::to_string(count), piece})) +
                          ";");
    } else if (may_blend) {
      kernel_.listing.add(
          helper("store", {address, helper("select", {mask.pieces[number], piece, helper("load", {address})})}) + ";");
    } else {
      kernel_.listing.add(helper("store_where", {address, mask.pieces[number], piece}) + ";");
    }
  }
}

void Stores::store_scattered(const Access& access, const Value& value) {
  if (!access.step || kernel_.mask || value.lanes % value.piece.lanes != 0) return store_lane_by_lane(access, value);
  const std::string step = kernel_.values.text(access.step);
  for (size_t number = 0; number < value.pieces.size(); ++number) {
    const std::string address = in_lane(kernel_, access, static_cast<int>(number) * value.piece.lanes).address();
    kernel_.listing.add(call(kernel_.helpers.use("store_every", value.piece), {address, step, value.pieces[number]}) +
                        ";");
  }
}

void Stores::store_lane_by_lane(const Access& access, const Value& value) {
  for_each_element(kernel_, access, &value, std::nullopt, [&](const std::string& element, const std::string& lane) {
    kernel_.listing.add(element + " = " + lane + ";");
    return std::string();
  });
}

}  // namespace weft::ir::portable
