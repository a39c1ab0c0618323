#include "loop/gpu/offload.hpp"

#include "loop/gpu/flatten.hpp"
#include "loop/gpu/narrow_indices.hpp"
#include "loop/gpu/threads.hpp"
#include "loop/gpu/wide_accesses.hpp"
#include "loop/ir/conventions.hpp"
#include "loop/passes/context.hpp"

namespace weft::ir::emit {
namespace {

using namespace loop;

bool is_gpu_loop(const Stmt& stmt) { return is_loop(stmt, LoopKind::gpu_block) || is_loop(stmt, LoopKind::gpu_thread); }

/// Sets the max_extent of each GPU loop, while the conditions around it are still there to prove it.
void bound_gpu_loops(Block& block, loop::Facts& facts) {
  for (Stmt& stmt : block) {
    if (holds_within(stmt, is_gpu_loop)) {
      auto* loop = stmt.as<For>();
      if (is_gpu_loop(stmt)) {
        const std::optional<int64_t> most = facts.upper_bound(loop::Linear(loop->end - loop->begin));
        const int64_t useful = loop->kind == LoopKind::gpu_block ? 1 << 10 : 1 << 24;
        const bool is_constant = loop::Linear(loop->end - loop->begin).is_constant();
        loop->max_extent = most && (*most <= useful || is_constant) ? std::max<int64_t>(*most, 1) : 0;
      }
      for_each_block(stmt, [&](Block& body) {
        const loop::Facts::Scope scope(facts);
        if (loop != nullptr) facts.bind_loop(loop->variable, loop->begin, loop->end);
        if (const auto* branch = stmt.as<If>()) facts.assume(branch->condition, &body == &branch->then_body);
        bound_gpu_loops(body, facts);
      });
    }
    learn_after(facts, stmt);
  }
}

/// Once lavapipe has cut one loop short, it ends every later one after its first iteration. A last loop shows that.
void check_that_loops_finished(GpuKernel& kernel) {
  const auto repeats = [](const Stmt& stmt) { return stmt.as<For>() || stmt.as<While>() || stmt.as<Accumulate>(); };
  if (!any_stmt(kernel.body, repeats)) return;
  kernel.checks_only_loops = kernel.checks().empty();
  const Expr two = fresh_variable("two", Type::u32);  // as a word, so that the driver cannot unroll the loop
  kernel.words.push_back({two, integer(Type::u32, 2)});
  const StoragePtr cell = make_storage("last_step", Storage::Kind::scratch, Type::i32, 1);
  kernel.arrays.push_back({cell, cell, KernelArray::Scope::thread, 1});
  const Expr zero = integer(Type::i32, 0);
  const Expr step = fresh_variable("step", Type::i32);
  const Expr last = fresh_variable("last", Type::i32);
  const std::string text = escape_braces(kernel.title()) +
                           ": lavapipe stops a thread's loops after 65,535 iterations in all. Spread the work over "
                           "more threads or kernels, or use a real GPU";
  kernel.body.push_back({For{step, zero, cast(Type::i32, two), LoopKind::serial, {{Store{cell, {zero}, step}}}}});
  kernel.body.push_back({Let{last, load(cell, {zero})}});
  kernel.body.push_back({Assert{ne(last, zero), {Errc::limit, text}}});
}

/// What the host and the kernels each touch.
struct Sides {
  void add(const Block& block) {
    for (const Stmt& stmt : block) {
      if (is_gpu_loop(stmt)) {
        device.add_all(stmt);
      } else {
        host.add_own(stmt);
        for_each_block(stmt, [&](const Block& inner) { add(inner); });
      }
    }
  }

  Uses host, device;
};

class Offloader {
 public:
  Offloader(DeviceProgram& program, const DeviceTraits& device, bool checked)
      : program_(program), device_(device), checked_(checked), stage_(program.host.name) {}

  void run() {
    Module& module = program_.host;
    loop::Facts facts;
    learn_arguments(facts, module);
    bound_gpu_loops(module.body, facts);
    Sides sides;
    sides.add(module.body);
    for (const Access& use : sides.device) {
      program_.mirrored[use.storage.get()].is_used_by_host = sides.host.find(use.storage) != nullptr;
    }
    program_.host_uses = std::move(sides.host);
    for (const Argument& argument : module.arguments) lay_out(argument);
    for (const Constant& constant : module.constants) lay_out(constant);
    rewrite(module.body);
  }

