#include "ranks/work.hpp"

#include <algorithm>
#include <numeric>

namespace weft::detail::ranks {
namespace {

bool is_divided(const Slot& slot, size_t d) {
  return slot.array != nullptr && std::ranges::any_of(slot.array->blocks, [&](const Box& block) {
           return !is_empty(block) && block[d] != slot.array->whole[d];
         });
}

/// Whether its blocks are boxes that ranks could compute of the output.
bool suits(const Slot& slot, const Output& output, const Box& whole) {
  if (slot.array == nullptr || slot.whole() != whole || output.cuttable == 0) return false;
  for (size_t d = 0; d < whole.size(); ++d) {
    if ((output.cuttable >> d & 1) == 0 && is_divided(slot, d)) return false;
  }
  return true;
}

Workers like_any(std::span<const Slot> slots, const Output& output, const Box& whole) {
  const auto found = std::ranges::find_if(slots, [&](const Slot& slot) { return suits(slot, output, whole); });
  return found == slots.end() ? Workers() : holdings_of(found->array->blocks);
}

/// Along the cuttable dimension that has `skipped` others outside it, or the innermost.
Workers in_slabs(const Output& output, const Box& whole, int skipped, int ranks) {
  uint32_t left = output.cuttable;
  for (; skipped > 0 && std::popcount(left) > 1; --skipped) left -= std::bit_floor(left);
  const auto d = static_cast<size_t>(std::bit_width(left) - 1);
  std::vector<Box> slabs(static_cast<size_t>(ranks), whole);
  for (int rank = 0; Box& slab : slabs) slab[d] = share_of(whole[d], rank++, ranks);
  return holdings_of(slabs);
}

Workers own_blocks(const Output& output, const Slots& slots) {
  return like_any(std::span(slots).subspan(output.slot, output.elements), output, slots[output.slot].whole());
}

/// How much of a box is left to the rim, at each end of each dimension.
struct Margin {
  int32_t before = 0, after = 0;
};

class Peeler {
 public:
  Peeler(const Phase& phase, const Names& names, const Slots& slots, const std::vector<Box>& boxes)
      : phase_(phase),
        names_(names),
        slots_(slots),
        boxes_(boxes),
        largest_(static_cast<size_t>(std::ranges::max_element(boxes, {}, volume) - boxes.begin())),
        margins_(boxes[largest_].size()) {}

  std::vector<std::vector<Box>> run() && {
    if (interior_is_at_hand() || !find_margins() || 4 * volume(interior()[largest_]) < volume(boxes_[largest_]))
      return {boxes_};
    std::vector<std::vector<Box>> pieces;
    const std::vector<Margin> margins = std::exchange(margins_, std::vector<Margin>(margins_.size()));
    for (size_t d = margins.size(); d-- > 0;) {
      for (const auto side : {&Margin::before, &Margin::after}) {
        if (margins[d].*side > 0) pieces.push_back(peel(d, side, margins[d].*side));
      }
    }
    // MPI moves a large message only once it has been called again, so it gets a turn early on.
    const auto outermost = static_cast<size_t>(std::bit_width(cuttable()) - 1);
    const Box inner = interior()[largest_];
    if (volume(inner) > 1 << 20 && inner[outermost].extent >= 64)
      pieces.push_back(peel(outermost, &Margin::before, inner[outermost].extent / 8));
    pieces.push_back(interior());
    return pieces;
  }

 private:
  uint32_t cuttable() const { return phase_.outputs[largest_].cuttable; }
  /// Outputs that are like the largest are peeled with it. The others belong to the interior.
  bool is_peeled(size_t output) const {
    return boxes_[output].size() == margins_.size() && phase_.outputs[output].cuttable == cuttable();
  }

  std::vector<Box> interior() const {
    std::vector<Box> boxes = boxes_;
    for (size_t i = 0; i < boxes.size(); ++i) {
      for (size_t d = 0; d < margins_.size() && is_peeled(i); ++d) {
        Span& span = boxes[i][d];
        const int32_t before = std::min(margins_[d].before, span.extent);
        span = {span.min + before, std::max(span.extent - before - margins_[d].after, 0)};
      }
    }
    return boxes;
  }

