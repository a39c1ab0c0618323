// Lowers and emits a pipeline as a backend does, and keeps what is decided on the way.
#pragma once

#include "loop/nest/stage_run.hpp"
#include "loop/plan/notes.hpp"
#include "mlir/host/notes.hpp"

#include <map>
#include <set>

namespace weft::ir::explain {

/// Labels may repeat, and passes copy statements, but every pass keeps a statement's Location. So each thing that is to
/// be known again gets a Location whose file name has an address of its own.
template <class T>
class Tags {
 public:
  Location tag(const Location& where, T* owner) {
    const char* file = files_.emplace_back(where.known() ? where.file : "").c_str();
    owners_[file] = owner;
    return {file, where.line};
  }

  /// Null if the Location is not one of these.
  T* operator[](const Location& where) const { return owners_.contains(where.file) ? owners_.at(where.file) : nullptr; }

 private:
  std::deque<std::string> files_;
  std::unordered_map<const char*, T*> owners_;
};

/// A statement of the last module that writes, allocates or produces, and what the emitter made of it.
struct Emitted {
  const loop::Stmt* stmt = nullptr;
  const loop::Function* function = nullptr;
  const loop::Stage* stage = nullptr;        // of what writes
  std::vector<const loop::For*> loops = {};  // around it, the outermost first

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
  Tags<const loop::Function> functions;
  Tags<const loop::Stage> stages;

  loop::Module first_module, last_module;
  std::deque<Emitted> emitted;
  std::vector<loop::WindowNote> windows;
  /// For each Func that is inlined, the distinct points at which each stage reads it.
  std::map<const loop::Function*, std::map<const loop::Stage*, loop::ExprSet>> inlined;

  /// The box of each stage over the whole call, or what is read of an Input. `region_names` binds the names in them.
  std::unordered_map<const loop::Function*, std::vector<loop::Box>> regions;
  loop::Block region_names;

 private:
  void make_plan(const Pipeline& pipeline);
  void infer_regions();
  void list_statements(loop::Block& block, const loop::Function* produced, std::vector<const loop::For*>& loops);
  void emit_statements();

  Tags<Emitted> statements_;
  Location next_write_;
};

}  // namespace weft::ir::explain
