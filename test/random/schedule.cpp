// Funcs are scheduled from the outputs back, so that the loops around every reader are known when a Func is placed.
#include "schedule.hpp"

#include "nest.hpp"
#include "regions.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace weft::random {
namespace {

using Freedom = Definition::Freedom;
using Kind = Image::Kind;
using ir::LoopKind;

/// Loops, outermost first.
using Path = std::vector<Loop>;

/// A stage's reads of one image.
struct Use {
  int reader = 0;
  Path path;               // around the reads
  double evaluations = 1;  // of the stage, roughly
  double footprint = 1;    // the volume of the box that one evaluation reads
  int reads = 1;
  int copies = 1;  // of the stage's code, from unrolling and inlining
};

/// Where a Func is computed.
struct Site {
  bool is_inline = false;
  Path path;
  double evaluations = 1;
  int copies = 1;
};

/// A Func whose pure stage another may be computed with.
struct Host {
  int image = 0;
  Site site;
  Nest nest;
  std::vector<Step> steps;
};

constexpr double most_evaluations = 60'000;
constexpr int most_copies = 24;

bool same_loop(const Loop& a, const Loop& b) { return a.image == b.image && a.stage == b.stage && a.name == b.name; }
bool has_kind(const Path& path, LoopKind kind) { return std::ranges::count(path, kind, &Loop::kind) > 0; }
bool is_on_gpu(const Path& path) { return has_kind(path, LoopKind::gpu_block) || has_kind(path, LoopKind::gpu_thread); }
bool starts_with(const Path& path, const Path& start) {
  return std::ranges::mismatch(start, path, same_loop).in1 == start.end();
}

Path common_path(const std::vector<Use>& uses) {
  Path path = uses.empty() ? Path{} : uses[0].path;
  for (const Use& use : uses) path.erase(std::ranges::mismatch(path, use.path, same_loop).in1, path.end());
  return path;
}

int unrolled_copies(const Path& path) {
  int copies = 1;
  for (const Loop& loop : path) copies *= loop.kind == LoopKind::unrolled ? std::max(loop.most_trips, 3) : 1;
  return copies;
}

class Scheduler {
 public:
  Scheduler(Case& c, Dice& dice, const Flavor& flavor)
      : case_(c),
        dice_(dice),
        flavor_(flavor),
        terms_(c, dice, flavor),
        writer_(c, dice, terms_, dice.percent(8)),
        regions_(regions_of(c)) {}

  void run() {
    const Usage usage(case_);
    for (int i = static_cast<int>(usage.images.size()) - 1; i >= 0; --i) {
      if (!usage.images[i] || image(i).kind == Kind::table) continue;
      const bool is_shared =
          std::ranges::any_of(uses_[i], [&](const Use& use) { return use.reader != uses_[i][0].reader; });
      if (!image(i).is_output && volume(regions_[i]) < most_evaluations && dice_.percent(is_shared ? 30 : 7)) wrap(i);
      if (image(i).kind != Kind::input) schedule(i, i);
      if (image(i).kind == Kind::input && dice_.percent(8)) prefetch(i, 0);
    }
  }

 private:
  Image& image(int i) { return case_.images[i]; }

  int add_placeholder(int like, Box region) {
    case_.images.push_back({Kind::placeholder, image(like).types, static_cast<int>(region.size())});
    regions_.push_back(std::move(region));
    return static_cast<int>(case_.images.size()) - 1;
  }

  int leader_of(int func) const { return leaders_.contains(func) ? leaders_.at(func) : func; }

  /// Funcs that share loops count as one.
  bool depends_on(int reader, int producer) const {
    if (leader_of(reader) == leader_of(producer)) return true;
    for (const auto& [member, uses] : uses_) {
      if (leader_of(member) != leader_of(producer)) continue;
      const auto leads_there = [&](const Use& use) { return depends_on(reader, use.reader); };
      if (std::ranges::any_of(uses, leads_there)) return true;
    }
    return false;
  }

