// Says what was decided, as directives. Every unrolled or vector loop is split off by a constant, and every tile has a
// tail, so none of them depends on a size.
#include <weft/ir/walk.hpp>

#include "loop/automatic/overlay.hpp"
#include "loop/automatic/steps.hpp"

#include <bit>
#include <map>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;
using Loops = std::vector<VariablePtr>;

NodePtr whole_number(int64_t value) { return number(Type::i32, value); }

/// The Vars that splits make. Stages share them, which keeps the source short.
class Labels {
 public:
  VariablePtr operator()(const VariablePtr& old, const std::string& suffix) {
    return named(old, old->name + suffix, old->kind);
  }
  VariablePtr named(const VariablePtr& old, const std::string& name,
                    ir::Variable::Kind kind = ir::Variable::Kind::pure) {
    VariablePtr& known = labels_[{old.get(), name}];
    if (!known) known = make_variable(kind, Type::i32, name, {});
    return known;
  }

 private:
  std::map<std::pair<const ir::Variable*, std::string>, VariablePtr> labels_;
};

/// Appends to the log of one stage.
class Log {
 public:
  Log(std::vector<Directive>& directives, Labels& labels, const Location& where, int stage = 0)
      : directives_(directives), labels_(labels), where_(where), stage_(stage) {}

  void add(const char* name, Directive::Action action) const {
    directives_.push_back({std::move(action), name, where_, stage_});
  }
  void place_at_root() const { add("compute_root", ComputeAt{{Level::Kind::root}}); }
  void mark(const VariablePtr& loop, LoopKind kind) const { add(name_for(kind), MarkLoop{loop, kind}); }

  /// Returns the inner loop.
  VariablePtr split_off(const VariablePtr& loop, int64_t factor, LoopKind kind) const {
    VariablePtr inner = labels_(loop, "i");
    add(name_for(kind), Split{loop, loop, inner, whole_number(factor)});
    mark(inner, kind);
    return inner;
  }

  void reorder(const Loops& wanted, const Loops& as_they_are) const {
    if (wanted == as_they_are) return;
    // `vectorize(x, 8)` gives its inner loop no name that a reorder could use.
    for (Directive& earlier : directives_) {
      if (earlier.stage == stage_ && std::holds_alternative<Split>(earlier.action)) earlier.name = "split";
    }
    add("reorder", Reorder{wanted});
  }

 private:
  static const char* name_for(LoopKind kind) {
    return kind == LoopKind::parallel ? "parallel" : kind == LoopKind::vectorized ? "vectorize" : "unroll";
  }

  std::vector<Directive>& directives_;
  Labels& labels_;
  Location where_;
  int stage_;
};

/// The loops of a stage as they are, innermost first.
class Nest {
 public:
  Nest(const Log& log, const PlannedStage& stage) : log_(log) {
    for (size_t position = stage.schedule.loops.size(); position-- > 0;)
      loops_.push_back(stage.schedule.label(position));
  }

  /// The inner loop comes next in the wanted order.
  void split_off(const VariablePtr& loop, int64_t factor, LoopKind kind) {
    wanted_.push_back(log_.split_off(loop, factor, kind));
    loops_.insert(std::ranges::find(loops_, loop), wanted_.back());
  }
  void tile(const VariablePtr& loop, const VariablePtr& outer, int64_t factor) {
    log_.add("split", Split{loop, outer, loop, whole_number(factor), Tail::guard});
    loops_.insert(std::ranges::find(loops_, loop) + 1, outer);
  }
  void put_next(const VariablePtr& loop) {
    if (std::ranges::count(wanted_, loop) == 0) wanted_.push_back(loop);
  }
  /// In their order, but for those that are to go outside.
  void put_the_rest(const Loops& outside = {}) {
    for (const VariablePtr& loop : loops_) {
      if (std::ranges::count(outside, loop) == 0) put_next(loop);
    }
    for (const VariablePtr& loop : outside) put_next(loop);
    log_.reorder(wanted_, loops_);
  }
  const Loops& wanted() const { return wanted_; }

