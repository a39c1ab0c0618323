#include "loop/nest/calls.hpp"

namespace weft::ir::loop {
namespace {

constexpr int64_t cache_line_bytes = 64;

/// Calls `write` inside loops over a box, which go in the order of the Function's storage. The innermost takes steps.
void for_each_point(Writer& writer, const Function& function, const Box& box, int64_t innermost_step,
                    const std::function<void(const std::vector<Expr>&)>& write) {
  std::vector<Expr> coordinates(function.rank());
  const std::function<void(size_t)> write_loops = [&](size_t remaining) {
    if (remaining == 0) return write(coordinates);
    const size_t d =
        function.storage_order.empty() ? remaining - 1 : static_cast<size_t>(function.storage_order[remaining - 1]);
    const int64_t step = remaining == 1 ? innermost_step : 1;
    const Expr counter = fresh_variable(innermost_step > 1 ? "line" : "element");
    const Expr end = writer.plan().simplify((box.intervals[d].extent() + (step - 1)) / step);
    coordinates[d] = writer.plan().simplify(box.intervals[d].lo + counter * step);
    Block body = writer.nested({{}, counter, index(0), end}, [&] { write_loops(remaining - 1); });
    writer.add(
        For{.variable = counter, .begin = index(0), .end = end, .body = std::move(body), .may_partition = false});
  };
  write_loops(function.rank());
}

/// The buffers of one call. A ring is not in one piece, so the callee gets a copy of its part of that.
class Views {
 public:
  Views(Writer& writer, const Residences& residences) : writer_(writer), residences_(residences) {}

  CallStage::Argument of(const Function& function, const StoragePtr& element, const Box& box, bool is_written) {
    CallStage::Argument view{.written = is_written};
    for (const Interval& interval : box.intervals) {
      view.corner.push_back(writer_.plan().simplify(interval.lo));
      view.box.push_back({view.corner.back(), writer_.plan().simplify(interval.extent())});
    }
    if (std::ranges::all_of(function.dimensions, [](const StorageDimension& each) { return each.fold == 0; })) {
      const Expr first = located(residences_, function, element, view.corner);
      view.storage = first->storage;
      view.corner = first->operands;
      return view;
    }
    Allocate piece{make_storage(element->name + "_piece", Storage::Kind::scratch, element->type, element->rank)};
    for (const Span& span : view.box) piece.dimensions.push_back({span.min, span.extent});
    view.storage = piece.storage;
    writer_.add(std::move(piece), function.where);
    const Piece made{&function, element, view.storage, box};
    is_written ? written_.push_back(made) : copy(made, false);
    return view;
  }

  void copy_back() {
    for (const Piece& piece : written_) copy(piece, true);
  }

 private:
  struct Piece {
    const Function* function;
    StoragePtr element, storage;
    Box box;
  };

  void copy(const Piece& piece, bool is_to_ring) {
    writer_.when(piece.box.when, [&] {
      for_each_point(writer_, *piece.function, piece.box, 1, [&](const std::vector<Expr>& at) {
        Expr from = located(residences_, *piece.function, piece.element, at);
        Expr to = load(piece.storage, at);
        if (is_to_ring) std::swap(from, to);
        writer_.add(Store{to->storage, to->operands, from}, piece.function->where);
      });
    });
  }

  Writer& writer_;
  const Residences& residences_;
  std::vector<Piece> written_;
};

/// The box between two corners, over all the points of the stage's own box.
Box box_read(Plan& plan, const Regions& regions, const PlannedStage& stage, const Box& box, const Expr& first,
             const Expr& last) {
  Footprint footprint{&plan.owner(first->storage), std::vector<Accesses>(1)};
  for (size_t d = 0; d < first->operands.size(); ++d) footprint.accesses[0].indices.push_back({first[d], last[d]});
  Box read = footprint_box(plan, stage, footprint, whole_run(stage, box).first, box.when);
  for (size_t d = 0; d < read.intervals.size(); ++d) {
    Interval& interval = read.intervals[d];
    if (!interval.inexact) continue;
    const Interval& limits = regions.valid(*footprint.source).intervals[d];
    interval = {clamped(interval.lo, limits), clamped(interval.hi, limits)};
  }
  return read;
}

}  // namespace

void write_extern_call(Writer& writer, const Residences& residences, const Regions& regions, const PlannedStage& stage,
                       const Box& box) {
  Plan& plan = writer.plan();
  const Function& function = *stage.owner;
  if (writer.is_inside(LoopKind::vectorized))
    refuse(*function.compute.directive, function.name + " is an extern stage inside a vector loop");
  CallStage call{
      stage.extern_call->function, {}, function.name + (stage.where.known() ? " at " + stage.where.text() : "")};
  Views views(writer, residences);
  auto value = stage.values.begin();
  for (const bool is_buffer : stage.extern_call->is_buffer) {
    const Expr& first = *value++;
    if (!is_buffer && first->reads_memory) {
      fail(Errc::unsupported, stage.where,
           "a scalar argument of the extern stage " + function.name + " reads an image; pass the image");
    }
    call.arguments.push_back(is_buffer ? views.of(plan.owner(first->storage), first->storage,
                                                  box_read(plan, regions, stage, box, first, *value++), false)
                                       : CallStage::Argument{first});
  }
  for (const StoragePtr& element : function.storages) call.arguments.push_back(views.of(function, element, box, true));
  writer.add(std::move(call), stage.where);
  views.copy_back();
}

void write_prefetch(Writer& writer, const Residences& residences, Regions& regions, const StageRun& run,
                    const PrefetchRequest& request) {
  Plan& plan = writer.plan();
  const Directive& directive = *request.directive;
  const std::string& name = std::get<ir::Prefetch>(directive.action).image.name;
  const auto function = std::ranges::find(plan.functions, request.image, &Function::id);
  if (function == plan.functions.end() || !regions.is_read_inside(*function)) {
    refuse(directive, name + " is inlined, or is not read inside the loop over " + request.at->name);
  }
  if (function->is_func() && !function->is_output && !residences.contains(&*function)) {
    refuse(directive, name + " is not stored outside the loop over " + request.at->name);
  }
  const auto from = run.schedule().position_of(request.from);
  if (!from || *from > *run.schedule().position_of(request.at)) {
    refuse(directive,
           "the loop over " + request.from->name + " must be the one over " + request.at->name + ", or outside it");
  }
  Box box = regions.whole(*function).needed;
  const Expr& counter = run.loop_variable(*from);
  const auto loop = std::ranges::find(writer.enclosures(), counter, &Enclosure::variable);
  const auto depth = static_cast<size_t>(loop - writer.enclosures().begin());
  // Only the place moves on. The size stays that of this iteration, which is known to be sane.
  for (Interval& interval : box.intervals) {
    const Expr later = substitute(writer.expanded(interval.lo, depth), {{counter, counter + request.offset}});
    interval = {later, later + interval.extent() - 1};
  }
  writer.when(box.when, [&] {
    const int64_t line = cache_line_bytes / size_of(function->storages[0]->type);
    for_each_point(writer, *function, box, line, [&](const std::vector<Expr>& at) {
      for (const StoragePtr& element : function->storages) {
        const Expr place = located(residences, *function, element, at);
        writer.add(Prefetch{place->storage, place->operands});
      }
    });
  });
}

}  // namespace weft::ir::loop