  // Placement.

  /// A depth in `path` from `least` to `most` at which a directive can name the level. 0 is the root.
  size_t pick_depth(const Path& path, size_t least, size_t most) {
    std::vector<size_t> depths;
    for (size_t depth = least; depth <= most; ++depth) {
      if (depth == 0 || !path[depth - 1].name.empty()) depths.push_back(depth);
    }
    return depths.empty() ? most : dice_.pick(depths);
  }

  void add_level(int func, const Path& path, size_t depth, Verb at_root, Verb at_loop) {
    if (depth == 0) {
      writer_.add(at_root, func, 0);
      return;
    }
    Step& step = writer_.add(at_loop, func, 0, {path[depth - 1].name});
    step.other = path[depth - 1].image;
    step.other_stage = path[depth - 1].stage;
  }

  Site root_site(int func) { return {.evaluations = volume(regions_[func])}; }

  Site choose_site(int func, const Image& algorithm) {
    const std::vector<Use>& uses = uses_[func];
    if (image(func).is_output || uses.empty()) return root_site(func);
    Site inlined{true, common_path(uses), 0, 0};
    for (const Use& use : uses) {
      inlined.evaluations += use.evaluations * use.reads;
      inlined.copies += use.copies * use.reads;
    }
    // A scan or a scatter computes all that it touches, however little is needed.
    double least_points = 1;
    for (int d = 0; d < algorithm.rank; ++d) {
      const auto is_pure = [&](const Definition& each) { return each.indices[d].kind == Term::Kind::var; };
      const bool may_slide = d + 1 == algorithm.rank && algorithm.definitions.size() > 1 && dice_.percent(50);
      if (!may_slide && !std::ranges::all_of(algorithm.definitions, is_pure))
        least_points *= static_cast<double>(regions_[func][d].size());
    }
    double work_per_point = 0;
    for (const Definition& definition : algorithm.definitions) work_per_point += repetitions(case_, definition);
    const auto is_affordable = [&](const Site& site) {
      return site.evaluations * work_per_point <= most_evaluations && site.copies <= most_copies;
    };
    inlined.evaluations *= least_points;
    const bool may_inline = algorithm.kind != Kind::extern_stage && image(func).kind != Kind::placeholder;
    const int chance = algorithm.kind == Kind::boundary ? 70 : algorithm.definitions.size() > 1 ? 10 : 22;
    if (may_inline && dice_.percent(chance) && is_affordable(inlined)) return inlined;

    Path path = writer_.takes_liberty() ? dice_.pick(uses).path : inlined.path;
    const size_t innermost = path.size();
    if (dice_.percent(92)) path.erase(std::ranges::find(path, LoopKind::vectorized, &Loop::kind), path.end());
    // Storage in a kernel needs a constant size, which reads that lie far apart rarely give.
    const auto is_spread_out = [&](const Use& use) { return use.footprint > 25 || use.reader != uses[0].reader; };
    const bool needs_host =
        algorithm.kind == Kind::extern_stage ||
        (is_on_gpu(path) && (least_points > 1 || std::ranges::any_of(uses, is_spread_out)) && dice_.percent(90));
    while (needs_host && is_on_gpu(path)) path.pop_back();
    while (!path.empty() && path.back().name.empty()) path.pop_back();
    path.resize(dice_.percent(path.empty() ? 100 : 20) ? 0 : pick_depth(path, 1, path.size()));
    Site site{false, path, 0, unrolled_copies(path)};
    for (const Use& use : uses) {
      const double overlap = path.size() == innermost ? use.footprint : std::sqrt(use.footprint);
      site.evaluations += use.evaluations * std::max(overlap, least_points);
    }
    return !path.empty() && is_affordable(site) ? site : root_site(func);
  }