 private:
  const Log& log_;
  Loops loops_, wanted_;
};

class Writer {
 public:
  explicit Writer(const Algorithm& algorithm) : algorithm_(algorithm) {
    for (const Part& part : algorithm.parts) {
      if (part.has_guessed_stride || (part.is_guessed && part.function->is_output)) guessed_.push_back(&part);
    }
  }

  Overlay run() {
    for (auto part = algorithm_.parts.rbegin(); part != algorithm_.parts.rend(); ++part) {
      if (part->role != Part::Role::free) continue;
      if (overlay_[part->function->id].reason.empty()) overlay_[part->function->id].reason = part->reason;
      if (part->is_stored) write(*part);
    }
    for (const Part& part : algorithm_.parts) {
      if (part.copy != nullptr && part.copy->is_stored) attach_copy(part);
    }
    return std::move(overlay_);
  }

 private:
  /// The loops of a head in which its members go.
  struct Sites {
    VariablePtr tile, row;
  };

  Log log_of(const Part& part, int stage = 0) {
    return {overlay_[part.function->id].directives, labels_, part.function->where, stage};
  }

  static Level level_in(const Body& body, const VariablePtr& loop) {
    const Function& function = *body.owner.function;
    return {
        Level::Kind::loop, {function.id, function.name}, function.stages.size() == 1 ? -1 : body.stage.number, loop};
  }

  static void lay_out(const Log& log, const Loops& dimensions, const std::vector<size_t>& first) {
    Loops order;
    for (const size_t d : first) order.push_back(dimensions[d]);
    std::ranges::copy_if(dimensions, std::back_inserter(order),
                         [&](const VariablePtr& each) { return std::ranges::count(order, each) == 0; });
    if (order != dimensions) log.add("reorder_storage", ReorderStorage{order});
  }

  void write(const Part& part) {
    const Log log = log_of(part);
    const Sites sites = part.host != nullptr ? sites_.at(part.host) : Sites{};
    if (part.slides && part.host != nullptr && sites.row) {
      if (sites.tile) log.add("store_at", StoreAt{level_in(*part.host, sites.tile)});
      if (!sites.tile) log.add("store_root", StoreAt{{Level::Kind::root}});
      log.add("compute_at", ComputeAt{level_in(*part.host, sites.row)});
    } else if (sites.tile) {
      log.add("compute_at", ComputeAt{level_in(*part.host, sites.tile)});
    } else {
      log.place_at_root();
    }
    if (!part.has_free_loops() || !algorithm_.has_shapes) return;
    if (!part.function->is_output && part.function->rank() > 0)
      lay_out(log, part.function->labels, {part.dense_dimension});
    for (const Body& body : part.bodies) body.tiling.strip != 0 ? write_strips(body) : write_loops(body);
  }

