// Decides, readers first, where each stored Func is computed. A stage at the root runs in tiles, and heads a group. A
// Func joins the group of its readers if that costs less than a trip through memory, with the tiles that then suit
// best.
//
// In a tile, a member is computed all at once, or for each row of the head, in a window that slides.
#include "loop/automatic/pricing.hpp"
#include "loop/automatic/steps.hpp"

#include <cmath>
#include <map>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;

constexpr size_t most_members = 16, most_applicants = 32;
constexpr int64_t uneven_rows = 256;
// Of tiles that cost about the same, the smaller leaves more for threads.
constexpr double tie = 1.02, lane_tie = 1.005;

class Grouper {
 public:
  explicit Grouper(Algorithm& algorithm) : algorithm_(algorithm), price_(make_price(algorithm)) {}

  void run() {
    for (auto part = algorithm_.parts.rbegin(); part != algorithm_.parts.rend(); ++part) {
      if (!part->has_free_loops()) continue;
      std::vector<Group> own;
      for (Body& body : part->bodies) own.push_back(alone(body));
      if (join_readers(*part, own) || join_own_copy(*part, own)) continue;
      for (const Group& group : own) groups_[{part->position, group.head->stage.number}] = group;
    }
    for (auto& [place, group] : groups_) finish(group);
  }

 private:
  Group alone(Body& body) {
    Group group{&body};
    Tiling& tiling = body.tiling;
    for (const BodyVariable& each : body.variables) tiling.sides.push_back(each.span.extent());
    group.cost = price_(group, tiling);
    improve(group, tiling);
    share_reduction(group);
    return group;
  }

  /// With too few points for the threads, each takes a strip of the domain into a copy of its own.
  void share_reduction(Group& group) const {
    constexpr double least_work = 50'000, work_for_each_element = 40;
    Body& body = *group.head;
    const Part& part = body.owner;
    const bool is_plain =
        !part.hazards.may_fail && part.function->rank() < WEFT_MAX_RANK && body.stage.predicates.empty();
    if (!is_plain || !part.updates[static_cast<size_t>(body.stage.number)].may_regroup) return;
    if (body.points() >= 2 * algorithm_.request.threads || body.shape.lanes.variable != none || !part.unrolled.empty())
      return;
    const double length = body.variables[body.number_of(body.stage.domain.back().variable)].span.extent();
    const double work = body.points() * body.shape.cost;
    const double strips = work / std::max(least_work, work_for_each_element * volume(part.box));
    if (strips < 2 || length < 2) return;
    const double strip = std::exp2(std::ceil(std::log2(std::max(length / strips, 1.0))));
    body.tiling.strip = static_cast<int64_t>(strip);
    group.cost = cost_of_launch + work / algorithm_.request.threads;
  }

  static std::vector<double> sides_to_try(const Body& head, size_t v) {
    const double extent = head.variables[v].span.extent();
    std::vector<double> sides{extent};
    // Uneven rows run two at a time, and the last of a tile runs alone.
    const int64_t fewest_blocks = (head.uneven & only(v)) != 0 && extent >= 16 * uneven_rows ? uneven_rows : 1;
    for (auto blocks =
             static_cast<int64_t>(std::exp2(std::floor(std::log2(std::min(extent / 2, 65536.0) / block_of(head, v)))));
         blocks >= fewest_blocks; blocks /= 2)
      sides.push_back(static_cast<double>(blocks) * block_of(head, v));
    return sides;
  }

  /// Changes one side at a time, for as long as that pays. Sets the group's cost.
  void descend(Group& group, Tiling& tiling, size_t fixed = none) {
    const Body& head = *group.head;
    group.cost = price_(group, tiling);
    for (int round = 0; round < 2; ++round) {
      for (size_t v = tiling.sides.size(); v-- > 0;) {
        if (head.variables[v].kind != Kind::free || v == fixed) continue;
        // Panels share nothing, so a wider tile would only leave fewer.
        if (v == head.shape.lanes.variable && !head.shape.packed.empty() && group.members.empty()) {
          tiling.sides[v] = block_of(head, v);
          group.cost = price_(group, tiling);
          continue;
        }
        Tiling trial = tiling;
        double least = std::numeric_limits<double>::infinity();
        for (const double side : sides_to_try(head, v)) {
          trial.sides[v] = side;
          const double cost = price_(group, trial);
          least = std::min(least, cost);
          if (cost > (v == head.shape.lanes.variable ? lane_tie : tie) * least) continue;
          tiling.sides[v] = side;
          group.cost = cost;
        }
      }
    }
  }

