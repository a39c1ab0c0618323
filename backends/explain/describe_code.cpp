#include "explain/describe.hpp"
#include "explain/words.hpp"
#include "loop/ir/accesses.hpp"

namespace weft::ir::explain {

using namespace loop;
using emit::LanesNote;

namespace {

// Slow code that less of a stage runs is its edges, which are meant to be small rather than fast.
constexpr double least_share_for_attention = 0.25;
constexpr double many_points = 100'000;

using Writes = std::vector<const Emitted*>;

Writes writes_of(const Subject& subject, int stage) {
  Writes writes;
  std::ranges::copy_if(subject.statements, std::back_inserter(writes),
                       [&](const Emitted* each) { return each->stage != nullptr && each->stage->number == stage; });
  return writes;
}

Count points_by(const Subject& subject, const Emitted& write) {
  const Count stores = subject.census[write.stmt];
  const auto elements = static_cast<double>(subject.function().storages.size());
  return {stores.times / elements, stores.in_short_vectors / elements, stores.certainty};
}

const For* vector_loop_around(const Emitted& write) {
  const auto found = std::ranges::find(write.loops, LoopKind::vectorized, &For::kind);
  return found == write.loops.end() ? nullptr : *found;
}

std::string how_parallel(const Writes& writes) {
  std::vector<std::string> parts;
  for (const Emitted* write : writes) {
    for (const For* around : write->loops) {
      const std::string& name = around->variable->variable->name;
      if (around->kind == LoopKind::parallel) add_once(parts, "threads over " + name);
      if (around->kind == LoopKind::gpu_block) add_once(parts, "GPU blocks over " + name);
      if (around->kind == LoopKind::gpu_thread) add_once(parts, "GPU threads over " + name);
    }
  }
  return parts.empty() ? "no" : "yes: " + joined(parts);
}

/// The emitter has shown that the loop is scalar. This only looks for the cause.
std::string reason_to_scalarize(const For& vector_loop) {
  const auto holds = [&](bool (*test)(const Stmt&)) { return any_stmt(vector_loop.body, test); };
  if (holds([](const Stmt& s) { return s.as<While>() != nullptr; })) return "it holds a while loop";
  const bool varies_in_size = holds([](const Stmt& s) {
    const auto is_fixed = [](const Allocate::Dimension& dimension) {
      return constant_of(dimension.extent).has_value();
    };
    return s.as<Allocate>() != nullptr && !std::ranges::all_of(s.as<Allocate>()->dimensions, is_fixed);
  });
  if (varies_in_size) return "a Func is stored inside it, with a size that differs between lanes";
  return "it never has two iterations, or the values in it are alike in every lane";
}

bool asks_for_vectors(const PlannedStage& stage) {
  return std::ranges::any_of(stage.schedule.branches(), [](const LoopSchedule* branch) {
    return std::ranges::count(branch->loops, LoopKind::vectorized, &ScheduledLoop::kind) != 0;
  });
}

Fact why_scalar(const Subject& subject, const Writes& writes, const Count& all) {
  for (const Emitted* write : writes) {
    const For* vector_loop = vector_loop_around(*write);
    if (vector_loop == nullptr) continue;
    if (subject.study.uses_gpu)
      return {"vectorized", "a vector loop of " + std::to_string(vector_loop->max_extent) + " lanes"};
    return {"vectorized", "no: the vector loop around it is scalarized, because " + reason_to_scalarize(*vector_loop),
            true};
  }
  if (asks_for_vectors(*writes[0]->stage)) return {"vectorized", "no: its vector loop never fills a vector", true};
  return {"vectorized", "no: the schedule puts it in no vector loop",
          !subject.study.uses_gpu && all.is_known() && all.times >= many_points};
}

Fact how_vectorized(const Subject& subject, const Writes& writes, const Count& all) {
  std::vector<std::string> widths;
  double in_vectors = 0;
  bool has_scalar_code = false;
  for (const Emitted* write : writes) {
    const int lanes = write->widths.empty() ? 1 : *write->widths.rbegin();
    has_scalar_code |= write->widths.contains(1);
    if (lanes == 1) continue;
    add_once(widths, std::to_string(lanes));
    const Count points = points_by(subject, *write);
    // Without masks, the emitter adds a scalar copy for short vectors.
    in_vectors += points.times - (write->widths.contains(1) ? points.in_short_vectors : 0);
  }
  if (widths.empty()) return why_scalar(subject, writes, all);
  const std::string lanes = joined(widths, " or ") + " lanes";
  if (!all.is_known() && has_scalar_code)
    return {"vectorized", lanes + ", beside scalar code; the share of each depends on a Param or on data"};
  const double share = all.is_known() && all.times > 0 ? in_vectors / all.times : 1;
  if (share > 1 - 1e-9) return {"vectorized", "yes: " + lanes};
  return {"vectorized",
          (share > 0 ? "partly: " : "no: ") + percent(share) + " of its points are in vectors of " + lanes +
              ", and the rest run in the scalar code for edges, small sizes or other specializations",
          1 - share >= least_share_for_attention};
}

std::string cause_of(const LanesNote& note) {
  switch (note.cause) {
    case LanesNote::Cause::data: return "the index depends on data";
    case LanesNote::Cause::unknown_stride: return "the stride between lanes is known only at run time";
    case LanesNote::Cause::mask: return "only some lanes are active, and the target has no masks for this type";
    case LanesNote::Cause::pattern: return "the lanes' indices are unevenly spaced";
    default: break;
  }
  if (note.stride == 0) return "all lanes name one element";
  return note.stride == 1 ? "the update is atomic" : "the lanes are " + std::to_string(note.stride) + " elements apart";
}

Fact fact_of(const LanesNote& note) {
  const std::string when = note.is_fallback ? ", only where a test at run time rules out a dense access" : "";
  const std::string why = when + ", because " + cause_of(note);
  switch (note.kind) {
    case LanesNote::Kind::gather_instruction: return {"gather", "from " + note.name + why};
    case LanesNote::Kind::loads: return {"gather", "from " + note.name + ", by a load for each lane" + why};
    case LanesNote::Kind::stores: return {"scatter", "to " + note.name + ", by a store for each lane" + why};
    case LanesNote::Kind::updates: return {"scalarized", note.name + " is updated lane by lane" + why};
    default: return {"scalarized", note.name + "() is called for each lane"};
  }
}

void add_lane_by_lane(const Subject& subject, const Writes& writes, const Count& all, std::vector<Fact>& facts) {
  struct Remark {
    Fact fact;
    double points = 0;
    const Emitted* latest = nullptr;
  };
  std::map<std::string, Remark> findings;
  for (const Emitted* write : writes) {
    if (!subject.census[write->stmt].may_run()) continue;
    for (const LanesNote& note : write->lane_by_lane) {
      Fact fact = fact_of(note);
      fact.needs_attention = !note.is_fallback && note.cause != LanesNote::Cause::mask;
      Remark& finding = findings.try_emplace(fact.text, Remark{fact}).first->second;
      if (std::exchange(finding.latest, write) != write) finding.points += points_by(subject, *write).times;
    }
  }
  for (auto& [text, finding] : findings) {
    const double share = all.is_known() && all.times > 0 ? finding.points / all.times : 1;
    if (share < 1 - 1e-9) finding.fact.text += " (in code that computes " + percent(share) + " of its points)";
    finding.fact.needs_attention &= share >= least_share_for_attention;
    facts.push_back(finding.fact);
  }
}

/// Null unless the operation takes many times what a product does.
const char* cost_of(const Expr& e) {
  if (e->op == Op::pow) return "pow, whose exponent is not a small whole number, takes a logarithm and an exponential";
  if (e->op == Op::hypot) return "hypot scales its operands against overflow, which sqrt(a * a + b * b) does not";
  const bool is_long_division =
      (e->op == Op::div || e->op == Op::mod) && (e->type == Type::i64 || e->type == Type::u64);
  return is_long_division && e[1]->op != Op::constant ? "a 64-bit division has no vector instruction" : nullptr;
}

void add_costly_operations(const Subject& subject, const Writes& writes, const Count& all, std::vector<Fact>& facts) {
  std::vector<std::string> causes;
  for (const Emitted* write : writes) {
    if (!subject.census[write->stmt].may_run()) continue;
    for_each_node(roots_of(*write->stmt), [&](const Expr& e) {
      if (const char* cause = e->reads_memory ? cost_of(e) : nullptr) add_once(causes, cause);
    });
  }
  for (const std::string& cause : causes)
    facts.push_back({"costly", cause, !all.is_known() || all.times >= many_points});
}

}  // namespace

Count points_of(const Subject& subject, int stage) {
  Count all;
  for (const Emitted* write : writes_of(subject, stage)) all += points_by(subject, *write);
  return all;
}

void describe_code(const Subject& subject, const PlannedStage& stage, Entry& entry) {
  const Writes writes = writes_of(subject, stage.number);
  if (writes.empty()) return;
  std::vector<Fact> facts{{"parallel", how_parallel(writes)}};
  if (writes[0]->stmt->as<CallStage>() == nullptr) {
    const Count all = points_of(subject, stage.number);
    facts.push_back(how_vectorized(subject, writes, all));
    add_lane_by_lane(subject, writes, all, facts);
    add_costly_operations(subject, writes, all, facts);
  }
  for (Fact& fact : facts) add_fact(entry, stage, std::move(fact));
}

}  // namespace weft::ir::explain
