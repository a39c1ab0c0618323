#include "ranks/plan.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

/// Thrown on all ranks alike.
struct TooLargeToCombine {
  size_t sweep = 0;
};

class Planner {
 public:
  Planner(const Origin& origin, std::shared_ptr<const Phases> phases, Slots arguments, const Group& group,
          bool is_in_place)
      : origin_(origin),
        group_(group),
        is_in_place_(is_in_place),
        plan_{&origin, std::move(phases)},
        slots_(std::move(arguments)) {}

  /// The last phase goes first, since what it reads of the parts of a reduction is what their phase computes.
  Plan run() && {
    const Phases& phases = *plan_.phases;
    for (const Phases::Reduction& reduction : phases.reductions) add_slots(reduction);
    plan_.memories = slots_.size();
    plan_.steps.resize(phases.all.size());
    plan_outputs(phases.all.back(), plan_.steps.back());
    for (size_t i = phases.reductions.size(); i-- > 0;) plan_parts(phases.reductions[i], phases.all[i], plan_.steps[i]);
    plan_.added_slots.assign(slots_.begin() + static_cast<ptrdiff_t>(origin_.slots()), slots_.end());
    return std::move(plan_);
  }

 private:
  const Names& names() const { return plan_.phases->names; }

  void add_slots(const Phases::Reduction& reduction) {
    const Sweep& sweep = origin_.sweeps.all[reduction.sweep];
    const Box share = share_of_domain(sweep, names(), slots_, group_);
    slots_.push_back({sweep.func->name, Type::u8, 0, dense_dims(share)});
    Box parts(static_cast<size_t>(sweep.func->rank), unbounded);
    parts.push_back({0, group_.size});
    for (const Type type : reduction.types) slots_.push_back({sweep.func->name, type, 0, dense_dims(parts)});
  }

  void add_scratch(size_t memory, Type type, const Box& box, bool is_interleaved) {
    constexpr double most_bytes = 0x1p47;
    if (volume(box) * size_of(type) > most_bytes)
      throw Error(Errc::out_of_memory, "there is no memory for " + text_of(box));
    const Scratch& added =
        plan_.scratch.emplace_back(Scratch{memory, plan_.scratch_bytes, type, dense_dims(box, is_interleaved)});
    plan_.scratch_bytes += (added.bytes() + Allocation::alignment - 1) / Allocation::alignment * Allocation::alignment;
  }

  size_t new_memory(Type type, const Box& box, bool is_interleaved) {
    add_scratch(plan_.memories, type, box, is_interleaved);
    return plan_.memories++;
  }

  /// The bytes that this rank would receive.
  double cost_of(const Phase& phase, const std::vector<Workers>& way) const {
    const std::vector<Box> boxes = boxes_of_rank(phase, slots_, way, group_.rank);
    const auto lacking = [](const Slot& slot, const Box& wanted, const Box& held) {
      return (volume(wanted) - volume(intersection(wanted, held))) * size_of(slot.type);
    };
    double bytes = 0;
    for (size_t i = 0; i < way.size(); ++i) {
      const Slot& slot = slots_[phase.outputs[i].slot];
      bytes += boxes.empty() ? volume(slot.own()) * size_of(slot.type) : lacking(slot, slot.own(), boxes[i]);
    }
    if (boxes.empty()) return bytes;
    for (size_t i = 0; const Window& window : windows_for(phase, names(), slots_, boxes)) {
      const Slot& slot = slots_[phase.sources[i++].slot];
      for (const Window::Part& part : window.parts) bytes += lacking(slot, part.in_source, slot.own());
    }
    return bytes;
  }