  void improve(Group& group, Tiling& best) {
    const Body& head = *group.head;
    std::vector<size_t> slides;
    for (size_t v = 0; v < head.variables.size(); ++v) {
      if (head.variables[v].kind == Kind::free && v != head.shape.lanes.variable && slides.size() < 3)
        slides.push_back(v);
    }
    if (slides.empty() || !head.shape.packed.empty()) slides = {none};
    const Tiling start = best;
    double least = std::numeric_limits<double>::infinity();
    for (const size_t slide : slides) {
      Tiling trial = start;
      trial.slide = slide;
      trial.is_parallel = true;
      descend(group, trial);
      if (group.cost * tie >= least) continue;
      least = group.cost;
      best = trial;
    }
    Tiling serial = best;
    serial.is_parallel = false;
    const double serial_cost = price_(group, serial);
    if (serial_cost <= least) best = serial;
    group.cost = std::min(least, serial_cost);
  }

  /// A member that is needed whole along one variable calls for a tile of another form, which no single step reaches.
  void try_other_forms(Group& group, Tiling& best) {
    const Body& head = *group.head;
    double least = group.cost;
    for (size_t whole = 0; whole < std::min<size_t>(head.variables.size(), 4); ++whole) {
      if (head.variables[whole].kind != Kind::free) continue;
      Tiling trial = best;
      for (size_t v = 0; v < trial.sides.size(); ++v) {
        const double side = v == head.shape.lanes.variable ? 2 * block_of(head, v) : std::max(block_of(head, v), 16.0);
        trial.sides[v] = v == whole ? head.variables[v].span.extent() : side;
      }
      trial.is_parallel = true;
      descend(group, trial, whole);
      if (group.cost >= least) continue;
      least = group.cost;
      best = trial;
    }
    group.cost = least;
  }

  /// The group that holds all its readers, or null.
  Group* group_of_readers(const Part& part) {
    const auto head_of = [](const Use& use) {
      return use.body->owner.host != nullptr ? use.body->owner.host : use.body;
    };
    if (part.uses.empty() || part.function->is_output || part.function->is_viewed) return nullptr;
    const Body* head = head_of(part.uses[0]);
    if (!std::ranges::all_of(part.uses, [&](const Use& use) { return head_of(use) == head; })) return nullptr;
    const auto found = groups_.find({head->owner.position, head->stage.number});
    const bool has_tiles =
        std::ranges::count(head->variables, Kind::free, &BodyVariable::kind) != 0 && head->tiling.strip == 0;
    return found != groups_.end() && has_tiles ? &found->second : nullptr;
  }

  bool join_readers(Part& part, const std::vector<Group>& own) {
    Group* const group = group_of_readers(part);
    const bool has_strips = std::ranges::any_of(part.bodies, [](const Body& body) { return body.tiling.strip != 0; });
    if (group == nullptr || has_strips || group->members.size() >= most_members ||
        ++group->applicants > most_applicants) {
      if (!part.function->is_output)
        part.reason += group == nullptr ? ". It is at the root, as its readers share no tiles"
                                        : ". It is at the root, to keep its loops apart";
      return false;
    }
    Group joined = *group;
    Tiling tiling = group->head->tiling;
    joined.members.push_back(&part);
    improve(joined, tiling);
    const double apart = group->cost + cost_of(own);
    if (joined.cost >= apart) try_other_forms(joined, tiling);
    const double ratio = std::max(joined.cost - group->cost, 1.0) / (apart - group->cost);
    if ((joined.cost < apart) == algorithm_.is_reversed(Tweak::Kind::fusing, part, ratio)) {
      part.reason +=
          ". It is at the root, as computing it in the tiles of " + group->head->owner.name() + " would cost more";
      return false;
    }
    part.reason +=
        ". It is fused into the tiles of " + group->head->owner.name() + ", which costs less than storing all of it";
    part.host = group->head;
    part.host->tiling = tiling;
    *group = std::move(joined);
    return true;
  }