 private:
  bool is_mirrored(const StoragePtr& storage) const { return program_.mirrored.contains(storage.get()); }

  // Layouts.

  void lay_out(const Argument& argument) {
    const StoragePtr& storage = argument.storage;
    if (!is_mirrored(storage)) return;
    std::vector<Expr>& geometry = program_.mirrored[storage.get()].geometry;
    FlatLayout& layout = layouts_[storage.get()];
    layout.offset = geometry.emplace_back(fresh_variable("offset"));
    for (int d = 0; d < storage->rank; ++d) {
      const Expr stride = geometry.emplace_back(fresh_variable("stride"));
      const std::optional<int64_t> declared = declared_stride(argument.layout, storage->rank, d);
      layout.mins.push_back(buffer_field(Op::buffer_min, storage, d));
      layout.extents.push_back(buffer_field(Op::buffer_extent, storage, d));
      layout.strides.push_back(declared ? index(*declared) : stride);
    }
  }

  void lay_out(const Constant& constant) {
    if (!is_mirrored(constant.storage)) return;
    Allocate shape;
    for (const auto& [min, extent] : constant.dimensions) shape.dimensions.push_back({index(min), index(extent)});
    layouts_[constant.storage.get()] = dense_layout(shape);
    program_.constants.push_back(constant);
  }

  void lay_out(Allocate& allocation, const Location& where, Block& out) {
    const std::string& name = allocation.storage->name;
    if (allocation.memory == Memory::gpu_shared) {
      fail(Errc::bad_schedule, where,
           name +
               " is to be in a block's shared memory, but is stored outside the GPU loops. Compute it at a block loop");
    }
    if (!is_mirrored(allocation.storage)) return;
    if (allocation.memory == Memory::stack || allocation.memory == Memory::registers) {
      fail(Errc::bad_schedule, where,
           name + " is to be on the host's stack or in its registers, but a GPU kernel uses it");
    }
    allocation.memory = Memory::heap;
    for (Allocate::Dimension& dimension : allocation.dimensions) {
      if (is_pure(dimension.extent)) continue;
      const Expr extent = fresh_variable(name + "_extent");
      out.push_back({Let{extent, std::exchange(dimension.extent, extent)}, where});
    }
    layouts_[allocation.storage.get()] = dense_layout(allocation);
  }

  // Host code.

  /// Whether the statement is over when the next begins, and meanwhile leaves every mirror as it is.
  bool is_plain_host_code(const Stmt& stmt) const {
    return !holds_within(stmt, [&](const Stmt& inner) {
      const auto* allocation = inner.as<Allocate>();
      return is_gpu_loop(inner) || inner.as<Task>() != nullptr ||
             (allocation != nullptr && allocation->memory == Memory::gpu_shared);
    });
  }

  void add_transfers(const ForeignPtr& transfer, const Uses& uses, Block& out) const {
    for (const auto& [storage, is_written] : uses) {
      const bool may_change = storage->kind == Storage::Kind::output || storage->kind == Storage::Kind::scratch;
      if (is_mirrored(storage) && may_change && (is_written || transfer == program_.to_host)) {
        out.push_back({CallStage{transfer, {{.storage = storage}}}});
      }
    }
  }

  void rewrite(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (is_gpu_loop(stmt)) {
        add_launch(std::move(stmt), out);
        continue;
      }
      const bool is_plain = is_plain_host_code(stmt);
      const Uses uses = is_plain ? Uses().add_all(stmt) : Uses().add_own(stmt);
      add_transfers(program_.to_host, uses, out);
      if (auto* allocation = stmt.as<Allocate>()) lay_out(*allocation, stmt.where, out);
      if (!is_plain) rewrite_inside(stmt);
      if (auto* loop = stmt.as<While>(); loop != nullptr && !is_plain)
        add_transfers(program_.to_host, uses, loop->body);
      out.push_back(std::move(stmt));
      add_transfers(program_.host_wrote, uses, out);
    }
    block = std::move(out);
  }

