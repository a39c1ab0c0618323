#include "loop/automatic/pricing.hpp"

#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;

// In cycles.
constexpr double cost_of_line = 12,
                 cost_of_tail = 24;        // to start an innermost loop, and to end one in the midst of a vector
constexpr double cost_of_production = 30;  // to find a member's box
constexpr double cost_of_tile = 40, cost_of_allocation = 80;
constexpr double cost_of_long_tile = 8'000'000;
constexpr std::array cost_of_byte{0.0, 1.0 / 128, 1.0 / 10};  // from the first cache, the second, and beyond
constexpr double bytes_lost_by_run = 768;                     // while a new stream is not yet prefetched

/// All that a Body reads of one source with the same slopes.
struct Footprint {
  const Part* source;
  std::vector<Motion> indices;
};

std::vector<Footprint> footprints_of(const Body& body) {
  std::vector<Footprint> footprints;
  for (const Access& access : body.accesses) {
    if (access.is_inlined || access.source == &body.owner) continue;
    const auto known = std::ranges::find_if(footprints, [&](const Footprint& each) {
      return each.source == access.source &&
             std::ranges::equal(each.indices, access.indices, {}, &Motion::slopes, &Motion::slopes);
    });
    if (known == footprints.end()) {
      footprints.push_back({access.source, access.indices});
      continue;
    }
    for (size_t d = 0; d < access.indices.size(); ++d) {
      Motion& index = known->indices[d];
      index.offset = hull(index.offset, access.indices[d].offset);
      index.whole = hull(index.whole, access.indices[d].whole);
      index.wraps |= access.indices[d].wraps;
      index.jumps_back |= access.indices[d].jumps_back;
    }
  }
  return footprints;
}

class Pricer {
 public:
  explicit Pricer(Algorithm& algorithm) : algorithm_(algorithm), needs_(algorithm.parts.size()) {
    for (const int level : {1, 2}) caches_.push_back(static_cast<double>(algorithm.target().cache_bytes(level)));
  }

  double operator()(const Group& group, const Tiling& tiling) {
    const Body& head = *group.head;
    Spans tile = head.spans();
    double tiles = 1;
    for (size_t v = 0; v < tile.size(); ++v) {
      if (head.variables[v].kind != Kind::free || tiling.sides[v] >= tile[v].extent()) continue;
      tiles *= algorithm_.sizes->are_known() ? std::ceil(tile[v].extent() / tiling.sides[v])
                                             : tile[v].extent() / tiling.sides[v];
      // Away from the middle, a mirrored read is far from a plain one.
      tile[v].lo += std::floor((tile[v].extent() - tiling.sides[v]) / 4);
      tile[v].hi = tile[v].lo + tiling.sides[v] - 1;
    }
    double each = cost_of_tile + cost_in(group, tile, tiling.slide);
    // A long tile may turn out to be the only one.
    if (!algorithm_.sizes->are_known()) each *= 1 + std::min(each / cost_of_long_tile, 0.5);
    const double threads = std::max(algorithm_.request.threads, 2);
    // The last tiles leave threads idle, and the more so if the sizes are smaller than assumed.
    const double idle = algorithm_.sizes->are_known() ? 0.5 : 0.8;
    return tiling.is_parallel ? cost_of_launch + each * std::min(tiles, std::max(tiles / threads, 1.0) + idle)
                              : each * tiles;
  }

 private:
  /// Of a source, in the whole tile and in one row of it.
  struct Need {
    Spans tile, row;
    bool can_slide = true, is_needed = false;
  };

  const std::vector<Footprint>& footprints(const Body& body) {
    const auto [known, is_new] = footprints_.try_emplace(&body);
    if (is_new) known->second = footprints_of(body);
    return known->second;
  }

  void add_needs(const Group& group, const Body& body, const Spans& tile, const Spans& row, bool slides) {
    for (const auto& [source, indices] : footprints(body)) {
      Need& need = needs_[source->position];
      const bool is_new = !need.is_needed;
      if (is_new) {
        read_.push_back(source);
        need = {Spans(indices.size()), Spans(indices.size()), true, true};
      }
      need.can_slide &= slides;
      const auto over = std::ranges::count(group.members, source) != 0 ? &Motion::region_over : &Motion::over;
      for (size_t d = 0; d < indices.size(); ++d) {
        const Span in_tile = (indices[d].*over)(tile);
        const Span in_row = (indices[d].*over)(row);
        need.can_slide &= !indices[d].jumps_back || source->role == Part::Role::given || in_row == in_tile;
        need.tile[d] = is_new ? in_tile : hull(need.tile[d], in_tile);
        need.row[d] = is_new ? in_row : hull(need.row[d], in_row);
      }
    }
  }

  static Spans spans_in(const Body& body, const Spans& box) {
    Spans spans = body.spans();
    for (size_t v = 0; v < spans.size(); ++v) {
      if (body.variables[v].dimension != none) spans[v] = box[body.variables[v].dimension];
    }
    return spans;
  }

  /// A panel is packed once for all the rows in a tile. Where several dimensions give those, each may well be short.
  double share_of_packing(const Body& body, const Spans& spans) const {
    constexpr double rows_to_pack = 10, short_side = 32;  // packing costs as much as so many rows
    Variables packed = 0;
    for (const size_t access : body.shape.packed) packed |= body.accesses[access].variables;
    std::vector<double> sides;
    for (size_t v = 0; v < spans.size(); ++v) {
      if (body.variables[v].kind == Kind::free && (packed & only(v)) == 0) sides.push_back(spans[v].extent());
    }
    double rows = 1;
    for (const double side : sides)
      rows *= sides.size() > 1 && !algorithm_.sizes->are_known() ? std::min(side, short_side) : side;
    return rows_to_pack / rows;
  }