  /// At the root, each stage of a scan is a pass through memory. In the tiles of a copy, they all work in the cache.
  bool join_own_copy(Part& part, const std::vector<Group>& own) {
    const bool has_strips = std::ranges::any_of(part.bodies, [](const Body& body) { return body.tiling.strip != 0; });
    if (part.copy == nullptr || has_strips || part.pure_dimensions() == part.function->rank()) return false;
    Part& copy = part.wake_copy();
    copy.make_dense(dimension_for_readers(part));
    add_bodies(algorithm_, copy);
    Body& head = copy.bodies[0];
    choose_shape(algorithm_, head);
    Group joined = alone(head);
    joined.members.push_back(&part);
    improve(joined, head.tiling);
    try_other_forms(joined, head.tiling);
    const double apart = cost_of(own);
    copy.is_stored = (joined.cost < apart) != algorithm_.is_reversed(Tweak::Kind::fusing, copy, joined.cost / apart);
    if (!copy.is_stored) return false;
    copy.reason = std::exchange(part.reason, "its stages share the cache in the tiles of " + copy.name());
    part.host = &head;
    groups_[{copy.position, 0}] = joined;
    // Its readers may no longer need to transpose. A head keeps its shape, which its tiles are made of.
    for (const Use& use : part.uses) {
      use->source = &copy;
      if (use.body->owner.host != nullptr) choose_shape(algorithm_, *use.body);
    }
    return true;
  }

  /// That along which they all have their lanes, if there is one.
  static size_t dimension_for_readers(const Part& part) {
    for (size_t d = 0; d < part.function->rank(); ++d) {
      const auto has_lanes = [&](const Use& use) { return use->indices[d].slope(use.body->shape.lanes.variable) == 1; };
      if (std::ranges::all_of(part.uses, has_lanes)) return d;
    }
    return part.dense_dimension;
  }

  static double cost_of(const std::vector<Group>& groups) {
    double total = 0;
    for (const Group& each : groups) total += each.cost;
    return total;
  }

  void finish(Group& group) {
    Body& head = *group.head;
    for (size_t v = 0; v < head.variables.size(); ++v) {
      if (head.variables[v].kind != Kind::free || (group.members.empty() && !head.tiling.is_parallel)) continue;
      const double side = algorithm_.scaled(Tweak::Kind::tile, head, v, head.tiling.sides[v]);
      const double block = block_of(head, v);
      if (side != head.tiling.sides[v]) head.tiling.sides[v] = std::max(std::floor(side / block), 1.0) * block;
    }
    if (group.members.empty() && head.shape.packed.empty()) prefer_order_of_memory(group);
    price_(group, head.tiling);
    for (Part* member : group.members) narrow_to_tile(*member);
  }

  /// Rows that follow each other in memory are prefetched as one stream, which the price leaves out.
  void prefer_order_of_memory(const Group& group) {
    constexpr double gain = 1.1;
    Tiling& tiling = group.head->tiling;
    Tiling in_order = tiling;
    for (size_t v = 0; v < tiling.sides.size() && tiling.slide != none; ++v) {
      if (group.head->variables[v].kind == Kind::free && v != group.head->shape.lanes.variable) in_order.slide = v;
    }
    if (in_order.slide != tiling.slide && price_(group, in_order) <= gain * price_(group, tiling)) tiling = in_order;
  }

  static void narrow_to_tile(Part& member) {
    for (Body& body : member.bodies) {
      const size_t lane = body.shape.lanes.variable;
      if (lane == none || body.variables[lane].dimension == none) continue;
      const double extent = member.box_in_tile[body.variables[lane].dimension].extent();
      while (body.shape.width > 2 && static_cast<double>(body.shape.width) > extent) body.shape.width /= 2;
    }
  }

  Algorithm& algorithm_;
  Price price_;
  std::map<std::pair<uint32_t, int>, Group> groups_;  // by the head's Func and stage
};

}  // namespace

void choose_groups(Algorithm& algorithm) { Grouper(algorithm).run(); }

}  // namespace weft::ir::loop::automatic