  /// The storage directives. A store level lies inside every parallel or vector loop around the compute level.
  void store(int func, const Site& site, bool has_vars) {
    const Path& path = site.path;
    size_t least = path.size();
    while (least > 0 && (path[least - 1].kind == LoopKind::serial || path[least - 1].kind == LoopKind::unrolled))
      --least;
    const auto is_memoized = [&](const Loop& loop) { return memoized_.contains(loop.image); };
    if (const auto inside = std::ranges::find_if(path, is_memoized); inside != path.end())
      least = std::max(least, static_cast<size_t>(inside - path.begin()));
    if (writer_.takes_liberty()) least = 0;
    const size_t stored = dice_.percent(55) ? pick_depth(path, least, path.size()) : path.size();
    if (stored < path.size()) add_level(func, path, stored, Verb::store_root, Verb::store_at);
    const bool may_be_async = !has_kind(path, LoopKind::vectorized) && !is_on_gpu(path);
    const bool is_async = may_be_async && dice_.percent(flavor_.async ? 60 : flavor_.gpu ? 25 : 8);
    const size_t hoisted = dice_.percent(is_async ? 60 : 30) ? pick_depth(path, least, stored) : stored;
    if (hoisted < stored) add_level(func, path, hoisted, Verb::hoist_storage_root, Verb::hoist_storage);
    if (is_async) writer_.add(Verb::async, func, 0);
    if (hoisted < path.size() && dice_.percent(is_async ? 70 : 10)) {
      writer_.add(Verb::ring_buffer, func, 0, {}, {numeral(dice_.between(1, 4))});
    }
    if (flavor_.gpu) {
      const Path around(path.begin(), path.begin() + static_cast<ptrdiff_t>(hoisted));
      if (is_on_gpu(around) && dice_.percent(15)) {
        const bool is_private = has_kind(around, LoopKind::gpu_thread) || writer_.takes_liberty();
        writer_.add(Verb::store_in, func, 0).memory = is_private ? Memory::registers : Memory::gpu_shared;
      }
    } else if (dice_.percent(10)) {
      const Memory memory = writer_.takes_liberty() ? Memory::registers : dice_.pick({Memory::stack, Memory::heap});
      writer_.add(Verb::store_in, func, 0).memory = memory;
    }
    if (has_vars) lay_out(func, stored < path.size());
    if (dice_.percent(6)) prefetch(func, path.size());
    const bool has_pointers = std::ranges::count(case_.parameters, Type::pointer, &Parameter::type) != 0;
    const bool may_memoize = may_be_async && stored == path.size() && !leaders_.contains(func) && !has_pointers;
    if ((may_memoize || writer_.takes_liberty()) && dice_.percent(18)) {
      writer_.add(Verb::memoize, func, 0);
      memoized_.insert(func);
    }
    const auto may_be_atomic = [](const Definition& each) { return each.freedom >= Freedom::selection; };
    const bool is_plain =
        image(func).kind != Kind::placeholder && std::ranges::none_of(image(func).definitions, may_be_atomic);
    if (flavor_.gpu || (!is_plain && !writer_.takes_liberty())) return;
    if (dice_.percent(6)) writer_.add(Verb::trace_loads, func, 0);
    if (has_vars && dice_.percent(6)) writer_.add(Verb::trace_stores, func, 0);
  }

  void lay_out(int func, bool slides) {
    std::vector<std::string> dimensions = dimension_names(func);
    if (dimensions.empty()) return;
    if (slides && dice_.percent(25)) {
      const int d = dice_.percent(70) ? static_cast<int>(dimensions.size()) - 1 : dice_.below(dimensions.size());
      // A fold as large as the region is always enough. A smaller one may be refused as the pipeline runs.
      const int64_t factor =
          dice_.percent(50) ? regions_[func][d].size() + dice_.between(0, 16) : dice_.pick({4, 6, 8, 16});
      writer_.add(Verb::fold_storage, func, 0, {dimensions[d]}, {numeral(factor)});
    }
    give_sizes(func, dimensions);
    dice_.shuffle(dimensions);
    if (dice_.percent(8))
      writer_.add(Verb::align_storage, func, 0, {dimensions[0]}, {numeral(dice_.pick({2, 3, 8, 16}))});
    if (dimensions.size() > 1 && dice_.percent(15)) writer_.add(Verb::reorder_storage, func, 0, dimensions);
  }

