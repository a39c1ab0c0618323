// The invariant: after a production, all of the box that it was asked for is valid. So the next iteration can skip what
// lies in that box, which is its own box with the loop variables stepped back. Whether that iteration ran, and whether
// the window has moved forwards, are tested at run time, so no proof of monotonicity is needed and any rate works.
//
// Take out(x, y) = f(x, y - 1) + f(x, y + 1), with f stored at the root and computed in the loop over y from `first`.
//
//   the rows needed now                          [y - 1, y + 1]
//   the same, with y stepped back                [y - 2, y]
//   whether that iteration ran                   first <= y - 1
//   so the first row that is new                 y + 1 if y > first else y - 1
//
// Three rows are in use at once, so the dimension folds to a ring of four. If y is split into yo and yi, the window
// slides over that run of two loops: where yi is at its start, the iteration before is the last of yo - 1.
#include "loop/nest/window.hpp"

#include "loop/nest/unfuse.hpp"
#include "loop/plan/notes.hpp"

#include <bit>

namespace weft::ir::loop {
namespace {

constexpr int64_t max_automatic_fold = 4096;
constexpr int wanted_run_ahead = 3;
constexpr size_t max_intricacy = 600;
constexpr int max_unfused_loops = 8;

/// One bit for each loop between the storage and the production, the outermost lowest.
using LoopSet = uint64_t;
using Slide = WindowNote::Slide;
using Fold = WindowNote::Fold;

LoopSet only(size_t loop) { return LoopSet{1} << loop; }
bool has(LoopSet loops, size_t loop) { return (loops & only(loop)) != 0; }
/// That loop, and all that are outside it.
LoopSet outwards_from(size_t loop) { return (only(loop) << 1) - 1; }
/// The first loop that is inside all of them.
size_t inside_all(LoopSet loops) { return static_cast<size_t>(std::bit_width(loops)); }
size_t innermost_of(LoopSet loops) { return inside_all(loops) - 1; }
size_t outermost_of(LoopSet loops) { return static_cast<size_t>(std::countr_zero(loops)); }

Interval mirrored(const Interval& interval) { return {index(0) - interval.hi, index(0) - interval.lo}; }

class SlidingWindow {
 public:
  SlidingWindow(Writer& writer, const Function& function, const WindowRequest& request, size_t depth)
      : writer_(writer),
        plan_(writer.plan()),
        function_(function),
        request_(request),
        depth_(depth),
        when_(expand(request.needed.when)) {
    for (Enclosure enclosure : std::span(writer.enclosures()).subspan(depth)) {
      for (Expr* part : {&enclosure.condition, &enclosure.begin, &enclosure.end})
        *part = *part ? expand(*part) : Expr();
      between_.push_back(std::move(enclosure));
    }
    dimensions_.resize(function.rank());
    std::vector<Expr*> ends;
    for (size_t d = 0; d < function.rank(); ++d) {
      Dimension& dimension = dimensions_[d];
      dimension.interval = map_ends(request.touched.intervals[d], [&](const Expr& end) { return expand(end); });
      dimension.needed = map_ends(request.needed.intervals[d], [&](const Expr& end) { return expand(end); });
      dimension.extent = Linear(plan_.simplify(request.touched.intervals[d].extent()));
      ends.insert(ends.end(),
                  {&dimension.interval.lo, &dimension.interval.hi, &dimension.needed.lo, &dimension.needed.hi});
    }
    if (std::ranges::count_if(between_, &Enclosure::is_loop) <= max_unfused_loops) unfuser_.run(between_, ends, when_);
    for (size_t i = 0; i < between_.size(); ++i) {
      if (between_[i].is_loop()) loops_.push_back(i);
    }
    for (Dimension& each : dimensions_)
      each.loops = loops_in({each.interval.lo, each.interval.hi, each.needed.lo, each.needed.hi});
  }

