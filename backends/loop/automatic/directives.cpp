// Says what was decided for a CPU, as directives. Every unrolled or vector loop is split off by a constant, and every
// tile has a tail, so none of them depends on a size.
#include "loop/automatic/steps.hpp"
#include "loop/automatic/writer.hpp"

#include <bit>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;
class LoopWriter final : public Writer {
 public:
  using Writer::Writer;

 private:
  /// The loops of a head in which its members go.
  struct Sites {
    VariablePtr tile, row;
  };

  void write(const Part& part) override {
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
    const size_t lanes = dimension_following(*part.uses[0], shape.lanes.variable);
    const size_t rows = shape.rows > 1 ? dimension_following(*part.uses[0], shape.row_variable) : none;
    overlay_[part.function->id].reason = "it accumulates in registers, for each block of " + reader.owner.name();
    log_of(part).add("compute_at", ComputeAt{block});
    lay_out(log_of(part), part.function->labels, {lanes});
    for (const PlannedStage& stage : part.function->stages) {
      const Log log = log_of(part, stage.number);
      Nest nest(log, stage);
      unroll_channels(part, stage, nest);
      nest.split_off(label_of(stage, lanes), shape.width, LoopKind::vectorized);
      if (rows != none) nest.split_off(label_of(stage, rows), shape.rows, LoopKind::unrolled);
      nest.put_the_rest();
    }
  }

  void write_packing(const Body& body, const Access& access, const Level& panel) {
    const Part& packed = access.source->as_read();
    const Function& source = *packed.function;
    const Function& reader = *body.reductions[access.reduction].part->function;
    const auto copy = placeholder(source, "_in_" + reader.name, source.labels,
                                  "it packs what all the rows of " + reader.name + " read");
    const size_t lanes = dimension_following(access, body.shape.lanes.variable);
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

  std::unordered_map<const Body*, Sites> sites_;
  std::unordered_set<const PlannedStage*> has_lanes_;
};

}  // namespace

Pipeline with_directives(const Pipeline& pipeline, const Algorithm& algorithm) {
  return with_overlay(pipeline, LoopWriter(algorithm).run());
}

}  // namespace weft::ir::loop::automatic
