#include "nest.hpp"

#include <algorithm>

namespace weft::random {

using Freedom = Definition::Freedom;
using ir::LoopKind;

Step& NestWriter::add(Verb verb, int image, int stage, std::vector<std::string> loops, std::vector<Term> numbers) {
  return case_.steps.emplace_back(Step{verb, image, stage, false, std::move(loops), std::move(numbers)});
}

Tail NestWriter::tail_for(const Nest& nest, const Loop& loop) {
  if (takes_liberty()) return dice_.pick({Tail::round_up, Tail::shift_inwards});
  std::vector<Tail> tails{Tail::automatic, Tail::automatic, Tail::guard, Tail::guard};
  if (nest.stage == 0) tails.push_back(Tail::shift_inwards);
  if (nest.may_round_up && loop.is_whole && !is_rvar(loop.name)) tails.push_back(Tail::round_up);
  return dice_.pick(tails);
}

void NestWriter::split(Nest& nest, size_t position) {
  Loop& outer = nest.loops[position];
  Loop inner = outer;
  const std::string old = outer.name;
  const bool by_param = dice_.percent(7);
  const int factor = dice_.pick({1, 2, 2, 3, 3, 4, 4, 5, 8, 16});
  const Tail tail = tail_for(nest, outer);
  if (dice_.percent(70)) outer.name = fresh_name(is_rvar(old));
  inner.name = fresh_name(is_rvar(old));
  outer.most_trips = by_param ? 0 : (outer.most_trips + factor - 1) / factor;
  inner.most_trips = by_param ? 0 : factor;
  outer.is_whole = inner.is_whole = false;
  add(Verb::split, nest.image, nest.stage, {old, outer.name, inner.name},
      {by_param ? terms_.parameter(1, 5) : numeral(factor)})
      .tail = tail;
  nest.loops.insert(nest.loops.begin() + static_cast<ptrdiff_t>(position), inner);
}

void NestWriter::tile(Nest& nest) {
  const size_t at = dice_.below(nest.loops.size() - 1);
  const Loop x = nest.loops[at];
  const Loop y = nest.loops[at + 1];
  if (is_rvar(x.name) || is_rvar(y.name)) return;
  const int width = dice_.pick({2, 3, 4, 8});
  const int height = dice_.pick({1, 2, 3, 4});
  const auto part = [&](int trips) { return Loop{fresh_name(false), nest.image, nest.stage, LoopKind::serial, trips}; };
  const std::vector<Loop> parts{part(width), part(height), part(0), part(0)};
  const Tail tail = tail_for(nest, x.is_whole ? y : x);
  add(Verb::tile, nest.image, nest.stage, {x.name, y.name, parts[2].name, parts[3].name, parts[0].name, parts[1].name},
      {numeral(width), numeral(height)})
      .tail = tail;
  const auto first = nest.loops.begin() + static_cast<ptrdiff_t>(at);
  nest.loops.insert(nest.loops.erase(first, first + 2), parts.begin(), parts.end());
}

void NestWriter::fuse(Nest& nest) {
  const size_t at = dice_.below(nest.loops.size() - 1);
  const Loop outer = nest.loops[at + 1];
  Loop& inner = nest.loops[at];
  if (is_rvar(inner.name) != is_rvar(outer.name) && !takes_liberty()) return;
  const std::string fused = fresh_name(is_rvar(inner.name) || is_rvar(outer.name));
  add(Verb::fuse, nest.image, nest.stage, {inner.name, outer.name, fused});
  inner = {fused, nest.image, nest.stage, LoopKind::serial, inner.most_trips * outer.most_trips};
  nest.loops.erase(nest.loops.begin() + static_cast<ptrdiff_t>(at) + 1);
}

void NestWriter::reorder(Nest& nest) {
  const std::vector<Loop> before = nest.loops;
  dice_.shuffle(nest.loops);
  if (nest.freedom < Freedom::commutative && !takes_liberty()) {
    auto next = before.begin();
    for (Loop& loop : nest.loops) {
      if (!is_rvar(loop.name)) continue;
      while (!is_rvar(next->name)) ++next;
      loop = *next++;
    }
  }
  for (auto loop = nest.loops.begin(), place = loop; nest.domain_is_inside && loop != nest.loops.end(); ++loop) {
    if (is_rvar(loop->name)) std::rotate(place++, loop, loop + 1);
  }
  Step& step = add(Verb::reorder, nest.image, nest.stage);
  for (const Loop& loop : nest.loops) step.loops.push_back(loop.name);
}

void NestWriter::reshape(Nest& nest) {
  for (int count = dice_.pick({0, 0, 0, 1, 1, 1, 2, 2, 3, 4}); count > 0 && !nest.loops.empty(); --count) {
    switch (nest.loops.size() == 1 ? 0 : dice_.below(7)) {
      case 0:
      case 1:
      case 2: split(nest, dice_.below(nest.loops.size())); break;
      case 3: tile(nest); break;
      case 4: fuse(nest); break;
      default: reorder(nest);
    }
  }
}

bool NestWriter::allow_concurrency(Nest& nest, const Loop& loop) {
  if (!is_rvar(loop.name) || nest.freedom == Freedom::independent || takes_liberty()) return true;
  if (nest.freedom == Freedom::all_but_first_axis) return loop.name.ends_with(".x");
  if (!nest.may_be_atomic) return false;
  add(Verb::atomic, nest.image, nest.stage);
  return true;
}

void NestWriter::mark(Nest& nest, Verb verb) {
  const bool is_parallel = verb == Verb::parallel;
  const size_t usual = is_parallel ? nest.loops.size() - 1 : 0;
  size_t at = dice_.percent(verb == Verb::unroll ? 30 : 65) ? usual : dice_.below(nest.loops.size());
  if (verb == Verb::vectorize && !nest.may_be_atomic) {
    while (at + 1 < nest.loops.size() && is_rvar(nest.loops[at].name) && nest.freedom != Freedom::independent) ++at;
  }
  const Loop loop = nest.loops[at];
  const auto is_vector = [](const Loop& each) { return each.kind == LoopKind::vectorized; };
  const bool in_vector =
      nest.in_vector || std::any_of(nest.loops.begin() + static_cast<ptrdiff_t>(at), nest.loops.end(), is_vector);
  if (loop.kind != LoopKind::serial || (in_vector && verb != Verb::unroll && !takes_liberty())) return;

  const int widest = verb == Verb::unroll || nest.in_block || nest.in_thread ? 8 / nest.copies : 64;
  const bool as_it_is =
      is_parallel ? dice_.percent(75) : loop.most_trips > 0 && loop.most_trips <= widest && dice_.percent(75);
  const int factor = verb == Verb::vectorize ? dice_.pick({2, 3, 4, 4, 5, 8, 8, 16, 16, 32, 64}) : dice_.between(2, 4);
  if ((!as_it_is && factor > widest) || (verb != Verb::unroll && !allow_concurrency(nest, loop))) return;

  const LoopKind kind = is_parallel            ? LoopKind::parallel
                        : verb == Verb::unroll ? LoopKind::unrolled
                                               : LoopKind::vectorized;
  if (verb == Verb::unroll) nest.copies *= as_it_is ? loop.most_trips : factor;
  if (as_it_is) {
    add(verb, nest.image, nest.stage, {loop.name});
    nest.loops[at].kind = kind;
    return;
  }
  const Tail tail = tail_for(nest, loop);
  add(verb, nest.image, nest.stage, {loop.name}, {numeral(factor)}).tail = tail;
  nest.loops[at] = {loop.name, nest.image, nest.stage, is_parallel ? kind : LoopKind::serial};
  // The new inner loop has no name that a later directive could use.
  if (!is_parallel)
    nest.loops.insert(nest.loops.begin() + static_cast<ptrdiff_t>(at), {"", nest.image, nest.stage, kind});
}

void NestWriter::mark(Nest& nest) {
  if (nest.loops.empty()) return;
  if (dice_.percent(45)) mark(nest, Verb::vectorize);
  if (dice_.percent(20)) mark(nest, Verb::unroll);
  if (dice_.percent(20)) mark(nest, Verb::parallel);
  if (dice_.percent(3)) mark(nest, Verb::parallel);
  const std::string loop = dice_.pick(nest.loops).name;
  if (dice_.percent(6) && !loop.empty()) add(Verb::never_partition, nest.image, nest.stage, {loop});
}

std::vector<Loop> NestWriter::take_concurrent(Nest& nest, int most) {
  std::vector<Loop> taken;
  std::erase_if(nest.loops, [&](const Loop& loop) {
    if (std::ssize(taken) == most || dice_.percent(is_rvar(loop.name) ? 50 : 8)) return false;
    const bool stays_inside = nest.domain_is_inside || nest.freedom == Freedom::all_but_first_axis;
    if ((stays_inside && is_rvar(loop.name)) || !allow_concurrency(nest, loop)) return false;
    taken.push_back(loop);
    return true;
  });
  return taken;
}

Loop NestWriter::split_off(const Nest& nest, Loop& loop, int factor) {
  const Loop inner{fresh_name(is_rvar(loop.name)), nest.image, nest.stage, LoopKind::serial, factor};
  const Tail tail = tail_for(nest, loop);
  add(Verb::split, nest.image, nest.stage, {loop.name, loop.name, inner.name}, {numeral(factor)}).tail = tail;
  loop.most_trips = (loop.most_trips + factor - 1) / factor;
  loop.is_whole = false;
  return inner;
}

void NestWriter::add_gpu_loops(Nest& nest) {
  std::vector<Loop> inside, threads, blocks, outside;
  const bool has_blocks = !nest.in_block && dice_.percent(94);
  const bool has_threads = !has_blocks || dice_.percent(92);
  for (Loop& loop : take_concurrent(nest, dice_.pick({1, 2, 2, 2, 3}))) {
    if (dice_.percent(25)) inside.push_back(split_off(nest, loop, dice_.pick({2, 2, 3, 4})));
    if (has_threads && (has_blocks ? threads.empty() || dice_.percent(80) : dice_.percent(30))) {
      threads.push_back(split_off(nest, loop, dice_.pick({1, 2, 3, 4, 4, 5, 8})));
      (has_blocks ? blocks : outside).push_back(loop);
    } else {
      (has_blocks ? blocks : threads).push_back(loop);
    }
  }
  // What is left keeps its order, around the threads or inside them. Long loops inside would leave no size constant.
  std::vector<Loop> between;
  const bool is_staged = !nest.domain_is_inside && dice_.percent(25);
  for (const Loop& loop : nest.loops) {
    const bool is_short = is_rvar(loop.name) ? !is_staged : loop.most_trips > 0 && dice_.percent(70);
    (is_short ? inside : is_rvar(loop.name) ? between : outside).push_back(loop);
  }
  for (Loop& loop : threads) loop.kind = LoopKind::gpu_thread;
  for (Loop& loop : blocks) loop.kind = LoopKind::gpu_block;
  nest.loops.clear();
  for (const auto* part : {&inside, &threads, &between, &blocks, &outside}) {
    nest.loops.insert(nest.loops.end(), part->begin(), part->end());
  }
  Step& order = add(Verb::reorder, nest.image, nest.stage);
  for (const Loop& loop : nest.loops) order.loops.push_back(loop.name);
  for (const Loop& loop : threads) add(Verb::gpu_threads, nest.image, nest.stage, {loop.name});
  for (const Loop& loop : blocks) add(Verb::gpu_blocks, nest.image, nest.stage, {loop.name});
  if (!nest.in_block && !outside.empty() && dice_.percent(25)) {
    add(Verb::parallel, nest.image, nest.stage, {nest.loops.back().name});
    nest.loops.back().kind = LoopKind::parallel;
  }
  nest.in_block |= !threads.empty() || !blocks.empty();
}

bool NestWriter::map_to_gpu(Nest& nest) {
  if (!nest.loops.empty() && !nest.in_thread && !nest.in_vector && dice_.percent(80)) add_gpu_loops(nest);
  if (!nest.in_block && !nest.in_thread) return false;
  const auto is_gpu = [](const Loop& loop) { return loop.kind != LoopKind::serial; };
  const auto first = std::ranges::find_if(nest.loops, is_gpu);
  const std::vector<Loop> around(first, nest.loops.end());
  nest.loops.erase(first, nest.loops.end());
  if (!nest.loops.empty() && dice_.percent(45)) mark(nest, Verb::vectorize);
  if (!nest.loops.empty() && dice_.percent(25)) mark(nest, Verb::unroll);
  nest.loops.insert(nest.loops.end(), around.begin(), around.end());
  return true;
}

void NestWriter::specialize(Nest& nest, const Term& condition) {
  if (nest.loops.empty()) return;
  add(Verb::specialize, nest.image, nest.stage, {}, {condition});
  const size_t first = case_.steps.size();
  // Marks keep every loop's name. The nest takes them on, so that placements in it suit both branches.
  const bool has_vector = std::ranges::count(nest.loops, LoopKind::vectorized, &Loop::kind) > 0;
  const bool has_parallel = std::ranges::count(nest.loops, LoopKind::parallel, &Loop::kind) > 0;
  mark(nest, has_vector || has_parallel ? dice_.pick({Verb::unroll, Verb::parallel}) : Verb::vectorize);
  for (size_t i = first; i < case_.steps.size(); ++i) case_.steps[i].in_branch = true;
}

}  // namespace weft::random