  void write_loops(const Body& body) {
    const Part& part = body.owner;
    const Shape& shape = body.shape;
    const Log log = log_of(part, body.stage.number);
    Nest nest(log, body.stage);
    const auto label = [&](size_t v) { return body.variables[v].label; };
    const size_t lane = shape.lanes.variable;
    if (shape.lanes.are_along_reductions) write_lanes_along_reductions(body, log, nest);
    unroll_channels(part, body.stage, nest);
    if (lane != none) nest.split_off(label(lane), shape.width, LoopKind::vectorized);
    if (shape.rows > 1) nest.split_off(label(shape.row_variable), shape.rows, LoopKind::unrolled);
    const size_t block = nest.wanted().size();
    unroll_cases(body, nest);
    const Loops tiles = part.host == nullptr ? split_into_tiles(body, nest) : Loops{};
    const auto is_in_tile = [&](size_t v) { return v != none && std::ranges::count(tiles, label(v)) == 0; };

    for (const BodyVariable& each : body.variables) {
      if (each.kind == Kind::ordered) nest.put_next(each.label);
    }
    if (!shape.packed.empty()) put_rows_inside_panels(body, nest, is_in_tile);
    // A transpose runs along the short side of its tile first, so that it uses up each line that it touches.
    const auto side = [&](size_t v) { return part.host == nullptr ? body.tiling.sides[v] : 0; };
    if (shape.transposes && is_in_tile(shape.row_variable) && side(shape.row_variable) < side(lane))
      nest.put_next(label(shape.row_variable));
    if (is_in_tile(lane)) nest.put_next(label(lane));
    const bool has_row = part.host == nullptr && is_in_tile(body.tiling.slide) &&
                         std::ranges::count(nest.wanted(), label(body.tiling.slide)) == 0;
    Loops outside = tiles;
    if (has_row) outside.insert(outside.begin(), label(body.tiling.slide));
    nest.put_the_rest(outside);
    const VariablePtr tile = fuse_tiles(body, log, tiles);
    const auto site = [&](const VariablePtr& loop) {
      return level_in(body, std::ranges::count(tiles, loop) != 0 ? tile : loop);
    };
    sites_[&body] = {tile, has_row ? outside[0] : nullptr};
    for (const Part* each : shape.in_registers) write_in_registers(*each, body, site(nest.wanted()[block]));
    for (const size_t access : shape.packed) write_packing(body, body.accesses[access], site(label(lane)));
    if (part.host == nullptr) specialize(log, body);
  }

  static void unroll_channels(const Part& part, const PlannedStage& stage, Nest& nest) {
    for (const Unrolled& each : part.unrolled) {
      if (each.count > 1) nest.split_off(label_of(stage, each.dimension), each.count, LoopKind::unrolled);
    }
  }

  /// An innermost axis that only chooses among cases leaves none of its selects behind.
  static void unroll_cases(const Body& body, Nest& nest) {
    if (body.cases > 1 && !body.shape.lanes.are_along_reductions &&
        body.shape.lanes.variable != body.reductions[0].first_axis)
      nest.split_off(body.stage.domain[0].label, body.cases, LoopKind::unrolled);
  }

  static void put_rows_inside_panels(const Body& body, Nest& nest, const std::function<bool(size_t)>& is_in_tile) {
    Variables packed = 0;
    for (const size_t access : body.shape.packed) packed |= body.accesses[access].variables;
    for (size_t v = 0; v < body.variables.size(); ++v) {
      if (body.variables[v].kind == Kind::free && (packed & only(v)) == 0 && is_in_tile(v))
        nest.put_next(body.variables[v].label);
    }
  }

  /// Returns the loops over tiles, innermost first.
  Loops split_into_tiles(const Body& body, Nest& nest) {
    Loops tiles;
    for (size_t v = 0; v < body.variables.size(); ++v) {
      const BodyVariable& each = body.variables[v];
      if (each.kind != Kind::free || body.tiling.sides[v] >= each.span.extent()) continue;
      const auto blocks = static_cast<int64_t>(body.tiling.sides[v] / block_of(body, v));
      tiles.push_back(blocks <= 1 ? each.label : labels_(each.label, "o"));
      if (blocks > 1) nest.tile(each.label, tiles.back(), blocks);
    }
    return tiles;
  }

  /// One loop over all the tiles has work for the threads, whichever side turns out long.
  VariablePtr fuse_tiles(const Body& body, const Log& log, const Loops& tiles) {
    if (tiles.empty()) return nullptr;
    VariablePtr all = tiles[0];
    for (const VariablePtr& outer : std::span(tiles).subspan(1)) {
      const VariablePtr fused = labels_.named(nullptr, "tile");
      log.add("fuse", Fuse{all, outer, fused});
      all = fused;
    }
    if (body.tiling.is_parallel) log.mark(all, LoopKind::parallel);
    return all;
  }

  static int64_t lanes_along(const Body& body, const Reduction& reduction) {
    return std::min(body.shape.width, static_cast<int64_t>(std::bit_floor(
                                          static_cast<uint64_t>(body.variables[reduction.first_axis].span.extent()))));
  }

