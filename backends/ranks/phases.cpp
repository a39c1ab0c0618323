#include "ranks/phases.hpp"

#include "loop/automatic/automatic.hpp"
#include "ranks/reductions.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

using ir::loop::automatic::has_directives;

/// Drops what would make a block, which may have any size, fail or compute past the edge of the whole.
void suit_any_size(Image& func, bool is_output) {
  std::erase_if(func.schedule, [&](const Directive& each) {
    return is_one_of<ir::BoundExtent>(each) ||
           (is_output && is_one_of<ir::Bound, ir::AlignBounds>(each) && !bounds_channels(each));
  });
  for (Directive& directive : func.schedule) {
    auto* const split = std::get_if<ir::Split>(&directive.action);
    if (split != nullptr && split->tail == Tail::round_up) split->tail = Tail::automatic;
  }
}

bool fails_some_shapes(const ir::Pipeline& pipeline) {
  return std::ranges::any_of(ir::ImageOrder(pipeline.outputs), [](const Image* image) {
    return std::ranges::any_of(image->schedule, is_one_of<ir::SpecializeFail>);
  });
}

bool is_read(const Image& func, const ir::Pipeline& pipeline) {
  return std::ranges::any_of(ir::ImageOrder(pipeline.outputs), [&](const Image* reader) {
    return std::ranges::any_of(
               nodes_of(*reader),
               [&](const NodePtr& node) { return node->op == Op::load && node->image.get() == &func; }) ||
           (reader->extern_stage && std::ranges::count(images_used_by(*reader), &func) != 0);
  });
}

bool is_pure_throughout(const Image& func) { return std::popcount(pure_dimensions(func)) == func.rank; }

/// Puts a copy in an output's place. The Func is then computed over whatever its readers need.
void copy_out(ir::Pipeline& pipeline, ImagePtr& output, bool needs_directives) {
  auto& func = const_cast<Image&>(*output);  // it is this file's own copy
  const auto copy =
      ir::make_image(Image::Kind::func, func.name, func.types, static_cast<size_t>(func.rank), func.where);
  copy->variables = ir::fresh_dimensions(func.rank, func.where);
  copy->layout = std::exchange(func.layout, {});
  Definition& definition =
      copy->definitions.emplace_back(Definition{.indices = read_all(copy->variables), .where = func.where});
  for (size_t i = 0; i < func.types.size(); ++i)
    definition.values.push_back(load(output, definition.indices, i, func.where));
  std::erase_if(func.schedule, is_one_of<ir::Bound>);
  if (needs_directives || has_directives(pipeline)) {
    func.schedule.push_back({ir::ComputeAt{{ir::Level::Kind::root}}, "compute_root", func.where});
    if (func.rank > 1)
      copy->schedule.push_back({ir::MarkLoop{copy->variables.back(), ir::LoopKind::parallel}, "parallel", func.where});
  }
  output = copy;
}

ir::Pipeline without_schedule(ir::Pipeline pipeline) {
  for (ir::PipelineInput& input : pipeline.inputs) input.wrappers.clear();
  const auto is_meaning = is_one_of<ir::Bound, ir::TraceLoads, ir::TraceStores>;
  return copied(pipeline, {.image = [&](Image& image) { std::erase_if(image.schedule, std::not_fn(is_meaning)); }});
}

class PhaseCompiler {
 public:
  explicit PhaseCompiler(const Origin& origin)
      : origin_(origin), inputs_(origin.pipeline.inputs), slots_(origin.slots()) {
    phases_.names = origin.names;
    for (const GivenSize& size : origin.sizes) inputs_.push_back({.scalar = size.param});
  }

  Phases run(const std::vector<size_t>& combined) && {
    const auto edit = [&](Image& func) {
      suit_any_size(func, is_output(func));
      for (const size_t sweep : combined) {
        if (origin_.sweeps.all[sweep].func->id == func.id) add_reduction(func, sweep);
      }
    };
    const ir::Pipeline rest = copied(origin_.pipeline, {.image = edit});
    std::ranges::copy(rest.inputs, inputs_.begin());  // with their wrappers as they have been edited
    for (size_t i = 0; i < parts_.size(); ++i) add_phase_of_parts(parts_[i], phases_.reductions[i]);
    add_last_phase(with_all_inputs(rest.outputs));
    return std::move(phases_);
  }

 private:
  bool is_output(const Image& func) const { return phases_.names.slots.contains(func.id); }
  bool is_as_written() const { return origin_.options.schedule == Schedule::as_written; }