  /// Each loop adds a copy of the bounds, stepped back, so windows nested in windows would grow exponentially.
  bool is_too_intricate() const {
    size_t nodes = 0;
    for_each_node(parts(), [&](const Expr&) { ++nodes; });
    return nodes * loops_.size() > max_intricacy;
  }

  Box slide() {
    Box box = request_.needed;
    if (depends_on_data()) return box;
    for (size_t d = 0; d < dimensions_.size(); ++d) dimensions_[d].slide = choose_run(d);
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      if (dimensions_[d].run == 0) continue;
      Interval& interval = box.intervals[d];
      const std::string label = function_.name + "_new_" + name_of(function_.labels[d]);
      if (dimensions_[d].is_backward) {
        interval.hi = name(index(0) - first_new(d, dimensions_[d].forward().lo), label);
      } else {
        interval.lo = name(first_new(d, dimensions_[d].interval.lo), label);
      }
      box.when = both(box.when, le(interval.lo, interval.hi));
    }
    return made_once(std::move(box));
  }

  /// The rows of a scan carry on from the last that was made, however far back that is, and else from `start`.
  std::optional<Box> slide_scan(size_t d, const Expr& start) {
    is_scan_ = true;
    if (dimensions_[d].loops == 0 || depends_on_data()) return std::nullopt;
    for (Dimension& dimension : dimensions_) dimension.slide = dimension.loops == 0 ? Slide::still : Slide::updated;
    dimensions_[d].slide = choose_run(d);
    if (dimensions_[d].run == 0) return std::nullopt;
    Box box = request_.needed;
    Interval& rows = box.intervals[d];
    rows.lo = name(first_new(d, start), function_.name + "_new_" + name_of(function_.labels[d]));
    box.when = both(box.when, le(rows.lo, rows.hi));
    return made_once(std::move(box));
  }

  std::vector<int64_t> folds() {
    std::vector<int64_t> folds(dimensions_.size());
    const auto innermost = static_cast<size_t>(function_.storage_order.empty() ? 0 : function_.storage_order[0]);
    for (size_t d = 0; d < folds.size(); ++d) {
      if (function_.dimensions[d].fold != 0) folds[d] = explicit_fold(d);
    }
    const bool is_folded_by_hand = std::ranges::any_of(folds, [](int64_t fold) { return fold != 0; });
    if (is_folded_by_hand || function_.is_viewed) return folds;
    for (size_t d = 0; d < folds.size(); ++d) {
      if (d != innermost) folds[d] = automatic_fold(d);
    }
    // A ring in the innermost dimension splits vector accesses, so it is the last resort.
    const bool is_folded = std::ranges::any_of(folds, [](int64_t fold) { return fold != 0; });
    if (!is_folded && !folds.empty()) folds[innermost] = automatic_fold(innermost);
    return folds;
  }

  int run_ahead(const std::vector<int64_t>& folds) {
    int best = 0;
    // It is a promise about the iterations of a real loop, each of which writes only what it needs.
    if (unfuser_.has_unfused() || is_scan_) return 0;
    for (size_t d = 0; d < folds.size() && overlaps_tasks(); ++d) best = std::max(best, run_ahead(d, folds[d]));
    // A parsed dump checks each ring by itself.
    for (size_t d = 0; d < folds.size() && best > 0; ++d) {
      if (folds[d] != 0 && has(dimensions_[d].loops, loops_.size() - 1)) best = std::min(best, run_ahead(d, folds[d]));
    }
    return best;
  }

  WindowNote note(const std::vector<int64_t>& folds) const {
    WindowNote note{.function = &function_, .depends_on_data = depends_on_data()};
    const auto name = [&](size_t l) { return loop(l).variable->variable->name; };
    for (size_t d = 0; d < folds.size(); ++d) {
      const Dimension& dimension = dimensions_[d];
      const Fold fold = folds[d] != 0 ? Fold::folds : function_.is_viewed ? Fold::viewed : dimension.fold;
      note.dimensions.push_back(
          {dimension.slide, fold, dimension.loops != 0 ? name(innermost_of(dimension.loops)) : ""});
    }
    for (size_t l = inside_all(moving_loops()); l < loops_.size(); ++l) note.skipped_loops.push_back(name(l));
    return note;
  }