  /// Widens a margin, and returns what the interior loses.
  std::vector<Box> peel(size_t d, int32_t Margin::* side, int32_t width) {
    std::vector<Box> slabs = interior();
    margins_[d].*side += width;
    const std::vector<Box> rest = interior();
    for (size_t i = 0; i < slabs.size(); ++i) {
      if (is_peeled(i)) {
        slabs[i][d].extent -= rest[i][d].extent;
        if (side == &Margin::after) slabs[i][d].min += rest[i][d].extent;
      } else if (const uint32_t own = phase_.outputs[i].cuttable; own != 0) {
        slabs[i][static_cast<size_t>(std::countr_zero(own))].extent = 0;
      }
    }
    return slabs;
  }

  bool interior_is_at_hand() const {
    const std::vector<Window> windows = windows_for(phase_, names_, slots_, interior());
    for (size_t i = 0; i < windows.size(); ++i) {
      if (!is_at_hand(windows[i], slots_[phase_.sources[i].slot])) return false;
    }
    return true;
  }

  /// Grows the interior from the middle point.
  bool find_margins() {
    const Box& box = boxes_[largest_];
    for (size_t d = 0; d < box.size(); ++d) {
      if ((cuttable() >> d & 1) != 0) margins_[d] = {box[d].extent / 2, (box[d].extent - 1) / 2};
    }
    if (cuttable() == 0 || is_empty(box) || !interior_is_at_hand()) return false;
    // Dimensions that can be whole go first, short ones before long. A period is at hand if it is whole, although a
    // part that crosses its edge is not; and each channel may read other neighbours.
    std::vector<size_t> order(box.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t d) { return std::pair(box[d].extent, d); });
    for (const size_t d : order) {
      const Margin middle = std::exchange(margins_[d], {});
      if (!interior_is_at_hand()) margins_[d] = middle;
    }
    for (Margin& margin : margins_) {
      narrow(margin.before);
      narrow(margin.after);
    }
    constexpr int32_t lanes = 16;  // a rim that is thinner along the rows would run in scalars
    for (int32_t* const width : {&margins_[0].before, &margins_[0].after})
      *width = *width > 0 && box[0].extent >= 16 * lanes ? std::max(*width, lanes) : *width;
    return true;
  }

  void narrow(int32_t& width) {
    int32_t too_thin = -1, enough = width;
    while (too_thin + 1 < enough) {
      width = too_thin + (enough - too_thin) / 2;
      (interior_is_at_hand() ? enough : too_thin) = width;
    }
    width = enough;
  }

  const Phase& phase_;
  const Names& names_;
  const Slots& slots_;
  const std::vector<Box>& boxes_;
  size_t largest_;
  std::vector<Margin> margins_;
};

}  // namespace

std::vector<std::vector<Workers>> ways_to_divide(const Phase& phase, const Slots& slots, int ranks) {
  constexpr double few_points = 1 << 16;
  std::vector<std::vector<Workers>> ways;
  const auto add_way = [&](bool keeps_blocks, const std::function<Workers(const Output&, const Box&)>& otherwise) {
    for (std::vector<Workers>& way = ways.emplace_back(); const Output& output : phase.outputs) {
      const Workers own = keeps_blocks ? own_blocks(output, slots) : Workers();
      way.push_back(own || output.cuttable == 0 ? own : otherwise(output, slots[output.slot].whole()));
    }
  };
  const auto is_small_buffer = [&](const Output& output) {
    return slots[output.slot].array == nullptr && volume(slots[output.slot].whole()) <= few_points;
  };
  add_way(true, [&](const Output& output, const Box& whole) {
    return is_small_buffer(output) ? Workers() : in_slabs(output, whole, 0, ranks);
  });
  int dimensions = 0;
  for (const Output& output : phase.outputs) dimensions = std::max(dimensions, std::popcount(output.cuttable));
  for (const bool keeps_blocks : {true, false}) {
    for (int skipped = -1; dimensions > 0 && skipped < dimensions; ++skipped) {
      add_way(keeps_blocks, [&](const Output& output, const Box& whole) {
        const Workers like_input = skipped < 0 ? like_any(slots, output, whole) : Workers();
        return like_input ? like_input : in_slabs(output, whole, skipped, ranks);
      });
    }
  }
  // Another rank cannot be given an empty part of such outputs, so it is spared only if it has no others.
  if (std::ranges::all_of(phase.outputs, [](const Output& output) { return output.cuttable == 0; })) {
    std::vector<Workers>& on_first = ways.emplace_back();
    for (const Output& output : phase.outputs)
      on_first.emplace_back(std::vector<Holding>{{0, slots[output.slot].whole()}});
  }
  return ways;
}