  void add_reduction(Image& func, size_t sweep) {
    const Parts& parts = parts_.emplace_back(split_update(func, origin_.sweeps.all[sweep]));
    phases_.reductions.push_back({sweep, slots_, parts.own->types});
    add_input(parts.share);
    for (const ImagePtr& input : parts.of_all) add_input(input);
  }

  void add_input(const ImagePtr& input) {
    inputs_.push_back({.image = input});
    phases_.names.slots[input->id] = slots_++;
  }

  /// A copy of its own, for one phase to change.
  ir::Pipeline with_all_inputs(std::vector<ImagePtr> outputs) const {
    const ir::Pipeline& given = origin_.pipeline;
    return copied({given.name, inputs_, std::move(outputs), given.requirements, given.where}, {});
  }

  /// A scatter must stay within an output, but may miss what is needed of another Func.
  void add_phase_of_parts(const Parts& parts, const Phases::Reduction& reduction) {
    ir::Pipeline pipeline = with_all_inputs({parts.own});
    if (!is_output(*parts.own) && !is_pure_throughout(*parts.own))
      copy_out(pipeline, pipeline.outputs[0], is_as_written());
    add_phase(pipeline, {{reduction.share + 1, reduction.types.size()}}, {});
    phases_.all.back().makes_part = true;
  }

  /// An output must cover what the others read of it, so one that is read is copied out or stays whole.
  void add_last_phase(ir::Pipeline pipeline) {
    std::vector<Output> outputs;
    std::vector<uint64_t> kept;
    const bool may_keep_shapes = !fails_some_shapes(pipeline);
    for (ImagePtr& func : pipeline.outputs) {
      Output& output = outputs.emplace_back(Output{phases_.names.slots.at(func->id), func->types.size(),
                                                   cuttable_dimensions(*func), func->layout.interleaved != 0});
      const bool has_readers = is_read(*func, pipeline);
      if (has_readers && is_pure_throughout(*func)) {
        copy_out(pipeline, func, is_as_written());
        continue;
      }
      if (has_readers) output.cuttable = 0;
      if (may_keep_shapes) kept.push_back(func->id);
    }
    add_phase(pipeline, std::move(outputs), kept);
  }

  /// A directive may name a Func of another phase, or rely on a shape that is now a Param.
  void add_phase(const ir::Pipeline& given, std::vector<Output> outputs, std::span<const uint64_t> kept) {
    const ir::Pipeline pipeline = with_whole_outputs(given, kept, phases_.names);
    Phase phase;
    try {
      phase = compiled(origin_.needs_new_schedule ? without_schedule(pipeline) : pipeline);
      if (origin_.needs_new_schedule && has_directives(pipeline)) phase.refusal = "updates have become selects";
    } catch (const Error& error) {
      if ((error.code() != Errc::bad_schedule && error.code() != Errc::limit) || !has_directives(pipeline)) throw;
      origin_.compiler.compile(origin_.as_given, origin_.options);  // it throws if the user is at fault
      phase = compiled(without_schedule(pipeline));
      phase.refusal = error.what();
    }
    phase.outputs = std::move(outputs);
    phases_.all.push_back(std::move(phase));
  }

  /// The planner goes first, while the shapes of Inputs still tell it what is large.
  Phase compiled(ir::Pipeline pipeline) {
    const Compiler& compiler = origin_.compiler;
    Options options = origin_.options;
    if (compiler.schedule != nullptr) {
      if (!is_as_written() && !has_directives(pipeline)) pipeline = compiler.schedule(pipeline, options);
      options.schedule = Schedule::as_written;
    }
    const Localized local = with_windows(pipeline, phases_.names, false);
    Phase phase{.sources = local.sources, .code = compiler.compile(local.pipeline, options)};
    for (const ir::PipelineInput& input : local.pipeline.inputs)
      phase.inputs.push_back(input.scalar ? std::optional(phases_.names.scalars.at(input.scalar)) : std::nullopt);
    const auto wraps = [](const Source& source) {
      return std::ranges::any_of(source.periods, &std::optional<Period>::has_value);
    };
    if (std::ranges::any_of(local.sources, wraps))
      phase.clamped = compiler.compile(with_windows(pipeline, phases_.names, true).pipeline, options);
    return phase;
  }

  const Origin& origin_;
  std::vector<ir::PipelineInput> inputs_;
  size_t slots_;
  std::vector<Parts> parts_;
  Phases phases_;
};

}  // namespace

Phases compile_phases(const Origin& origin, const std::vector<size_t>& combined) {
  return PhaseCompiler(origin).run(combined);
}

}  // namespace weft::detail::ranks