 private:
  struct Dimension {
    Interval interval, needed;
    Linear extent;
    LoopSet loops = 0;  // that it depends on
    LoopSet run = 0;    // the adjacent loops that it slides over
    bool is_backward = false;
    Slide slide = Slide::still;
    Fold fold = Fold::passed_over;

    /// As seen in the direction of travel.
    Interval forward() const { return is_backward ? mirrored(interval) : interval; }
  };

  const Enclosure& loop(size_t l) const { return between_[loops_[l]]; }
  Expr expand(const Expr& e) const { return writer_.expanded(e, depth_); }

  Expr name(const Expr& value, const std::string& label) { return writer_.name(unfuser_.restored(value), label); }

  /// An inner loop that does not move the box at all needs it made only once.
  Box made_once(Box box) {
    for (size_t l = inside_all(moving_loops()); l < loops_.size(); ++l)
      box.when = both(box.when, negate(unfuser_.restored(ran_at(stepped_back(l, 1), l))));
    box.when = plan_.simplify(box.when);
    return box;
  }

  LoopSet loops_in(const std::vector<Expr>& expressions) const {
    LoopSet found = 0;
    for_each_node(expressions, [&](const Expr& e) {
      for (size_t l = 0; l < loops_.size() && e->op == Op::variable; ++l) found |= e == loop(l).variable ? only(l) : 0;
    });
    return found;
  }

  LoopSet moving_loops() const {
    LoopSet all = 0;
    for (const Dimension& dimension : dimensions_) all |= dimension.loops;
    return all;
  }

  std::vector<Expr> parts() const {
    std::vector<Expr> parts{when_};
    for (const Enclosure& e : between_) parts.insert(parts.end(), {e.condition, e.begin, e.end});
    for (const Dimension& d : dimensions_) parts.insert(parts.end(), {d.interval.lo, d.interval.hi});
    std::erase(parts, Expr());
    return parts;
  }

  /// What an earlier iteration read from memory cannot be worked out again. Only a condition may read an Input.
  bool depends_on_data() const {
    const auto has_data = [](const Expr& lo, const Expr& hi) { return lo && !(is_pure(lo) && is_pure(hi)); };
    return std::ranges::any_of(parts(), [](const Expr& e) { return e->reads_mutable || e->has_effects; }) ||
           std::ranges::any_of(between_, [&](const Enclosure& e) { return has_data(e.begin, e.end); }) ||
           std::ranges::any_of(dimensions_, [&](const Dimension& d) { return has_data(d.interval.lo, d.interval.hi); });
  }

  /// An iteration that did not run may lie outside an Input, and then what is read does not matter.
  Expr with_reads_kept_inside(const Expr& condition) const {
    return Rewriter([&](const Expr& e) {
      if (e->op != Op::load) return e;
      std::vector<Expr> indices = e->operands;
      for (size_t d = 0; d < indices.size(); ++d)
        indices[d] = clamped(indices[d], plan_.owner(e->storage).given_bounds(d));
      return with_operands(e, std::move(indices));
    })(condition);
  }

  bool overlaps_tasks() const {
    const auto is_async = [](const Function* f) {
      return std::ranges::any_of(f->fused_with, [](const Function* member) { return member->async != nullptr; });
    };
    return is_async(&function_) ||
           std::ranges::any_of(function_.readers, [&](const PlannedStage* reader) { return is_async(reader->owner); });
  }

  ExprMap<Expr> stepped_back(size_t l, int64_t steps) const { return {{loop(l).variable, loop(l).variable - steps}}; }

  /// The last iteration before this one in which loop `l` had its previous value, for a run that ends at `last`.
  ExprMap<Expr> carried_back(size_t l, size_t last) const {
    ExprMap<Expr> earlier = stepped_back(l, 1);
    for (size_t inner = l + 1; inner <= last; ++inner)
      earlier[loop(inner).variable] = substitute(loop(inner).end, earlier) - 1;
    return earlier;
  }

