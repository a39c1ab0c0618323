// What `mpi::explain` says.
#include "ranks/report.hpp"

#include "loop/support/plain_text.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

using ir::loop::plain_text;

struct Figures {
  int64_t sent = 0, messages = 0, received = 0, parts = 0, scratch = 0;
};

Figures figures_of(const Plan& plan, const Slots& slots, int ranks) {
  std::vector<Type> types(plan.memories);
  std::ranges::transform(slots, types.begin(), &Slot::type);
  Figures figures{.scratch = static_cast<int64_t>(plan.scratch_bytes)};
  for (const Scratch& scratch : plan.scratch) {
    types[scratch.memory] = scratch.type;
    if (scratch.memory < slots.size()) figures.parts += static_cast<int64_t>(scratch.bytes()) / ranks;
  }
  const auto bytes_at = [&](const Place& place) {
    return static_cast<int64_t>(volume(place.box)) * size_of(types[place.memory]);
  };
  for (const Step& step : plan.steps) {
    for (const Exchange* exchange : {&step.inputs, &step.outputs}) {
      for (const Exchange::Transfer& send : exchange->sends) figures.sent += bytes_at(send.place);
      for (const Exchange::Transfer& receive : exchange->receives) figures.received += bytes_at(receive.place);
      figures.messages += std::ssize(exchange->sends);
    }
  }
  return figures;
}

std::string title_of(const Sweep& sweep) {
  return "the update of " + plain_text(sweep.func->name) + " at " + plain_text(sweep.update().where.text());
}

std::string why_whole(size_t slot, const Plan& plan, const Origin& origin, const Slots& slots) {
  if (origin.parameters[slot].role == Role::output)
    return "it cannot be computed in parts, since its updates, its bounds or the outputs that read it span each "
           "dimension";
  const auto is_of_slot = [&](const InputDimension& each) { return each.first == slot; };
  for (size_t i = 0; i < origin.sweeps.all.size(); ++i) {
    const Sweep& sweep = origin.sweeps.all[i];
    const bool runs_over_it =
        std::ranges::any_of(sweep.of_axes, [&](const auto& each) { return std::ranges::any_of(each, is_of_slot); });
    if (!runs_over_it || std::ranges::count(plan.phases->reductions, i, &Phases::Reduction::sweep) != 0) continue;
    const std::string start = title_of(sweep) + " runs over it";
    if (is_divided_by_vars(sweep, slots)) return start + ", for each of the points that a rank computes";
    if (plan.given_up.contains(i))
      return start + ", and its result is too large to combine, or is an index with no bounds";
    if (!origin.obstacles[i].empty()) return start + ", and is not combined across ranks, since " + origin.obstacles[i];
  }
  if (const auto found = origin.sweeps.read_by_data.find(slot); found != origin.sweeps.read_by_data.end())
    return plain_text(found->second->name) +
           " has an index that comes from data. A clamp near the point would bound it";
  return "that is the box around all that a rank reads of it";
}

std::string as_page(const std::string& text) {
  std::string page = "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>Weft</title>\n<pre>";
  for (const char c : text) page += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string{c};
  return page + "</pre>\n";
}

}  // namespace

Explanation report_on(const Plan& plan, const Slots& slots, const Group& group) {
  const Origin& origin = *plan.origin;
  const Figures own = figures_of(plan, slots, group.size);
  std::string text = plain_text(origin.pipeline.name) + printed(", on %d ranks. Bytes, for one call:\n", group.size) +
                     "  rank         sends  in messages      receives       scratch\n";
  for (int rank = 0; const Figures& each : from_each_rank<Figures>(group, {&own, 1})) {
    text += printed("%6d %13" PRId64 " %12" PRId64 " %13" PRId64 " %13" PRId64 "\n", rank++, each.sent, each.messages,
                    each.received, each.scratch);
  }
  for (const Phases::Reduction& reduction : plan.phases->reductions)
    text += "The ranks combine " + title_of(origin.sweeps.all[reduction.sweep]) + ".\n";
  if (own.parts > 0)
    text += printed("For that, each rank also sends %" PRId64 " bytes to all the others.\n", own.parts);

  std::vector<int64_t> is_whole(origin.parameters.size());
  for (const size_t slot : plan.held_whole) is_whole[slot] = 1;
  group.maximum(is_whole);
  for (size_t slot = 0; slot < is_whole.size(); ++slot) {
    if (is_whole[slot] != 0)
      text += "A rank holds the whole of " + plain_text(slots[slot].name) + ": " +
              why_whole(slot, plan, origin, slots) + ".\n";
  }
  for (const Phase& phase : plan.phases->all) {
    if (!phase.refusal.empty())
      text += "One phase does without your schedule, which does not suit a block: " + plain_text(phase.refusal) + "\n";
  }
  text = broadcast(group, 0, text);
  return {text, as_page(text)};
}

}  // namespace weft::detail::ranks