  void write_lanes_along_reductions(const Body& body, const Log& log, Nest& nest) {
    for (size_t r = 0; r < body.reductions.size(); ++r) {
      const Reduction& each = body.reductions[r];
      if (!body.can_have_own_lanes(r) || !has_lanes_.insert(each.stage).second) continue;
      const Log own = r == 0 ? log : log_of(*each.part, each.stage->number);
      own.add("atomic", Atomic{});
      if (r == 0) nest.split_off(each.stage->domain[0].label, lanes_along(body, each), LoopKind::vectorized);
      if (r != 0) own.split_off(each.stage->domain[0].label, lanes_along(body, each), LoopKind::vectorized);
    }
  }

  void write_in_registers(const Part& part, const Body& reader, const Level& block) {
    const Shape& shape = reader.shape;
    const std::vector<Motion>& indices = part.uses[0]->indices;
    const auto following = [&](size_t v) {
      return static_cast<size_t>(
          std::ranges::find_if(indices, [&](const Motion& index) { return index.slope(v) != 0; }) - indices.begin());
    };
    const size_t lanes = following(shape.lanes.variable);
    const size_t rows = shape.rows > 1 ? following(shape.row_variable) : indices.size();
    overlay_[part.function->id].reason = "it accumulates in registers, for each block of " + reader.owner.name();
    log_of(part).add("compute_at", ComputeAt{block});
    lay_out(log_of(part), part.function->labels, {lanes});
    for (const PlannedStage& stage : part.function->stages) {
      const Log log = log_of(part, stage.number);
      Nest nest(log, stage);
      unroll_channels(part, stage, nest);
      nest.split_off(label_of(stage, lanes), shape.width, LoopKind::vectorized);
      if (rows < indices.size()) nest.split_off(label_of(stage, rows), shape.rows, LoopKind::unrolled);
      nest.put_the_rest();
    }
  }

  static std::shared_ptr<Image> placeholder(const Function& source, const std::string& suffix, Loops variables,
                                            std::string reason) {
    auto image =
        make_image(Image::Kind::placeholder, source.name + suffix, source.types(), variables.size(), source.where);
    image->variables = std::move(variables);
    image->why_scheduled_so = std::move(reason);
    return image;
  }

  void attach_copy(const Part& part) {
    Additions& own = overlay_.at(part.copy->function->id);
    const auto copy = placeholder(*part.function, "_in", part.function->labels, own.reason);
    copy->id = part.copy->function->id;
    copy->schedule = std::move(own.directives);
    // It comes first, as it would by hand: the Func's other directives name it.
    std::vector<Directive>& log = overlay_[part.function->id].directives;
    log.insert(log.begin(), {Wrap{{}, false, copy}, "in", part.function->where});
  }

  void write_packing(const Body& body, const Access& access, const Level& panel) {
    // A Func that is stored through a copy is read through it.
    const bool has_copy = access.source->copy != nullptr && access.source->copy->is_stored;
    const Part& packed = has_copy ? *access.source->copy : *access.source;
    const Function& source = *packed.function;
    const Function& reader = *body.reductions[access.reduction].part->function;
    const auto copy = placeholder(source, "_in_" + reader.name, source.labels,
                                  "it packs what all the rows of " + reader.name + " read");
    const auto has_lanes = [&](const Motion& index) { return index.slope(body.shape.lanes.variable) != 0; };
    const auto lanes = static_cast<size_t>(std::ranges::find_if(access.indices, has_lanes) - access.indices.begin());
    const Log log(copy->schedule, labels_, source.where);
    log.add("compute_at", ComputeAt{panel});
    lay_out(log, source.labels, {lanes});
    const VariablePtr inner = log.split_off(source.labels[lanes], body.shape.width, LoopKind::vectorized);
    const size_t dense = access.source->dense_dimension;
    if (dense != lanes) {
      constexpr int64_t transposed_rows = 16;
      Loops order{inner, source.labels[dense], source.labels[lanes]};
      if (access.indices[dense].whole.extent() >= transposed_rows)
        order.insert(order.begin() + 1, log.split_off(source.labels[dense], transposed_rows, LoopKind::unrolled));
      log.reorder(order, {});
    }
    log_of(packed).add("in", Wrap{{{reader.id, reader.name}}, false, copy});
  }