  double work_in(const Body& body, const Spans& spans) const {
    const Shape& shape = body.shape;
    double points = 1;
    double lines = 1;
    for (size_t v = 0; v < spans.size(); ++v) {
      if (body.variables[v].kind != Kind::free) continue;
      const double block = block_of(body, v);
      const double blocks = std::ceil(spans[v].extent() / block);
      // A block that is not full runs edge code.
      points *= blocks * block * (spans[v].extent() < block ? 3 : 1);
      if (v != shape.lanes.variable) lines *= blocks;
    }
    const double packing = shape.packed.empty() ? 0 : share_of_packing(body, spans);
    const size_t lane = shape.lanes.variable;
    const bool has_tail = lane == none || std::fmod(spans[lane].extent(), block_of(body, lane)) != 0;
    return points * shape.cost * (1 + packing) + lines * (cost_of_line + (has_tail ? cost_of_tail : 0));
  }

  /// One dimension moves with the head's rows, and no loop of the member is left with less than a block.
  static bool would_slide(const Part& member, const Need& need, double rows) {
    size_t moving = none;
    for (size_t d = 0; d < need.tile.size(); ++d) {
      if (need.tile[d] != need.row[d] && std::exchange(moving, d) != none) return false;
    }
    if (!need.can_slide || moving == none || !member.function->is_pure_in(moving)) return false;
    const double step = (need.tile[moving].extent() - need.row[moving].extent()) / (rows - 1);
    return std::ranges::all_of(member.bodies, [&](const Body& body) {
      const auto variable = std::ranges::find(body.variables, moving, &BodyVariable::dimension);
      const double block =
          variable == body.variables.end() ? 1 : block_of(body, static_cast<size_t>(variable - body.variables.begin()));
      return variable != body.variables.end() && body.shape.packed.empty() && (block == 1 || step >= block);
    });
  }

  /// What a Func is computed over, for what is needed of it.
  static void widen(const Part& member, Spans& box) {
    for (size_t d = 0; d < box.size(); ++d) {
      const bool is_whole = !member.function->is_pure_in(d) || member.function->dimensions[d].bound_min;
      if (is_whole) box[d] = member.box[d];
    }
  }

  double rate_for(double bytes) const {
    return cost_of_byte[bytes <= caches_[0] ? 0 : bytes <= 0.7 * caches_[1] ? 1 : 2];
  }

  double traffic(const Part& array, const Spans& box) const {
    const double bytes = volume(box) * array.bytes();
    const double rate = std::max(rate_for(2 * volume(array.box) * array.bytes()), cost_of_byte[1]);
    if (box.empty() || array.strides.empty()) return bytes * rate;
    const size_t dense = array.dense_dimension;
    const bool is_cut = box[dense].extent() < array.box[dense].extent() / 1.5;
    return rate * (bytes + (is_cut ? std::min(bytes_lost_by_run * volume(box) / box[dense].extent(), bytes / 2) : 0));
  }

  double cost_in(const Group& group, const Spans& tile, size_t slide) {
    const Body& head = *group.head;
    Spans row = tile;
    if (slide != none) row[slide].hi = std::min(row[slide].hi, row[slide].lo + block_of(head, slide) - 1);
    const double rows = slide == none ? 1 : tile[slide].extent() / row[slide].extent();
    for (const Part* source : std::exchange(read_, {})) needs_[source->position].is_needed = false;
    add_needs(group, head, tile, row, rows > 1 && head.shape.packed.empty());
    double cost = work_in(head, tile);
    double held = 0;
    double passed = 0;
    for (Part* member : group.members) {
      Need need = needs_[member->position];
      widen(*member, need.tile);
      widen(*member, need.row);
      member->box_in_tile = need.tile;
      member->slides = would_slide(*member, need, rows);
      if (!member->slides) need.row = need.tile;
      for (const Body& body : member->bodies) {
        cost += work_in(body, spans_in(body, need.tile)) + cost_of_production * (member->slides ? rows : 1);
        add_needs(group, body, spans_in(body, need.tile), spans_in(body, need.row), member->slides);
      }
      cost += cost_of_allocation;
      held += volume(need.row) * member->bytes() * (member->slides ? 1.3 : 1);  // a ring is rounded up
      passed += volume(need.tile) * member->bytes() * static_cast<double>(1 + member->bodies.size());
    }
    for (const Part* source : read_) {
      if (std::ranges::count(group.members, source) != 0) continue;
      const Need& need = needs_[source->position];
      // A register tile streams its operands from afar while it computes.
      cost += traffic(*source, need.tile) * (head.shape.packed.empty() || !group.members.empty() ? 1 : 0.2);

      if (need.can_slide) held += volume(need.row) * source->bytes();
      passed += volume(need.row) * source->bytes() * (need.can_slide ? rows : 1);
    }
    if (group.members.empty() && !head.shape.packed.empty()) passed = 0;
    return cost + passed * rate_for(held) + written(head, tile);
  }

  double written(const Body& head, const Spans& tile) const {
    const Access& store = *std::ranges::find(head.accesses, true, &Access::is_store);
    Spans box = head.owner.box;
    for (size_t d = 0; d < box.size(); ++d) {
      if (store.indices[d].variables() != 0) box[d] = store.indices[d].over(tile);
    }
    // A line is read before it is written.
    return traffic(head.owner, box) * (head.owner.function->is_output ? 1 : 2);
  }

  Algorithm& algorithm_;
  std::vector<double> caches_;
  std::vector<Need> needs_;  // by position
  std::vector<const Part*> read_;
  std::unordered_map<const Body*, std::vector<Footprint>> footprints_;
};

}  // namespace

Price make_price(Algorithm& algorithm) { return Pricer(algorithm); }

}  // namespace weft::ir::loop::automatic
