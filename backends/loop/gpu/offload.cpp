#include "loop/gpu/launch.hpp"
#include "loop/gpu/passes.hpp"
#include "loop/passes/context.hpp"

namespace weft::ir::loop {
namespace {

/// Sets the max_extent of each GPU loop, while the conditions around it are still there to prove it.
void bound_gpu_loops(Block& block, Facts& facts) {
  for (Stmt& stmt : block) {
    if (holds_within(stmt, is_gpu_loop)) {
      auto* loop = stmt.as<For>();
      if (is_gpu_loop(stmt)) {
        const std::optional<int64_t> most = facts.upper_bound(Linear(loop->end - loop->begin));
        const int64_t useful = loop->kind == LoopKind::gpu_block ? 1 << 10 : 1 << 24;
        const bool is_constant = Linear(loop->end - loop->begin).is_constant();
        loop->max_extent = most && (*most <= useful || is_constant) ? std::max<int64_t>(*most, 1) : 0;
      }
      for_each_block(stmt, [&](Block& body) {
        const Facts::Scope scope(facts);
        if (loop != nullptr) facts.bind_loop(loop->variable, loop->begin, loop->end);
        if (const auto* branch = stmt.as<If>()) facts.assume(branch->condition, &body == &branch->then_body);
        bound_gpu_loops(body, facts);
      });
    }
    learn_after(facts, stmt);
  }
}

void remove_copies(Block& block) {
  std::erase_if(block, is_a<Copy>);
  for (Stmt& stmt : block) for_each_block(stmt, remove_copies);
}

class Offloader {
 public:
  explicit Offloader(Module& module) : module_(module), stage_(module.name) {}

  void run() {
    Facts facts;
    learn_arguments(facts, module_);
    bound_gpu_loops(module_.body, facts);
    sides_.add(module_.body);
    rewrite(module_.body);
  }

 private:
  bool is_mirrored(const StoragePtr& storage) const { return sides_.device.find(storage) != nullptr; }

  /// Kernels will compute addresses from the extents, so those must keep their values.
  void place(Allocate& allocation, const Origin& where, Block& out) const {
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
  }

  /// Whether the statement is over when the next begins, and meanwhile leaves every mirror as it is.
  bool is_plain_host_code(const Stmt& stmt) const {
    return !holds_within(stmt, [&](const Stmt& inner) {
      const auto* allocation = inner.as<Allocate>();
      return is_gpu_loop(inner) || is_a<Launch>(inner) || inner.as<Task>() != nullptr ||
             (allocation != nullptr && allocation->memory == Memory::gpu_shared);
    });
  }

  void add_copies(Copy::Kind kind, const Uses& uses, Block& out) const {
    for (const auto& [storage, is_written] : uses) {
      if (is_mirrored(storage) && is_writable(*storage) && (is_written || kind == Copy::Kind::to_host)) {
        out.push_back({Copy{storage, kind}});
      }
    }
  }

  void rewrite(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      if (is_gpu_loop(stmt)) stmt = launch_of(std::move(stmt));
      if (is_a<Launch>(stmt)) {
        out.push_back(std::move(stmt));
        continue;
      }
      const bool is_plain = is_plain_host_code(stmt);
      const Uses uses = is_plain ? Uses().add_all(stmt) : Uses().add_own(stmt);
      add_copies(Copy::Kind::to_host, uses, out);
      if (auto* allocation = stmt.as<Allocate>()) place(*allocation, stmt.where, out);
      if (!is_plain) rewrite_inside(stmt);
      // These test their condition again after each iteration.
      if (!is_plain && (is_a<While>(stmt) || (is_a<For>(stmt) && stmt.as<For>()->only_while)))
        for_each_block(stmt, [&](Block& body) { add_copies(Copy::Kind::to_host, uses, body); });
      out.push_back(std::move(stmt));
      add_copies(Copy::Kind::host_wrote, uses, out);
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
    SideUses sides;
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

  Stmt launch_of(Stmt loop) const {
    const Origin where = loop.where.known() ? loop.where : Origin(module_.where);
    Launch launch{.stage = stage_};
    launch.body.push_back(std::move(loop));
    return {std::move(launch), where};
  }

  Module& module_;
  std::string stage_;
  SideUses sides_;
};

}  // namespace

void refuse_gpu_loops(const Module& module) {
  for_each_stmt(module.body, [&](const Stmt& stmt) {
    if (!is_gpu_loop(stmt) && !is_a<Launch>(stmt)) return;
    fail(Errc::unsupported, stmt.where.known() ? stmt.where : Origin(module.where),
         "this backend cannot run a loop over gpu_blocks or gpu_threads, or a launch: use parallel, vectorize or "
         "range");
  });
}

void offload(Module& module, const LowerOptions& options) {
  remove_copies(module.body);
  if (options.device) {
    Offloader(module).run();
  } else {
    refuse_gpu_loops(module);
  }
}

}  // namespace weft::ir::loop
