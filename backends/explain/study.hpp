// Lowers and emits a pipeline as a backend does, and keeps what is decided on the way.
#pragma once

#include "loop/nest/stage_run.hpp"
#include "loop/plan/notes.hpp"
#include "mlir/host/notes.hpp"

#include <map>
#include <set>

namespace weft::ir::explain {

/// A statement of the last module that writes, allocates or produces, and what the emitter made of it.
struct Emitted {
  const loop::Stmt* stmt = nullptr;
  const loop::Function* function = nullptr;
  const loop::PlannedStage* stage = nullptr;  // of what writes
  std::vector<const loop::For*> loops = {};   // around it, the outermost first

  std::set<int> widths = {};  // in lanes
  std::vector<emit::LanesNote> lane_by_lane = {};
  std::optional<bool> is_on_stack = {};
};

struct Study {
  /// Throws what compiling would. Call it on a large stack.
  Study(const Pipeline& pipeline, const Options& options);

  Options options;
  bool uses_gpu = false;  // then nothing is emitted
  std::unique_ptr<loop::Plan> plan;

  /// Null unless the statement is the Func's own, such as its allocation, and no stage's.
  const loop::Function* function_of(const loop::Stmt& stmt) const;
  const loop::PlannedStage* stage_of(const loop::Stmt& stmt) const;

  loop::Module first_module, last_module;  // after "loops" and "tidy"
  loop::Module flat_module;                // after "flatten", if it uses a GPU
  std::deque<Emitted> emitted;
  std::vector<loop::WindowNote> windows;
  /// For each Func that is inlined, the distinct points at which each stage reads it.
  std::map<const loop::Function*, std::map<const loop::PlannedStage*, loop::ExprSet>> inlined;

  /// The box of each stage over the whole call, or what is read of an Input. `region_names` binds the names in them.
  std::unordered_map<const loop::Function*, std::vector<loop::Box>> regions;
  loop::Block region_names;

 private:
  void make_plan(const Pipeline& pipeline);
  void infer_regions();
  void list_statements(loop::Block& block, const loop::Function* produced, std::vector<const loop::For*>& loops);
  void emit_statements();

  Emitted* listed_at(const loop::Origin& origin);

  loop::Origin next_write_;
};

}  // namespace weft::ir::explain
