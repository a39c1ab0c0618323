// Says what was decided for a GPU, as directives. Each tile has a guard for its tail, so it suits every size.
#include "loop/automatic/kernels.hpp"
#include "loop/automatic/writer.hpp"

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;
using Form = Kernel::Form;

class KernelWriter final : public Writer {
 public:
  KernelWriter(const Algorithm& algorithm, const Kernels& kernels) : Writer(algorithm), kernels_(kernels) {}

 private:
  void write(const Part& part) override {
    const Log log = log_of(part);
    part.host != nullptr ? log.add("compute_at", ComputeAt{blocks_.at(part.host)}) : log.place_at_root();
    if (part.has_free_loops() && !part.function->is_output && part.function->rank() > 0)
      lay_out(log, part.function->labels, {part.dense_dimension});
    for (const Body& body : part.bodies) {
      const Form form = kernels_.contains(&body) ? kernels_.at(&body).form : Form::host;
      if (form == Form::grid) part.host != nullptr ? write_member(body) : write_grid(body, kernels_.at(&body));
      if (form == Form::atomic) write_atomic(body, kernels_.at(&body));
      if (form == Form::one_thread) write_one_thread(body);
    }
  }

  /// All the loops from `first` outwards become the grid. Returns its innermost.
  VariablePtr mark_blocks(const Log& log, const Nest& nest, size_t first) {
    Loops blocks(nest.wanted().begin() + static_cast<ptrdiff_t>(first), nest.wanted().end());
    for (; blocks.size() > 3; blocks.erase(blocks.begin() + 3)) {
      const VariablePtr fused = labels_.named(nullptr, "block");
      log.add("fuse", Fuse{std::exchange(blocks[2], fused), blocks[3], fused});
    }
    for (const VariablePtr& loop : blocks) log.mark(loop, LoopKind::gpu_block);
    return blocks[0];
  }

  /// Gives each of the threads of a loop its own few points, as the next loop of the nest.
  void give_each(const Log& log, Nest& nest, const VariablePtr& threads, int64_t each, LoopKind kind) {
    if (each == 1) return;
    nest.put_next(nest.divide(threads, labels_(threads, "i"), each));
    log.mark(nest.wanted().back(), kind);
  }

  static void put_threads(const Log& log, Nest& nest, const Loops& threads) {
    for (const VariablePtr& loop : threads) {
      nest.put_next(loop);
      log.mark(loop, LoopKind::gpu_thread);
    }
  }

  static void put_ordered_axes(const Body& body, Nest& nest) {
    for (const BodyVariable& each : body.variables) {
      if (each.kind == Kind::ordered) nest.put_next(each.label);
    }
  }

  void write_grid(const Body& body, const Kernel& kernel) {
    const Log log = log_of(body.owner, body.stage.number);
    Nest nest(log, body.stage);
    unroll_channels(body.owner, body.stage, nest);
    Loops threads, blocks;
    for (const Kernel::Side* side : {&kernel.across, &kernel.down}) {
      if (side->variable == none) continue;
      const VariablePtr& loop = blocks.emplace_back(body.variables[side->variable].label);
      threads.push_back(nest.divide(loop, labels_(loop, "t"), side->points()));
      give_each(log, nest, threads.back(), side->each,
                side == &kernel.across ? LoopKind::vectorized : LoopKind::unrolled);
    }
    put_ordered_axes(body, nest);
    put_threads(log, nest, threads);
    const size_t first_block = nest.wanted().size();
    for (const VariablePtr& loop : blocks) nest.put_next(loop);
    nest.put_the_rest();
    const Level& block = blocks_[&body] = level_in(body, mark_blocks(log, nest, first_block));
    if (kernel.product != nullptr) {
      write_product(kernel, kernel.is_product_of_block ? block : level_in(body, threads[0]));
    } else {
      for (const SharedCopy& copy : kernel.copies) write_copy(copy, kernel, block, {});
    }
    specialize(log, body);
  }