  /// Readers may be widened too, so there is room to spare.
  void give_sizes(int func, const std::vector<std::string>& dimensions) {
    const int d = dice_.below(dimensions.size());
    const int64_t whole = regions_[func][d].size();
    if (!is_bounded_ && dice_.percent(8)) {
      writer_.add(Verb::align_bounds, func, 0, {dimensions[d]},
                  {numeral(dice_.pick({2, 3, 4, 8})), numeral(dice_.between(-1, 2))});
    } else if (!is_bounded_ && whole < 40 && dice_.percent(8)) {
      writer_.add(Verb::bound_extent, func, 0, {dimensions[d]}, {numeral(whole + dice_.between(0, 8))});
    } else if (dice_.percent(6)) {
      writer_.add(Verb::bound_storage, func, 0, {dimensions[d]}, {numeral(whole + dice_.between(0, 24))});
    }
  }

  void prefetch(int producer, size_t depth) {
    if (uses_[producer].empty() || flavor_.gpu) return;
    const Path path = dice_.pick(uses_[producer]).path;
    if (path.size() <= depth) return;
    const Loop& loop = path[dice_.between(static_cast<int>(depth), static_cast<int>(path.size()) - 1)];
    if (loop.name.empty() || loop.kind == LoopKind::vectorized) return;
    writer_.add(Verb::prefetch, loop.image, loop.stage, {loop.name, loop.name}, {numeral(dice_.between(1, 8))}).other =
        producer;
  }

  std::vector<std::string> dimension_names(int func) {
    if (renamed_.contains(func)) return renamed_[func];
    std::vector<std::string> names(image(func).rank);
    for (int d = 0; d < image(func).rank; ++d) names[d] = var_name(d);
    return names;
  }

  // Stages.

  Nest make_nest(int func, int stage, const Definition& definition, const Site& site) {
    Nest nest{func, stage, {}, definition.freedom};
    nest.may_round_up = !image(func).is_output && !is_bounded_;
    nest.may_be_atomic = definition.freedom == Freedom::selection ||
                         (definition.freedom == Freedom::commutative && definition.values.size() == 1);
    nest.domain_is_inside = definition.domain >= 0 && case_.domains[definition.domain].differs_by_point();
    nest.in_vector = has_kind(site.path, LoopKind::vectorized);
    nest.in_block = has_kind(site.path, LoopKind::gpu_block);
    nest.in_thread = has_kind(site.path, LoopKind::gpu_thread);
    nest.copies = site.copies;
    if (definition.domain >= 0) {
      const std::vector<Term>& extents = case_.domains[definition.domain].extents;
      for (int i = 0; i < std::ssize(extents); ++i) {
        const int trips = extents[i].kind == Term::Kind::constant ? std::max(static_cast<int>(extents[i].bits), 0) : 0;
        nest.loops.push_back({axis_name(definition.domain, i), func, stage, LoopKind::serial, trips, true});
      }
    }
    for (const Term& index : definition.indices) {
      if (index.kind != Term::Kind::var) continue;
      nest.loops.push_back({var_name(static_cast<int>(index.bits)), func, stage, LoopKind::serial, 0, true});
    }
    return nest;
  }

  static Path path_into(const Site& site, const Nest& nest) {
    Path path = site.path;
    path.insert(path.end(), nest.loops.rbegin(), nest.loops.rend());
    return path;
  }