std::vector<Box> boxes_of_rank(const Phase& phase, const Slots& slots, const std::vector<Workers>& way, int rank) {
  std::vector<Box> boxes;
  bool has_work = false;
  for (size_t i = 0; i < way.size(); ++i) {
    const uint32_t cuttable = phase.outputs[i].cuttable;
    Box& box = boxes.emplace_back(slots[phase.outputs[i].slot].whole());
    const std::vector<Holding> workers = way[i].value_or(std::vector<Holding>{{rank, box}});
    const auto own = std::ranges::find(workers, rank, &Holding::rank);
    if (own != workers.end()) box = own->box;
    if (own == workers.end() && cuttable != 0) box[static_cast<size_t>(std::countr_zero(cuttable))].extent = 0;
    has_work |= own != workers.end() && !is_empty(box);
  }
  return has_work ? boxes : std::vector<Box>();
}

const Slot* swept_array(const Sweep& sweep, const Slots& slots) {
  const Slot* largest = nullptr;
  for (const InputDimensions& dimensions : sweep.of_axes) {
    for (const auto& [slot, d] : dimensions) {
      if (is_divided(slots[slot], d) && (largest == nullptr || volume(slots[slot].whole()) > volume(largest->whole())))
        largest = &slots[slot];
    }
  }
  return largest;
}

bool is_divided_by_vars(const Sweep& sweep, const Slots& slots) {
  return std::ranges::any_of(sweep.of_vars,
                             [&](const InputDimension& each) { return is_divided(slots[each.first], each.second); });
}

Box share_of_domain(const Sweep& sweep, const Names& names, const Slots& slots, const Group& group) {
  Box domain;
  for (const ir::Axis& axis : sweep.update().domain->axes)
    domain.push_back({evaluate(axis.min, names, slots), std::max(evaluate(axis.extent, names, slots), 0)});
  const Slot& slot = *swept_array(sweep, slots);
  const Box whole = slot.whole(), own = slot.own();
  Box share = domain;
  std::vector<bool> is_taken(domain.size());
  size_t outermost = 0;
  bool follows_blocks = true;
  for (size_t d = 0; d < whole.size(); ++d) {
    if (!is_divided(slot, d)) continue;
    size_t a = 0;
    while (a < domain.size() && (is_taken[a] || !sweep.of_axes[a].contains({&slot - slots.data(), d}))) ++a;
    follows_blocks &= a < domain.size();
    if (a == domain.size()) continue;
    is_taken[outermost = a] = true;
    const auto scaled = [&](int64_t at) {
      return static_cast<int32_t>((at - whole[d].min) * domain[a].extent / whole[d].extent);
    };
    if (!is_empty(own)) share[a] = {domain[a].min + scaled(own[d].min), scaled(own[d].end()) - scaled(own[d].min)};
  }
  if (follows_blocks) return is_empty(own) ? emptied(domain) : share;
  domain[outermost] = share_of(domain[outermost], group.rank, group.size);
  return domain;
}

std::vector<std::vector<Box>> pieces_of(const Phase& phase, const Names& names, const Slots& slots,
                                        const std::vector<Box>& boxes) {
  return Peeler(phase, names, slots, boxes).run();
}

}  // namespace weft::detail::ranks