  /// Computed for the block, its sums outlive the barriers of its operands' copies.
  void write_product(const Kernel& kernel, const Level& level) {
    const Part& part = *kernel.product;
    const bool is_staged = !kernel.copies.empty();
    overlay_[part.function->id].reason = "each thread accumulates a tile of it in registers";
    log_of(part).add("compute_at", ComputeAt{level});
    if (kernel.is_product_of_block) log_of(part).add("store_in", StoreIn{Memory::registers});
    for (const PlannedStage& stage : part.function->stages) {
      const Log log = log_of(part, stage.number);
      Nest nest(log, stage);
      Loops threads;
      for (const Kernel::Side* side : {&kernel.across, &kernel.down}) {
        threads.push_back(label_of(stage, dimension_following(*part.uses[0], side->variable)));
        give_each(log, nest, threads.back(), side->each, LoopKind::unrolled);
      }
      const bool has_slabs = is_staged && !stage.domain.empty();
      const VariablePtr slab = has_slabs ? stage.domain[0].label : nullptr;
      if (has_slabs) nest.put_next(nest.divide(slab, labels_(slab, "i"), slab_steps));
      for (size_t a = 0; a < stage.domain.size() && !is_staged; ++a) nest.put_next(stage.domain[a].label);
      if (kernel.is_product_of_block) put_threads(log, nest, threads);
      nest.put_the_rest();
      for (size_t i = 0; i < kernel.copies.size() && has_slabs; ++i)
        write_copy(kernel.copies[i], kernel, level_in(*part.function, stage.number, slab),
                   {{part.function->id, part.name()}});
    }
  }

  void write_copy(const SharedCopy& tile, const Kernel& kernel, const Level& level, std::vector<FuncName> readers) {
    const Function& source = *tile.source->function;
    const auto copy =
        placeholder(source, "_shared", source.labels, "the threads of a block fetch a tile of it together");
    const Log log(copy->schedule, labels_, source.where);
    log.add("compute_at", ComputeAt{level});
    lay_out(log, source.labels, {tile.used_along});
    // Padding spreads the stores of a transpose over the banks. A product's rows stay whole vectors.
    if (tile.used_along != tile.fetched_along)
      log.add("bound_storage", BoundStorage{source.labels[tile.used_along],
                                            whole_number(tile.height + (kernel.product != nullptr ? 4 : 1))});
    Nest nest(log, source.labels);
    const int64_t across = std::min(tile.width, kernel.threads());
    Loops threads;
    for (const auto& [d, count] : {std::pair(tile.fetched_along, across), {tile.other, kernel.threads() / across}}) {
      threads.push_back(nest.divide(source.labels[d], labels_(source.labels[d], "t"), count));
      nest.put_next(source.labels[d]);
      log.mark(source.labels[d], LoopKind::unrolled);
    }
    put_threads(log, nest, threads);
    nest.put_the_rest();
    log_of(*tile.source).add("in", Wrap{std::move(readers), false, copy});
  }

  /// Its halos make it no multiple of a warp wide, so the threads take its points as one row.
  void write_member(const Body& body) {
    const Kernel& own = kernels_.at(&body);
    const Log log = log_of(body.owner);
    Nest nest(log, body.stage);
    unroll_channels(body.owner, body.stage, nest);
    if (own.across.variable == none) return nest.put_the_rest();
    const VariablePtr across = body.variables[own.across.variable].label;
    const VariablePtr down = own.down.variable != none ? body.variables[own.down.variable].label : nullptr;
    nest.put_next(across);
    if (down) nest.put_next(down);
    nest.put_the_rest();
    const VariablePtr points = down ? labels_.named(nullptr, "point") : across;
    if (down) log.add("fuse", Fuse{across, down, points});
    const VariablePtr thread = labels_(points, "t");
    log.add("split", Split{points, points, thread, whole_number(kernels_.at(body.owner.host).threads()), Tail::guard});
    log.add("reorder", Reorder{{points, thread}});
    log.mark(thread, LoopKind::gpu_thread);
  }

  void write_atomic(const Body& body, const Kernel& kernel) {
    const Log log = log_of(body.owner, body.stage.number);
    log.add("atomic", Atomic{});
    Nest nest(log, body.stage);
    const VariablePtr& axis = body.variables[kernel.across.variable].label;
    const VariablePtr step = nest.divide(axis, labels_(axis, "i"), kernel.across.points());
    nest.put_next(step);
    put_threads(log, nest, {nest.divide(step, labels_(axis, "t"), kernel.across.threads)});
    nest.put_the_rest();
    mark_blocks(log, nest, 2);
  }

  void write_one_thread(const Body& body) {
    const Log log = log_of(body.owner, body.stage.number);
    const ReductionAxis& axis = body.stage.domain.back();
    Nest(log, body.stage).divide(axis.label, labels_(axis.label, "i"), constant_of(axis.extent).value_or(1));
    log.mark(axis.label, LoopKind::gpu_block);
  }

  const Kernels& kernels_;
  std::unordered_map<const Body*, Level> blocks_;
};

}  // namespace

Pipeline with_kernel_directives(const Pipeline& pipeline, const Algorithm& algorithm, const Kernels& kernels) {
  return with_overlay(pipeline, KernelWriter(algorithm, kernels).run());
}

}  // namespace weft::ir::loop::automatic