  /// Notes what `definition`, which belongs to the algorithm of `original`, reads from inside `nest`.
  void note_reads(int original, const Definition& definition, const Site& site, const Nest& nest) {
    std::map<int, int> reads;
    for_each_term(case_, definition, [&](const Term& term) {
      if (term.kind == Term::Kind::read && term.ref != original) ++reads[term.ref];
    });
    // Reads at mixed rates, or transposed, lie furthest apart in a corner.
    Box corner = regions_[original];
    for (size_t d = 0; d < corner.size(); ++d)
      corner[d].low = corner[d].high = d % 2 == 0 ? corner[d].high : corner[d].low;
    for (const auto& [producer, count] : reads) {
      uses_[producer].push_back({nest.image, path_into(site, nest), site.evaluations * repetitions(case_, definition),
                                 volume(*box_read(case_, definition, corner, producer)), count, nest.copies});
    }
  }

  void finish_loops(Nest& nest) {
    if (flavor_.gpu && writer_.map_to_gpu(nest)) return;
    writer_.mark(nest);
    if (!dice_.percent(8)) return;
    writer_.specialize(nest, dice_.percent(50) ? terms_.parameter(Type::boolean)
                                               : operation(Op::lt, {terms_.parameter(-1, 6), numeral(3)}));
    if (nest.loops.empty() || !dice_.percent(30)) return;
    writer_.specialize(nest, operation(Op::lt, {terms_.parameter(-1, 6), numeral(writer_.takes_liberty() ? 5 : 7)}));
    writer_.add(Verb::specialize_fail, nest.image, nest.stage);
  }

  /// Moves the work of an update into an intermediate Func, and leaves the update to merge its results.
  void rfactor(int original, const Definition& definition, const Site& site, Nest& nest) {
    if (dice_.percent(15)) {
      case_.constructs.insert("rfactor of a specialized stage");
      writer_.add(Verb::specialize, nest.image, nest.stage, {}, {terms_.parameter(Type::boolean)});
      note_reads(original, definition, site, {nest.image, nest.stage});
    }
    if (dice_.percent(60)) writer_.split(nest, 0);
    Nest partial = nest;
    Step step{Verb::rfactor, nest.image, nest.stage};
    std::vector<std::string> dimensions = dimension_names(nest.image);
    Box region = regions_[nest.image];
    const auto count = static_cast<int>(std::ranges::count_if(nest.loops, is_rvar, &Loop::name));
    const bool in_any_order = definition.freedom == Freedom::commutative || dice_.percent(30);
    const int chosen = in_any_order ? dice_.below(count) : count - 1;
    for (int i = count - 1; i >= 0; --i) {
      if (i != chosen && !(in_any_order && dice_.percent(15))) {
        nest.loops.erase(nest.loops.begin() + i);
        continue;
      }
      Loop& loop = partial.loops[i];
      step.loops.push_back(std::exchange(loop.name, writer_.fresh_name(false)));
      step.loops.push_back(loop.name);
      dimensions.push_back(loop.name);
      region.push_back({0, std::max(loop.most_trips, 4)});
      loop.is_whole = false;
    }
    const int made = step.made = partial.image = add_placeholder(nest.image, region);
    case_.steps.push_back(step);
    renamed_[made] = dimensions;
    uses_[made].push_back({nest.image});
    finish_loops(nest);

    Path path = path_into(site, nest);
    path.erase(std::ranges::find(path, LoopKind::vectorized, &Loop::kind), path.end());
    while (!path.empty() && path.back().name.empty()) path.pop_back();
    path.resize(pick_depth(path, 0, path.size()));
    const Site inner{false, path, site.evaluations, unrolled_copies(path)};
    add_level(made, path, path.size(), Verb::compute_root, Verb::compute_at);
    if (dice_.percent(30)) store(made, inner, true);

    partial.stage = 1;
    partial.copies = inner.copies;
    partial.in_block = has_kind(path, LoopKind::gpu_block);
    partial.in_thread = has_kind(path, LoopKind::gpu_thread);
    partial.in_vector = partial.may_round_up = false;
    Step& order = writer_.add(Verb::reorder, made, 1);
    for (Loop& loop : partial.loops) {
      loop.image = made;
      loop.stage = 1;
      order.loops.push_back(loop.name);
    }
    writer_.reshape(partial);
    finish_loops(partial);
    note_reads(original, definition, inner, partial);
  }

