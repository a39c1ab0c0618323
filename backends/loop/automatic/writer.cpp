#include "loop/automatic/writer.hpp"

namespace weft::ir::loop::automatic {

Writer::Writer(const Algorithm& algorithm) : algorithm_(algorithm) {
  for (const Part& part : algorithm.parts) {
    if (part.has_guessed_stride || (part.is_guessed && part.function->is_output)) guessed_.push_back(&part);
  }
}

Overlay Writer::run() {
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

Log Writer::log_of(const Part& part, int stage) {
  return {overlay_[part.function->id].directives, labels_, part.function->where, stage};
}

Level Writer::level_in(const Function& function, int stage, const VariablePtr& loop) {
  return {Level::Kind::loop, {function.id, function.name}, function.stages.size() == 1 ? -1 : stage, loop};
}

void Writer::lay_out(const Log& log, const Loops& dimensions, const std::vector<size_t>& first) {
  Loops order;
  for (const size_t d : first) order.push_back(dimensions[d]);
  std::ranges::copy_if(dimensions, std::back_inserter(order),
                       [&](const VariablePtr& each) { return std::ranges::count(order, each) == 0; });
  if (order != dimensions) log.add("reorder_storage", ReorderStorage{order});
}

void Writer::unroll_channels(const Part& part, const PlannedStage& stage, Nest& nest) {
  for (const Unrolled& each : part.unrolled) {
    if (each.count > 1) nest.split_off(label_of(stage, each.dimension), each.count, LoopKind::unrolled);
  }
}

std::shared_ptr<Image> Writer::placeholder(const Function& source, const std::string& suffix, Loops variables,
                                           std::string reason) {
  auto image =
      make_image(Image::Kind::placeholder, source.name + suffix, source.types(), variables.size(), source.where);
  image->variables = std::move(variables);
  image->why_scheduled_so = std::move(reason);
  return image;
}

void Writer::attach_copy(const Part& part) {
  Additions& own = overlay_.at(part.copy->function->id);
  const auto copy = placeholder(*part.function, "_in", part.function->labels, own.reason);
  copy->id = part.copy->function->id;
  copy->schedule = std::move(own.directives);
  // It comes first, as it would by hand: the Func's other directives name it.
  std::vector<Directive>& log = overlay_[part.function->id].directives;
  log.insert(log.begin(), {Wrap{{}, false, copy}, "in", part.function->where});
}

NodePtr Writer::has_shape(const Part& argument, Op field, size_t dimension, int64_t value) const {
  const auto shape = make_node(field, field == Op::buffer_stride ? Type::i64 : Type::i32, {}, argument.function->where);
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

void Writer::specialize(const Log& log, const Body& body) const {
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

}  // namespace weft::ir::loop::automatic