  void write_strips(const Body& body) {
    const Function& function = *body.owner.function;
    const Log log = log_of(body.owner, body.stage.number);
    const VariablePtr& axis = body.stage.domain.back().label;
    const VariablePtr outer = labels_(axis, "o");
    const VariablePtr strip = labels_.named(nullptr, "strip");
    Loops variables = function.labels;
    variables.push_back(strip);
    const auto partial = placeholder(function, "_partial", variables,
                                     "each thread reduces strips of the domain into copies of their own");
    // The copies are few at any size, since each may be large.
    const NodePtr& extent = definition_of(algorithm_, body.stage).domain->axes.back().extent;
    const NodePtr share =
        apply(Op::add, apply(Op::div, extent, whole_number(2 * algorithm_.request.threads)), whole_number(1));
    log.add("split", Split{axis, outer, axis, apply(Op::max, share, whole_number(body.tiling.strip))});
    log.add("rfactor", RFactor{{{outer, strip}}, partial});
    Log(partial->schedule, labels_, function.where).place_at_root();
    const Log update(partial->schedule, labels_, function.where, 1);
    update.mark(strip, LoopKind::parallel);
    Nest nest(update, body.stage);
    if (body.shape.lanes.are_along_reductions) write_lanes_along_reductions(body, update, nest);
  }

  NodePtr has_shape(const Part& argument, Op field, size_t dimension, int64_t value) const {
    const auto shape =
        make_node(field, field == Op::buffer_stride ? Type::i64 : Type::i32, {}, argument.function->where);
    shape->bits = dimension;
    for (const PipelineInput& input : algorithm_.plan.source.inputs) {
      if (input.image && input.image->id == argument.function->id) shape->image = input.image;
    }
    if (!shape->image) {
      shape->output_id = argument.function->id;
      shape->message = argument.name();
    }
    return compare(Op::eq, shape, number(shape->type, value));
  }

  /// The same loops again, for arguments whose channels are as expected. There the unrolled coordinates and the
  /// strides are constants.
  void specialize(const Log& log, const Body& body) const {
    NodePtr all;
    const auto expect = [&](const NodePtr& holds) { all = all ? apply(Op::bit_and, all, holds) : holds; };
    const auto is_in_group = [&](const Use& use) { return use.body == &body || use.body->owner.host == &body; };
    for (const Part* argument : guessed_) {
      const bool is_own = argument == &body.owner;
      const bool gave_channels =
          argument->function->is_output && body.owner.is_guessed && !body.owner.function->is_output;
      for (const Unrolled& each : is_own || gave_channels ? argument->unrolled : std::vector<Unrolled>()) {
        expect(has_shape(*argument, Op::buffer_min, each.dimension, each.first));
        expect(has_shape(*argument, Op::buffer_extent, each.dimension, each.count));
      }
      if (argument->has_guessed_stride && (is_own || std::ranges::any_of(argument->uses, is_in_group)))
        expect(has_shape(*argument, Op::buffer_stride, 1, static_cast<int64_t>(argument->strides[1])));
    }
    if (all) log.add("specialize", Specialize{all, body.stage.number + 1});
  }

  const Algorithm& algorithm_;
  std::vector<const Part*> guessed_;  // the arguments whose shapes are expected
  Overlay overlay_;
  Labels labels_;
  std::unordered_map<const Body*, Sites> sites_;
  std::unordered_set<const PlannedStage*> has_lanes_;
};

}  // namespace

Pipeline with_directives(const Pipeline& pipeline, const Algorithm& algorithm) {
  return with_overlay(pipeline, Writer(algorithm).run());
}

}  // namespace weft::ir::loop::automatic