  /// A Func that was scheduled earlier, does not read `func`, and is computed where `func` could be.
  std::optional<Host> find_host(int func) {
    const Path legal = image(func).is_output ? Path{} : common_path(uses_[func]);
    for (const Host& host : hosts_) {
      const bool fits = image(host.image).rank == image(func).rank && starts_with(legal, host.site.path);
      if (fits && !memoized_.contains(host.image) && !depends_on(host.image, func)) return host;
    }
    return std::nullopt;
  }

  /// Gives the pure stage the loops of the host's, and shares the outer ones.
  void join(Nest& nest, const Host& host) {
    for (Step step : host.steps) {
      step.image = nest.image;
      if (step.verb == Verb::specialize) case_.constructs.insert("compute_with of specialized stages");
      if (step.tail == Tail::round_up && !nest.may_round_up) step.tail = Tail::guard;
      case_.steps.push_back(step);
    }
    nest.loops = host.nest.loops;
    nest.copies = host.nest.copies;
    size_t shared = dice_.below(nest.loops.size());
    while (nest.loops[shared].name.empty()) ++shared;
    for (size_t i = 0; i < shared; ++i) nest.loops[i].image = nest.image;
    share(nest, shared, nest.loops[shared]);
  }

  void share(Nest& nest, size_t position, const Loop& loop) {
    Step& step = writer_.add(Verb::compute_with, nest.image, nest.stage, {loop.name});
    step.other = loop.image;
    step.other_stage = loop.stage;
    nest.loops[position] = loop;
  }

  /// The outermost loop of the host's update of the same number, if that is a serial loop over the same Var.
  const Loop* loop_to_share(const Nest& nest, int host) {
    const auto found = std::ranges::find_if(outer_update_loops_, [&](const Loop& loop) {
      return loop.image == host && loop.stage == nest.stage && loop.kind == LoopKind::serial && !nest.loops.empty() &&
             loop.name == nest.loops.back().name;
    });
    return found == outer_update_loops_.end() ? nullptr : &*found;
  }

  /// `func` has the definitions of `original`: it is that Func, or a clone of it.
  void schedule(int func, int original) {
    const Image algorithm = image(original);
    const bool has_vars = algorithm.kind != Kind::extern_stage;
    const std::optional<Host> host =
        image(func).kind == Kind::func && dice_.percent(flavor_.gpu ? 15 : 60) ? find_host(func) : std::nullopt;
    Site site = choose_site(func, algorithm);
    if (host) site = {false, host->site.path, std::max(site.evaluations, host->site.evaluations), host->site.copies};
    if (host) leaders_[func] = host->image;
    is_bounded_ =
        has_vars && algorithm.rank > 0 && !site.is_inline && site.path.empty() && dice_.percent(10) && bound(func);
    if (!site.is_inline && !image(func).is_output) {
      add_level(func, site.path, site.path.size(), Verb::compute_root, Verb::compute_at);
      store(func, site, has_vars);
    }
    for (int stage = 0; stage < std::ssize(algorithm.definitions); ++stage) {
      const Definition& definition = algorithm.definitions[stage];
      Nest nest = make_nest(func, stage, definition, site);
      const bool may_factor = definition.freedom >= Freedom::associative && definition.freedom <= Freedom::commutative;
      if (site.is_inline || !has_vars) {
        nest.loops.clear();
      } else if (stage == 0 && host) {
        join(nest, *host);
      } else if (const Loop* const shared = host ? loop_to_share(nest, host->image) : nullptr) {
        share(nest, nest.loops.size() - 1, *shared);
      } else if (definition.domain >= 0 && (may_factor ? dice_.percent(35) : takes_liberty_on(definition))) {
        rfactor(original, definition, site, nest);
        continue;
      } else {
        schedule_loops(nest, site);
      }
      note_reads(original, definition, site, nest);
    }
  }