  void rewrite_inside(Stmt& stmt) {
    if (is_loop(stmt, LoopKind::parallel)) refuse_writers_on_both_sides(stmt);
    const std::string outer_stage = stage_;
    const auto* production = stmt.as<Produce>();
    if (production != nullptr && !production->storages.empty()) stage_ = production->storages.back()->name;
    for_each_block(stmt, [&](Block& inner) { rewrite(inner); });
    stage_ = outer_stage;
  }

  /// Copies move a whole storage, so one for an iteration's sake would undo what another is writing.
  static void refuse_writers_on_both_sides(const Stmt& loop) {
    Sides sides;
    sides.add(loop.as<For>()->body);
    Uses outside;
    for (const Access& use : outside.add_all(loop)) {
      const Access* by_host = sides.host.find(use.storage);
      const Access* by_device = sides.device.find(use.storage);
      if (by_host == nullptr || by_device == nullptr || !by_host->is_written || !by_device->is_written) continue;
      fail(Errc::bad_schedule, loop.where,
           "both the host and a GPU kernel write " + use.storage->name + " inside the parallel loop over " +
               loop.as<For>()->variable->variable->name + ". Store it inside that loop, or make the loop serial");
    }
  }

  // Kernels.

  void add_launch(Stmt loop, Block& out) {
    const Location where = loop.where.known() ? loop.where : program_.host.where;
    const auto number = std::ssize(program_.kernels);
    GpuKernel& kernel = program_.kernels.emplace_back();
    kernel.where = where;
    kernel.stage = stage_;
    kernel.symbol = symbol_for(number);
    FlatLayouts layouts;
    Uses uses;
    for (const Access& use : uses.add_all(loop)) layouts[use.storage.get()] = layouts_.at(use.storage.get());
    map_to_threads(std::move(loop), kernel, device_);
    flatten(kernel, std::move(layouts), device_, checked_);
    Expr may_launch = narrow_indices(kernel);
    if (device_.has_wide_accesses) add_aligned_copy(kernel);
    if (device_.may_cut_loops_short) check_that_loops_finished(kernel);
    check_parameters(kernel);

    CallStage launch{program_.launch, {{index(number)}}};
    for (const Expr& extent : kernel.grid) {
      launch.arguments.push_back({extent});
      may_launch = either(may_launch, le(extent, index(0)));
    }
    for (const GpuKernel::Word& word : kernel.words) launch.arguments.push_back({word.value});
    for (const KernelArray* array : kernel.buffers()) {
      launch.arguments.push_back({.storage = array->source, .written = array->is_written});
    }
    const std::string text = escape_braces(kernel.title()) +
                             " would need an index past 32 bits. Use smaller buffers, or coordinates nearer to 0";
    out.push_back({Assert{may_launch, {Errc::limit, text}}, where});
    out.push_back({std::move(launch), where});
  }

  void check_parameters(const GpuKernel& kernel) const {
    const int64_t bytes = 8 * (std::ssize(kernel.buffers()) + 1) + 4 * (std::ssize(kernel.words) + runtime_words);
    if (device_.max_parameter_bytes == 0 || bytes <= device_.max_parameter_bytes) return;
    kernel.refuse({},
                  "its buffers and values take " + std::to_string(bytes) + " bytes of parameters, and the limit is " +
                      std::to_string(device_.max_parameter_bytes) + ". Pass the values in a Buffer",
                  Errc::limit);
  }

  /// A name that PTX takes, and that a profiler shows.
  std::string symbol_for(int64_t number) const {
    constexpr size_t max_length = 40;
    std::string symbol = "weft_" + std::to_string(number) + "_";
    for (const char c : stage_.substr(0, max_length)) {
      const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
      symbol += is_plain ? c : '_';
    }
    return symbol;
  }

  DeviceProgram& program_;
  const DeviceTraits& device_;
  bool checked_;
  std::string stage_;
  FlatLayouts layouts_;
};

}  // namespace

std::unique_ptr<DeviceProgram> offload(const Module& module, const DeviceTraits& device, bool checked) {
  auto program = std::make_unique<DeviceProgram>();
  program->host = module;
  Offloader(*program, device, checked).run();
  return program;
}

}  // namespace weft::ir::emit
