#include "ranks/sweeps.hpp"

#include <algorithm>

namespace weft::detail::ranks {
namespace {

// What a node depends on: a bit for the Var of each dimension, one for data, and one for each of the first axes.
using Uses = uint64_t;
constexpr Uses any_var = (Uses{1} << WEFT_MAX_RANK) - 1, data = any_var + 1;
Uses axis_bit(size_t axis) { return axis < WEFT_MAX_RANK ? data << (axis + 1) : 0; }

class SweepFinder {
 public:
  SweepFinder(const ir::Pipeline& pipeline, FloatMode float_mode) : images_(pipeline.outputs), float_mode_(float_mode) {
    for (size_t i = 0; i < pipeline.inputs.size(); ++i) {
      const ImagePtr& input = pipeline.inputs[i].image;
      if (!input) continue;
      Reach& reach = reach_[input->id] = {.inputs = {i}};
      for (size_t d = 0; d < static_cast<size_t>(input->rank); ++d) reach.dimensions[d] = {{i, d}};
    }
  }

  Sweeps run() && {
    for (const Image* func : images_) {
      for (size_t stage = 0; stage < func->definitions.size(); ++stage) follow(*func, stage);
    }
    return std::move(found_);
  }

 private:
  struct Reach {
    std::array<InputDimensions, WEFT_MAX_RANK> dimensions = {};
    std::set<size_t> inputs;
  };

  static Uses uses_of(const ir::Variable* variable, const Definition& definition) {
    for (size_t d = 0; d < definition.indices.size(); ++d) {
      if (is_pure(definition.indices[d]) && definition.indices[d]->variable.get() == variable) return Uses{1} << d;
    }
    for (size_t a = 0; definition.domain && a < definition.domain->axes.size(); ++a) {
      if (definition.domain->axes[a].variable.get() == variable) return axis_bit(a);
    }
    return 0;
  }

  FloatMode float_mode_of(const Image* func) const {
    while (func->is_inline_reduction && images_.first_reader(func) != nullptr) func = images_.first_reader(func);
    return func->float_mode.value_or(float_mode_);
  }

  void note_index(Sweep& sweep, const Reach& source, size_t dimension, Uses uses) {
    const InputDimensions& reached = source.dimensions[dimension];
    const auto extend = [&](InputDimensions& set) { set.insert(reached.begin(), reached.end()); };
    if ((uses & data) != 0) {
      for (const size_t input : source.inputs) found_.read_by_data.try_emplace(input, sweep.func);
      return;
    }
    for (size_t d = 0; d < WEFT_MAX_RANK; ++d) {
      if ((uses >> d & 1) != 0) extend(reach_[sweep.func->id].dimensions[d]);
    }
    if ((uses & any_var) != 0) return extend(sweep.of_vars);
    for (size_t a = 0; a < sweep.of_axes.size(); ++a) {
      if ((uses & axis_bit(a)) != 0) extend(sweep.of_axes[a]);
    }
  }

  void follow(const Image& func, size_t stage) {
    const Definition& definition = func.definitions[stage];
    Sweep sweep{&func, stage, std::vector<InputDimensions>(definition.domain ? definition.domain->axes.size() : 0)};
    ir::NodeOrder order(definition.values);
    for (const auto* list : {&definition.indices, &definition.predicates, &definition.stops}) order.add(*list);
    std::vector<Uses> uses;
    for (const NodePtr& node : order) {
      Uses own = node->op == Op::variable ? uses_of(node->variable.get(), definition) : 0;
      for (const NodePtr& operand : node->operands) own |= uses[order.position(operand)];
      if (node->op == Op::load) {
        const Reach& source = reach_[node->image->id];
        reach_[func.id].inputs.insert(source.inputs.begin(), source.inputs.end());
        for (size_t d = 0; d < node->operands.size(); ++d)
          note_index(sweep, source, d, uses[order.position(node->operands[d])]);
        own |= source.inputs.empty() ? 0 : data;
      }
      uses.push_back(own);
    }
    sweep.float_mode = float_mode_of(&func);
    if (!std::ranges::all_of(sweep.of_axes, &InputDimensions::empty)) found_.all.push_back(std::move(sweep));
  }

  ir::ImageOrder images_;
  FloatMode float_mode_;
  std::map<uint64_t, Reach> reach_;
  Sweeps found_;
};

}  // namespace

Sweeps find_sweeps(const ir::Pipeline& pipeline, FloatMode float_mode) {
  return SweepFinder(pipeline, float_mode).run();
}

}  // namespace weft::detail::ranks