  std::vector<Workers> cheapest_way(const Phase& phase) const {
    const std::vector<std::vector<Workers>> ways = ways_to_divide(phase, slots_, group_.size);
    std::vector<double> own, totals(ways.size());
    collectively(group_, [&] {
      for (const std::vector<Workers>& way : ways) own.push_back(cost_of(phase, way));
    });
    for (size_t i = 0; const double cost : from_each_rank<double>(group_, own)) totals[i++ % ways.size()] += cost;
    totals[0] *= 0.75;  // another way has more copies and a second exchange, so it must be clearly better
    return ways[static_cast<size_t>(std::ranges::min_element(totals) - totals.begin())];
  }

  /// Returns the memory that each tuple element is computed in.
  std::vector<size_t> deliver(const Phase& phase, const std::vector<Workers>& way, const std::vector<Box>& boxes,
                              ExchangeBuilder& builder) {
    std::vector<size_t> memories;
    for (size_t i = 0; i < way.size(); ++i) {
      const Output& output = phase.outputs[i];
      for (size_t number = output.slot; number < output.slot + output.elements; ++number) {
        const Slot& slot = slots_[number];
        const bool is_direct = boxes.empty() || (!is_in_place_ && contains(slot.own(), boxes[i]));
        memories.push_back(is_direct ? number : new_memory(slot.type, boxes[i], output.is_interleaved));
        if (!boxes.empty() && boxes[i] == slot.whole() && !contains(slot.own(), boxes[i]))
          plan_.held_whole.insert(number);
        builder.add_source(number, memories.back(), way[i].value_or(std::vector<Holding>{{group_.rank, slot.whole()}}));
        builder.fetch(number, slot.own(), {number, slot.own()});
      }
    }
    return memories;
  }

  /// A Piece that has no places for its outputs yet.
  Piece supplied(const Phase& phase, const std::vector<Box>& outputs, ExchangeBuilder& builder) {
    Piece piece{outputs, windows_for(phase, names(), slots_, outputs)};
    for (size_t i = 0; i < piece.windows.size(); ++i) {
      const Window& window = piece.windows[i];
      const size_t number = phase.sources[i].slot;
      if (is_at_hand(window, slots_[number])) {
        piece.places.push_back({number, window.parts.empty() ? window.box : window.parts[0].in_source});
        if (!window.parts.empty())
          read_[number] = hull(piece.places.back().box, read_.try_emplace(number, window.box).first->second);
        continue;
      }
      const size_t memory = new_memory(slots_[number].type, window.box, phase.sources[i].interleaved != 0);
      piece.places.push_back({memory, window.box});
      piece.waits = true;
      for (const Window::Part& part : window.parts)
        received_[number] += builder.fetch(number, part.in_source, {memory, part.in_window});
      if (received_[number] > 0 && received_[number] + volume(slots_[number].own()) == volume(slots_[number].whole()))
        plan_.held_whole.insert(number);
    }
    return piece;
  }

  ExchangeBuilder exchange_of_inputs() {
    received_.clear();
    ExchangeBuilder builder(group_);
    for (size_t i = 0; i < origin_.pipeline.inputs.size(); ++i) {
      const Slot& slot = slots_[i];
      builder.add_source(
          i, i,
          slot.array != nullptr ? holdings_of(slot.array->blocks) : std::vector<Holding>{{group_.rank, slot.whole()}});
    }
    return builder;
  }

  void plan_outputs(const Phase& phase, Step& step) {
    const std::vector<Workers> way = cheapest_way(phase);
    const std::vector<Box> boxes = boxes_of_rank(phase, slots_, way, group_.rank);
    ExchangeBuilder inputs = exchange_of_inputs(), outputs(group_);
    collectively(group_, [&] {
      const std::vector<size_t> memories = deliver(phase, way, boxes, outputs);
      if (boxes.empty()) return;
      for (const std::vector<Box>& part : pieces_of(phase, names(), slots_, boxes)) {
        Piece& piece = step.pieces.emplace_back(supplied(phase, part, inputs));
        auto memory = memories.begin();
        for (size_t i = 0; i < part.size(); ++i) {
          for (size_t element = 0; element < phase.outputs[i].elements; ++element)
            piece.places.push_back({*memory++, part[i]});
        }
      }
    });
    step.inputs = std::move(inputs).finish();
    step.outputs = std::move(outputs).finish();
  }