  /// Whether the production was reached in an earlier iteration, which differs from this one from loop `l` inwards.
  Expr ran_at(const ExprMap<Expr>& earlier, size_t l) const {
    Expr ran = boolean(true);
    for (const Enclosure& e : std::span(between_).subspan(loops_[l])) {
      ran = both(ran, e.is_loop() ? both(le(e.begin, e.variable), lt(e.variable, e.end)) : e.condition);
    }
    ran = substitute(both(ran, when_), earlier);
    return ran->reads_memory ? with_reads_kept_inside(ran) : ran;
  }

  /// The interval far from any edge, where each clamp passes the side that moves with the loop.
  static Interval unclamped(const Interval& interval, const Expr& variable) {
    Rewriter pass([&](const Expr& e) {
      if (!is_extreme(e->op)) return e;
      const bool left_moves = contains(e[0], variable);
      return left_moves == contains(e[1], variable) ? e : e[left_moves ? 0 : 1];
    });
    return {pass(interval.lo), pass(interval.hi)};
  }

  bool is_past_earlier(const Interval& interval, const ExprMap<Expr>& earlier) {
    return plan_.simplify.proves(lt(substitute(interval.hi, earlier), interval.lo));
  }

  /// Sliding makes extents vary, so it is left out where windows meet only at an edge, unless tasks need them apart.
  bool sliding_pays(Dimension& dimension) {
    const size_t l = innermost_of(dimension.loops);
    const ExprMap<Expr> earlier = stepped_back(l, 1);
    const Expr steady_hi = unclamped(dimension.interval, loop(l).variable).hi;
    const Expr steady_lo = unclamped(dimension.interval, loop(l).variable).lo;
    const auto never_rises = [&](const Expr& e) { return plan_.simplify.proves(le(e, substitute(e, earlier))); };
    const auto never_falls = [&](const Expr& e) { return plan_.simplify.proves(le(substitute(e, earlier), e)); };
    dimension.is_backward = never_rises(steady_lo) && !never_falls(steady_lo) && never_rises(steady_hi);
    if (is_scan_) return !std::exchange(dimension.is_backward, false);
    if (is_past_earlier(dimension.forward(), earlier)) return false;
    return overlaps_tasks() || !is_past_earlier(unclamped(dimension.forward(), loop(l).variable), earlier);
  }

  Slide choose_run(size_t d) {
    Dimension& dimension = dimensions_[d];
    if (dimension.loops == 0) return Slide::still;
    if (!function_.is_pure_in(d) && !is_scan_) return Slide::updated;
    LoopSet barred = 0;
    for (size_t other = 0; other < dimensions_.size(); ++other) {
      const LoopSet moves = dimensions_[other].loops;
      if (other == d || moves == 0) continue;
      // A ring that turns in an inner loop, like an update that scatters there, overwrites what this run would reuse.
      const bool overwrites = function_.dimensions[other].fold != 0 || !function_.is_pure_in(other) || is_scan_;
      barred |= overwrites ? outwards_from(innermost_of(moves)) : moves;
    }
    LoopSet wanted = dimension.loops;
    for (size_t l = innermost_of(dimension.loops) + 1; l-- > 0;) {
      const bool runs_once = plan_.facts.proves_le(loop(l).end, loop(l).begin + 1);
      if (has(barred, l) || (!has(wanted, l) && !runs_once)) break;
      dimension.run |= only(l);
      wanted |= loops_in({loop(l).begin, loop(l).end});
    }
    if (dimension.run == 0) return Slide::entangled;
    if (sliding_pays(dimension)) return Slide::slides;
    dimension.run = 0;
    return Slide::disjoint;
  }

  /// Whether the window carries on from an earlier iteration's.
  Expr continues(const Interval& now, const ExprMap<Expr>& earlier, size_t l) const {
    return both(ran_at(earlier, l), le(substitute(now.lo, earlier), now.lo));
  }