  /// rfactor may round floats differently, so it is tried only where that would be a fault.
  bool takes_liberty_on(const Definition& definition) {
    return std::ranges::none_of(definition.values, ir::is_float, &Term::type) && writer_.takes_liberty();
  }

  void schedule_loops(Nest& nest, const Site& site) {
    const auto first = static_cast<ptrdiff_t>(case_.steps.size());
    if (!flavor_.gpu || dice_.percent(35)) writer_.reshape(nest);
    finish_loops(nest);
    const std::vector<Step> steps(case_.steps.begin() + first, case_.steps.end());
    if (nest.loops.empty() || image(nest.image).kind != Kind::func) return;
    nest.stage == 0 ? hosts_.push_back({nest.image, site, nest, steps})
                    : outer_update_loops_.push_back(nest.loops.back());
  }

  /// An output must then have just that range. Another Func may be computed over more than is needed.
  bool bound(int func) {
    const int d = dice_.below(image(func).rank);
    Span span = regions_[func][d].span();
    if (image(func).is_output) {
      if (image(func).layout.interleaved != 0) return false;
      for (Shape& shape : image(func).shapes) shape.box[d] = span;
    }
    writer_.add(Verb::bound, func, 0, {var_name(d)}, {numeral(span.min), numeral(span.extent)});
    return true;
  }

  /// Puts a wrapper or a clone between `source` and one of its readers, or all of them.
  void wrap(int source) {
    std::vector<Use>& uses = uses_[source];
    if (uses.empty()) return;
    const int reader = dice_.percent(75) ? dice_.pick(uses).reader : -1;
    const auto is_plain = [&](const Use& use) { return image(use.reader).kind != Kind::placeholder; };
    if (reader >= 0 && !std::ranges::all_of(uses, is_plain)) return;
    const auto is_moved = [&](const Use& use) { return reader < 0 || use.reader == reader; };
    const bool is_clone = !std::ranges::all_of(uses, is_moved) && image(source).kind == Kind::func && dice_.percent(65);

    const int made = add_placeholder(source, regions_[source]);
    Step& step = writer_.add(is_clone ? Verb::clone_in : Verb::in, source, 0);
    step.other = reader;
    step.made = made;
    std::ranges::copy_if(uses, std::back_inserter(uses_[made]), is_moved);
    std::erase_if(uses, is_moved);
    if (is_clone) return schedule(made, source);

    Definition copy;
    for (int d = 0; d < image(source).rank; ++d) copy.indices.push_back(var(d));
    copy.values.push_back({Term::Kind::read, image(source).types[0], Op::load, source, 0, copy.indices});
    const Site site = choose_site(made, {Kind::func, {}, image(source).rank, {copy}});
    add_level(made, site.path, site.path.size(), Verb::compute_root, Verb::compute_at);
    is_bounded_ =
        image(source).kind == Kind::input && !image(source).shapes[0].box.empty() && !image(source).shapes[0].may_grow;
    store(made, site, true);
    Nest nest = make_nest(made, 0, copy, site);
    schedule_loops(nest, site);
    note_reads(made, copy, site, nest);
  }

  Case& case_;
  Dice& dice_;
  Flavor flavor_;
  Terms terms_;
  NestWriter writer_;
  std::vector<Box> regions_;
  std::map<int, std::vector<Use>> uses_;
  std::map<int, std::vector<std::string>> renamed_;  // the dimensions of each intermediate of rfactor
  std::vector<Host> hosts_;
  std::map<int, int> leaders_;  // the host of each Func that has one
  std::set<int> memoized_;
  std::vector<Loop> outer_update_loops_;
  bool is_bounded_ = false;  // of the Func being scheduled
};

}  // namespace

void add_schedule(Case& c, Dice& dice, const Flavor& flavor) { Scheduler(c, dice, flavor).run(); }

}  // namespace weft::random
