#include "explain/describe.hpp"
#include "explain/words.hpp"

namespace weft::ir::explain {

using namespace loop;

namespace {

using Slide = WindowNote::Slide;
using Fold = WindowNote::Fold;

std::string level_of(const Subject& subject, Placement Function::* placement) {
  std::vector<std::string> places;
  for (const Function* copy : subject.copies) {
    for (const Site& site : (copy->*placement).sites) {
      add_once(places, site.stage == nullptr ? "at the root"
                       : site.loop           ? "in " + site.stage->name() + "'s loop over " + name_of(site.loop)
                                             : "at each point of " + site.stage->name());
    }
  }
  return joined(places, " and ");
}

bool is_at_loop(const Placement& placement, LoopKind kind) {
  return std::ranges::any_of(placement.sites, [&](const Site& site) {
    const auto position = site.loop ? site.stage->schedule.position_of(site.loop) : std::nullopt;
    return position && site.stage->schedule.loops[*position].kind == kind;
  });
}

/// Funcs that share their loops have one Produce, which stands for the first.
Count productions_of(const Subject& subject) {
  Count count;
  for (const Emitted& each : subject.study.emitted) {
    const auto leads = [&](const Function* copy) { return copy->fused_with[0] == each.function; };
    if (each.stmt->as<Produce>() != nullptr && std::ranges::any_of(subject.copies, leads))
      count += subject.census[each.stmt];
  }
  return count;
}

std::string how_computed(const Subject& subject) {
  const Function& function = subject.function();
  std::string text = level_of(subject, &Function::compute);
  if (!function.compute.is_root()) text += ", " + counted(productions_of(subject), "time");
  if (subject.is_local()) text += ", because it has updates and is not placed";
  if (function.async != nullptr) text += ", as an async task";
  for (const Function* partner : function.fused_with) {
    if (partner != &function) text += ", sharing loops with " + partner->name;
  }
  return text;
}

std::string memory_of(const Subject& subject, const Emitted& allocation) {
  if (allocation.is_on_stack) return *allocation.is_on_stack ? ", on the stack" : ", on the heap";
  const Function& function = subject.function();
  const bool is_shared_by_default =
      function.memory == Memory::automatic && is_at_loop(function.hoist, LoopKind::gpu_block);
  return function.memory == Memory::gpu_shared || is_shared_by_default ? ", in the GPU's shared memory" : "";
}

/// The largest of the allocations that run.
void describe_allocation(const Subject& subject, Entry& entry) {
  const Function& function = subject.function();
  const Emitted* largest = nullptr;
  std::vector<int64_t> extents;
  for (const Emitted* each : subject.statements) {
    if (each->stmt->as<Allocate>() == nullptr || !subject.census[each->stmt].may_run()) continue;
    const std::vector<int64_t>& own = subject.census.extents.at(each->stmt);
    if (largest != nullptr && !own.empty() && (extents.empty() || volume(own) <= volume(extents))) continue;
    largest = each;
    extents = own;
  }
  std::string text = level_of(subject, &Function::store);
  if (function.hoist.sites != function.store.sites) text += ", but allocated " + level_of(subject, &Function::hoist);
  if (largest == nullptr) {
    text += "; this call allocates none of it";
  } else if (extents.empty()) {
    text += memory_of(subject, *largest) + "; its size depends on a Param or on data";
  } else {
    double bytes = 0;
    std::vector<std::string> types;
    for (const Type type : function.types()) {
      bytes += volume(extents) * size_of(type);
      types.emplace_back(name_of(type));
    }
    text += memory_of(subject, *largest) + ": " + shape(extents) + " of " + joined(types) + ", " + byte_size(bytes);
    entry.caption = byte_size(bytes);
  }
  entry.facts.push_back({"stored", text});
}

std::string reason_not_to_slide(const WindowNote::Dimension& dimension, const std::string& name) {
  const std::string loop = "the loop over " + dimension.loop;
  switch (dimension.slide) {
    case Slide::updated: return "an update is not pure in " + name;
    case Slide::disjoint: return "the iterations of " + loop + " share nothing in " + name;
    default: return loop + " moves another dimension besides " + name + ", or lies outside a loop that overwrites it";
  }
}

std::string how_slid(const Function& function, const WindowNote& window) {
  if (window.depends_on_data) return "no: its region, or whether it is needed, depends on data";
  std::vector<std::string> slides;
  std::vector<std::string> reasons;
  for (size_t d = 0; d < window.dimensions.size(); ++d) {
    const WindowNote::Dimension& dimension = window.dimensions[d];
    const std::string name = name_of(function.labels[d]);
    if (dimension.slide == Slide::slides) {
      slides.push_back("in " + name + ", along the loop over " + dimension.loop);
    } else if (dimension.slide != Slide::still) {
      reasons.push_back(reason_not_to_slide(dimension, name));
    }
  }
  for (const std::string& loop : window.skipped_loops) slides.push_back("once for the whole loop over " + loop);
  if (window.is_cut_short)
    reasons.emplace_back(
        "outer loops start afresh, as it is computed in several places or its bounds are too intricate");
  if (slides.empty())
    return "no: " + (reasons.empty() ? "no loop lies between its storage and it" : joined(reasons, "; "));
  return "yes: " + joined(slides, "; ") + (reasons.empty() ? "" : "; but " + joined(reasons, "; "));
}

std::string reason_not_to_fold(Fold fold, const std::string& name) {
  switch (fold) {
    case Fold::folds: return "a ring in " + name + " would be no smaller, or does not suit every production";
    case Fold::reused: return "a ring in " + name + " would overwrite what another dimension reuses";
    case Fold::aligned: return name + " has align_storage()";
    case Fold::unbounded: return "its window has no small constant extent in " + name + "; fold_storage() can give one";
    case Fold::viewed: return "an extern stage needs it in one piece";
    default: return "";
  }
}

/// A window only proposes a ring. The allocation says whether there is one.
std::string how_folded(const Subject& subject, const std::vector<const WindowNote*>& windows) {
  const Function& function = subject.function();
  std::vector<std::string> rings;
  for_each_stmt(subject.study.first_module.body, [&](const Stmt& stmt) {
    if (stmt.as<Allocate>() == nullptr || subject.study.function_of(stmt) != &function) return;
    for (size_t d = 0; d < function.rank(); ++d) {
      if (const int64_t fold = stmt.as<Allocate>()->dimensions[d].fold; fold != 0)
        add_once(rings, name_of(function.labels[d]) + " is a ring of " + std::to_string(fold));
    }
  });
  if (function.ring_slots > 0) rings.push_back("a ring holds " + std::to_string(function.ring_slots) + " productions");
  if (!rings.empty()) return "yes: " + joined(rings);
  if (function.compute.is_root()) return "no: it is computed all at once";
  if (windows.empty()) return "no: it is stored where it is computed";
  std::vector<std::string> reasons;
  for (const WindowNote* window : windows) {
    for (size_t d = 0; d < function.rank(); ++d)
      add_once(reasons, reason_not_to_fold(window->dimensions[d].fold, name_of(function.labels[d])));
  }
  std::erase(reasons, "");
  return "no: " + (reasons.empty() ? "no loop moves its window" : joined(reasons, "; "));
}

}  // namespace

void describe_placement(const Subject& subject, Entry& entry) {
  entry.facts.push_back({"computed", how_computed(subject)});
  if (!subject.function().is_output) describe_allocation(subject, entry);
}

void describe_windows(const Subject& subject, Entry& entry) {
  const Function& function = subject.function();
  if (function.is_output || subject.is_local()) return;
  std::vector<const WindowNote*> windows;
  std::vector<std::string> slides;
  for (const WindowNote& window : subject.study.windows) {
    if (window.function != &function) continue;
    windows.push_back(&window);
    add_once(slides, how_slid(function, window));
  }
  if (function.compute.is_root()) {
    slides = {"no: it is computed all at once"};
  } else if (function.store.sites == function.compute.sites) {
    slides = {is_at_loop(function.compute, LoopKind::serial) || is_at_loop(function.compute, LoopKind::unrolled)
                  ? "no: it is stored where it is computed; store_at() a loop further out lets iterations share it"
                  : "no: the iterations of the loop that computes it run at once"};
  }
  if (!slides.empty()) entry.facts.push_back({"slid", joined(slides, ". Elsewhere, ")});
  entry.facts.push_back({"folded", how_folded(subject, windows)});
}

}  // namespace weft::ir::explain