  /// It is `start` where the window does not carry on, and never before that.
  Expr first_new(size_t d, const Expr& start) const {
    const Interval now = dimensions_[d].forward();
    const size_t last = innermost_of(dimensions_[d].run);
    Expr first = start;
    for (size_t l = outermost_of(dimensions_[d].run); l <= last; ++l) {
      const ExprMap<Expr> earlier = carried_back(l, last);
      Expr applies = continues(now, earlier, l);
      for (size_t inner = l + 1; inner <= last; ++inner)
        applies = both(applies, le(loop(inner).variable, loop(inner).begin));
      first = select(applies, max(start, substitute(now.hi, earlier) + 1), first);
    }
    return first;
  }

  /// A ring may not turn inside a loop across which another dimension reuses values.
  bool may_fold(size_t d) const {
    if (dimensions_[d].loops == 0) return true;
    return std::ranges::none_of(dimensions_, [&](const Dimension& other) {
      return &other != &dimensions_[d] && other.run != 0 &&
             outermost_of(other.run) <= innermost_of(dimensions_[d].loops);
    });
  }

  /// A sliding reader needs all of its own window in its first iteration. If the ring is large enough for the later
  /// ones, it grows to hold that.
  std::optional<int64_t> room_for_warm_up(size_t d) {
    const int64_t fold = function_.dimensions[d].fold;
    const auto most = plan_.facts.upper_bound(dimensions_[d].extent);
    if (!request_.needed_afresh || !most || *most <= fold) return std::nullopt;
    const Linear later(plan_.simplify(request_.needed_afresh->intervals[d].extent()));
    const bool readers_slide = later != Linear(plan_.simplify(request_.needed.intervals[d].extent()));
    const auto least = plan_.facts.lower_bound(later);
    if (!readers_slide || !least || *least > fold) return std::nullopt;
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*most)));
  }

  int64_t explicit_fold(size_t d) {
    const StorageDimension& scheduled = function_.dimensions[d];
    const std::string name = name_of(function_.labels[d]);
    if (const auto room = room_for_warm_up(d)) return *room;
    const std::string complaint = function_.name + " is folded to " + std::to_string(scheduled.fold) + " in " + name +
                                  ", but one iteration needs ";
    if (const auto least = plan_.facts.lower_bound(dimensions_[d].extent); least > scheduled.fold) {
      refuse(*scheduled.folded_by, complaint + std::to_string(*least) + " at once");
    }
    const Expr extent = dimensions_[d].extent.to_expr();
    writer_.check(either(negate(unfuser_.restored(when_)), le(extent, index(scheduled.fold))), Errc::bad_schedule,
                  place_of(scheduled.folded_by->where) + "fold_storage: " + escape_braces(complaint) + "{} at once",
                  {extent});
    return scheduled.fold;
  }

  int64_t automatic_fold(size_t d) {
    const auto none_because = [&](Fold reason) {
      dimensions_[d].fold = reason;
      return 0;
    };
    if (dimensions_[d].loops == 0) return none_because(Fold::still);
    if (!may_fold(d)) return none_because(Fold::reused);
    if (function_.dimensions[d].alignment) return none_because(Fold::aligned);
    const auto most = plan_.facts.upper_bound(dimensions_[d].extent);
    if (!most || *most > max_automatic_fold) return none_because(Fold::unbounded);
    const auto fold = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(*most, 1))));
    if (!overlaps_tasks() || function_.memory == Memory::registers) return fold;
    const int64_t asked = function_.windows_in_ring;
    const int64_t wanted = asked > 0 ? std::min<int64_t>(asked - 1, max_run_ahead) : wanted_run_ahead;
    for (const int64_t slack : {1, 2, 4, 8}) {
      if (run_ahead(d, fold * slack) >= wanted) return fold * slack;
    }
    return fold;
  }

  /// For how many earlier iterations of the innermost loop this one's writes are clear of what they read: beyond their
  /// windows, but not so far as to come round the ring.
  int run_ahead(size_t d, int64_t fold) {
    const Dimension& dimension = dimensions_[d];
    if (dimension.loops == 0 || innermost_of(dimension.loops) + 1 != loops_.size() || depends_on_data()) return 0;
    const size_t l = loops_.size() - 1;
    const Interval now = dimension.forward();
    for (int steps = 1; steps <= max_run_ahead; ++steps) {
      const Facts::Scope scope(plan_.facts);
      plan_.facts.assume(le(loop(l).begin, loop(l).variable - steps));
      const ExprMap<Expr> earlier = stepped_back(l, steps);
      const bool slides = dimension.run != 0 && plan_.simplify.proves(continues(now, stepped_back(l, 1), l));
      const Expr first_written = slides ? substitute(now.hi, stepped_back(l, 1)) + 1 : now.lo;
      const bool is_beyond = plan_.simplify.proves(lt(substitute(now.hi, earlier), first_written));
      const bool is_within_ring =
          fold == 0 || plan_.simplify.proves(lt(now.hi - substitute(now.lo, earlier), index(fold)));
      if (!is_beyond || !is_within_ring) return steps - 1;
    }
    return max_run_ahead;
  }

  Writer& writer_;
  Plan& plan_;
  const Function& function_;
  const WindowRequest& request_;
  size_t depth_;
  Expr when_;
  std::vector<Enclosure> between_;  // with their names expanded
  std::vector<size_t> loops_;       // which of those are loops
  std::vector<Dimension> dimensions_;
  Unfuser unfuser_;
  bool is_scan_ = false;
};