  /// What any rank reads of the parts, with their last dimension.
  Box box_of_parts(const Phases::Reduction& reduction) {
    const Sweep& sweep = origin_.sweeps.all[reduction.sweep];
    Box box = emptied(slots_[reduction.share + 1].whole());
    for (size_t i = 1; i <= reduction.types.size(); ++i) {
      if (read_.contains(reduction.share + i)) box = hull(box, read_.at(reduction.share + i));
    }
    for (const Box& other : box_of_each_rank(group_, box)) box = hull(box, other);
    if (is_empty(box)) return emptied(slots_[reduction.share + 1].whole());
    box.back() = {0, group_.size};
    constexpr double few_points = 1 << 20, most_points_of_rank = 1 << 27;
    const double swept = volume(swept_array(sweep, slots_)->whole());
    if (volume(box) > std::clamp(swept / 2, few_points, most_points_of_rank * group_.size))
      throw TooLargeToCombine{reduction.sweep};
    return box;
  }

  void plan_parts(const Phases::Reduction& reduction, const Phase& phase, Step& step) {
    Box box = box_of_parts(reduction);
    ExchangeBuilder inputs = exchange_of_inputs();
    collectively(group_, [&] {
      for (size_t i = 0; i < reduction.types.size(); ++i)
        add_scratch(reduction.share + 1 + i, reduction.types[i], box, false);
      if (is_empty(box)) return;
      Piece& piece = step.pieces.emplace_back(supplied(phase, {{box.begin(), box.end() - 1}}, inputs));
      box.back() = {group_.rank, 1};
      for (size_t i = 0; i < reduction.types.size(); ++i) piece.places.push_back({reduction.share + 1 + i, box});
    });
    step.inputs = std::move(inputs).finish();
  }

  const Origin& origin_;
  const Group& group_;
  bool is_in_place_;
  Plan plan_;
  Slots slots_;
  std::map<size_t, Box> read_;         // of each slot where it is at hand
  std::map<size_t, double> received_;  // elements of each slot, in this phase
};

}  // namespace

bool Plan::serves(const Slots& slots, const Group& group) const {
  for (const Phases::Reduction& reduction : phases->reductions) {
    if (share_of_domain(origin->sweeps.all[reduction.sweep], phases->names, slots, group) !=
        slots[reduction.share].whole())
      return false;
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const Piece& piece : steps[i].pieces) {
      if (windows_for(phases->all[i], phases->names, slots, piece.outputs) != piece.windows) return false;
    }
  }
  return true;
}

Plan make_plan(const Origin& origin, const PhasesFor& phases_for, const Slots& arguments, const Group& group,
               bool is_in_place) {
  std::vector<size_t> combined;
  for (size_t i = 0; i < origin.sweeps.all.size(); ++i) {
    const Sweep& sweep = origin.sweeps.all[i];
    if (origin.obstacles[i].empty() && swept_array(sweep, arguments) != nullptr &&
        !is_divided_by_vars(sweep, arguments))
      combined.push_back(i);
  }
  for (std::set<size_t> given_up;; std::erase_if(combined, [&](size_t sweep) { return given_up.contains(sweep); })) {
    try {
      std::shared_ptr<const Phases> phases;
      collectively(group, [&] { phases = phases_for(combined); });
      Plan plan = Planner(origin, phases, arguments, group, is_in_place).run();
      plan.given_up = given_up;
      return plan;
    } catch (const TooLargeToCombine& large) {
      given_up.insert(large.sweep);
    } catch (const Error&) {
      // A result that comes back as an Input has lost its known range. Any other error happens again.
      if (combined.empty()) throw;
      given_up.insert(combined.begin(), combined.end());
    }
  }
}

}  // namespace weft::detail::ranks
