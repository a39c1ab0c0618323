#include "ranks/origin.hpp"

#include <weft/ir/validate.hpp>
#include <weft/target.hpp>

#include "ranks/boxes.hpp"
#include "ranks/patches.hpp"
#include "ranks/reductions.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

void keep_elements(Image& image) {
  if (image.kind != Image::Kind::constant) return;
  ir::ConstantData& constant = image.constant;
  const View given{const_cast<char*>(static_cast<const char*>(constant.data)), image.types[0], constant.dims};
  const Allocation kept = allocate_dense(constant.dims, static_cast<size_t>(size_of(given.type)), image.where);
  copy(given, {static_cast<char*>(kept.data), given.type, constant.dims});
  constant.data = kept.data;
  constant.owner = kept.owner;
}

/// A ragged bound is no size: it is read as the pipeline runs.
NodePtr with_params(const NodePtr& size, std::vector<GivenSize>& sizes) {
  const ir::NodeOrder order({&size, 1});
  const auto varies = [](const NodePtr& node) {
    return is_var(*node) || reads_func(*node) || node->op == Op::load_self;
  };
  if (std::ranges::any_of(order, varies)) return size;
  return ir::Rewrite(order, [&](const NodePtr& node) -> NodePtr {
    if (node->op != Op::load || node->image->kind != Image::Kind::input) return node;
    if (!std::ranges::all_of(node->operands, is_uniform))
      ir::fail(Errc::unsupported, node->where,
               "on ranks, a size may read " + node->image->name + " only at an index of integer Params and shapes");
    Digest digest;
    const auto known =
        std::ranges::find(sizes, digest.of(node), [&](const GivenSize& each) { return digest.of(each.read); });
    if (known != sizes.end()) return ir::read(known->param);
    sizes.push_back(
        {node, ir::make_variable(ir::Variable::Kind::parameter, node->type, node->image->name, node->where)});
    return ir::read(sizes.back().param);
  })(size);
}

Names names_in(const ir::Pipeline& pipeline, const std::vector<GivenSize>& sizes) {
  Names names;
  size_t slot = 0;
  for (const ir::PipelineInput& input : pipeline.inputs) {
    if (input.image) names.slots[input.image->id] = slot;
    if (input.scalar) names.scalars[input.scalar] = {slot};
    ++slot;
  }
  for (const ImagePtr& output : pipeline.outputs)
    names.slots[output->id] = std::exchange(slot, slot + output->types.size());
  for (const GivenSize& size : sizes) names.scalars[size.param] = {slot++};
  return names;
}

}  // namespace

bool bounds_channels(const Directive& directive) {
  constexpr int64_t most_channels = 64;
  const auto* const bound = std::get_if<ir::Bound>(&directive.action);
  return bound != nullptr && bound->extent->op == Op::constant &&
         static_cast<int64_t>(bound->extent->bits) <= most_channels;
}

uint32_t cuttable_dimensions(const Image& output) {
  if (output.extern_stage && !output.extern_stage->box.empty()) return 0;
  uint32_t cuttable = pure_dimensions(output);
  for (size_t d = 0; d < output.variables.size(); ++d) {
    const bool is_interleaved = output.layout.interleaved != 0 && d + 1 == output.variables.size();
    const auto fixes_it = [&](const Directive& each) {
      return bounds_channels(each) && std::get<ir::Bound>(each.action).dimension == output.variables[d];
    };
    if (is_interleaved || std::ranges::any_of(output.schedule, fixes_it)) cuttable &= ~(1U << d);
  }
  return cuttable;
}

Origin::Origin(const ir::Pipeline& given, Options given_options, Compiler given_compiler, bool turns_patches)
    : options(std::move(given_options)), compiler(given_compiler) {
  ir::validate(given);
  as_given = copied(given, {.image = keep_elements});
  pipeline = copied(as_given, {.size = [&](const NodePtr& size) { return with_params(size, sizes); }});
  const auto turn_patches = [&](Image& func) {
    const size_t definitions = func.definitions.size();
    needs_new_schedule |= turn_patches_into_selects(func);
    has_turned_patches |= func.definitions.size() < definitions;
  };
  if (turns_patches) pipeline = copied(pipeline, {.image = turn_patches});
  parameters = parameters_of(pipeline);
  names = names_in(pipeline, sizes);
  sweeps = find_sweeps(pipeline, options.float_mode);
  Digest digest;
  Hash all;
  all << pipeline.name << digest.of(pipeline) << options.float_mode << Target(options.target).has_fma();
  for (const GivenSize& size : sizes) all << digest.of(size.read);
  for (const Sweep& sweep : sweeps.all) all << obstacles.emplace_back(obstacle_to_combining(sweep));
  for (const ImagePtr& output : pipeline.outputs) all << cuttable_dimensions(*output);
  hash = all.value();
}

}  // namespace weft::detail::ranks