/// `slide` gives the part to compute, or nothing to leave the window alone.
std::optional<Box> place_window(Writer& writer, const Function& function, const WindowRequest& request,
                                Residence& residence, const std::function<std::optional<Box>(SlidingWindow&)>& slide) {
  check_not_shared(writer, function, residence.store_depth, function.store.directive);
  const auto loops_inside = [&](size_t depth) {
    return static_cast<size_t>(
        std::ranges::count_if(std::span(writer.enclosures()).subspan(depth), &Enclosure::is_loop));
  };
  // Reuse across the outer loops is given up first.
  size_t depth = residence.store_depth;
  while (loops_inside(depth) > request.private_loops ||
         SlidingWindow(writer, function, request, depth).is_too_intricate())
    ++depth;
  SlidingWindow window(writer, function, request, depth);
  std::optional<Box> fresh = slide(window);
  if (!fresh) return fresh;
  const std::vector<int64_t> folds = window.folds();
  if (Listener<WindowNote>::is_present()) {
    WindowNote note = window.note(folds);
    note.is_cut_short = loops_inside(depth) < loops_inside(residence.store_depth);
    tell(note);
  }
  const bool turns_ring = function.ring_slots > 0 && function.store.sites == function.compute.sites;
  residence.allow(
      folds, turns_ring ? std::min(static_cast<int>(function.ring_slots) - 1, max_run_ahead) : window.run_ahead(folds));
  return fresh;
}

}  // namespace

Box slide_window(Writer& writer, const Function& function, const WindowRequest& request, Residence& residence) {
  return *place_window(writer, function, request, residence, &SlidingWindow::slide);
}

std::optional<Box> slide_scan(Writer& writer, const Function& function, WindowRequest request, Residence& residence) {
  const std::optional<Scan>& scan = function.stages.back().scan;
  if (!scan || function.fused_with.size() > 1) return std::nullopt;
  const Interval& needed = request.needed.intervals[scan->dimension];
  const Expr start = scan->reach == 0 ? needed.lo : request.touched.intervals[scan->dimension].lo;
  // The rows in use at once: those that are needed, and those that the last of them is made from.
  request.touched.intervals[scan->dimension] = {writer.plan().simplify(min(needed.lo, needed.hi - scan->reach)),
                                                needed.hi};
  request.needed_afresh.reset();
  return place_window(writer, function, request, residence,
                      [&](SlidingWindow& window) { return window.slide_scan(scan->dimension, start); });
}

}  // namespace weft::ir::loop
