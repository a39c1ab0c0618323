#include "loop/plan/import.hpp"

#include <weft/ir/define.hpp>

#include "loop/math/powers.hpp"
#include "loop/plan/indices.hpp"
#include "loop/support/large_stack.hpp"

#include <cstring>

namespace weft::ir::loop {
namespace {

constexpr int64_t max_constant_bytes = int64_t{1} << 30;

std::string label_of(const Image& image) {
  if (!image.name.empty()) return image.name;
  if (image.kind == Image::Kind::constant) return "table";
  return image.kind == Image::Kind::input ? "input" : "func";
}

std::vector<std::byte> dense_copy(const Image& image) {
  const auto size = static_cast<int64_t>(size_of(image.types[0]));
  int64_t bytes = size;
  for (const weft_dim& dim : image.constant.dims) {
    bytes *= dim.extent;
    if (bytes > max_constant_bytes) {
      fail(Errc::limit, image.where, "a constant Buffer is larger than 1 GiB; pass it as an Input");
    }
  }
  std::vector<std::byte> copy(static_cast<size_t>(bytes));
  for (int64_t i = 0; i < bytes / size; ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (const weft_dim& dim : image.constant.dims) {
      offset += rest % dim.extent * dim.stride;
      rest /= dim.extent;
    }
    std::memcpy(copy.data() + (i * size), static_cast<const std::byte*>(image.constant.data) + (offset * size),
                static_cast<size_t>(size));
  }
  return copy;
}

template <class T>
Range range_of_elements(const std::vector<std::byte>& bytes) {
  Range range{infinity, -infinity};
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    T value;
    std::memcpy(&value, &bytes[at], sizeof(T));
    range = hull(range, {static_cast<Number>(value), static_cast<Number>(value)});
  }
  return range;
}

/// So that one table can index another.
Range range_of_contents(Type type, const std::vector<std::byte>& bytes) {
  if (bytes.empty()) return range_of(type);
  switch (type) {
    case Type::i8: return range_of_elements<int8_t>(bytes);
    case Type::i16: return range_of_elements<int16_t>(bytes);
    case Type::i32: return range_of_elements<int32_t>(bytes);
    case Type::u8: return range_of_elements<uint8_t>(bytes);
    case Type::u16: return range_of_elements<uint16_t>(bytes);
    case Type::u32: return range_of_elements<uint32_t>(bytes);
    default: return range_of(type);
  }
}

}  // namespace

LoopSchedule default_loops(const PlannedStage& stage, const std::vector<VariablePtr>& labels) {
  LoopSchedule schedule;
  for (const ReductionAxis& axis : stage.domain) schedule.variables.push_back({axis.label, axis.variable, true});
  for (size_t d = 0; d < stage.pure.size(); ++d) {
    if (stage.pure[d]) schedule.variables.push_back({labels[d], stage.pure[d], false});
  }
  for (size_t v = schedule.variables.size(); v-- > 0;) schedule.loops.push_back({v});
  return schedule;
}

void define_pure(Plan& plan, Function& function, std::vector<VariablePtr> labels,
                 const std::function<std::vector<Expr>(const std::vector<Expr>&)>& values) {
  PlannedStage& stage = plan.add_stage(function, function.where);
  for (const VariablePtr& label : labels) stage.pure.push_back(plan.coordinate(label->name));
  stage.indices = stage.pure;
  stage.values = values(stage.pure);
  stage.schedule = default_loops(stage, labels);
  function.labels = std::move(labels);
}

Importer::Importer(Plan& plan, const Pipeline& pipeline) : plan_(plan) {
  plan.module.name = pipeline.name;
  plan.module.where = pipeline.where;
  declare_arguments(pipeline);
  for (const Requirement& requirement : pipeline.requirements) {
    const Expr condition = uniform(requirement.condition, "a requirement", requirement.where);
    plan.entry.push_back(
        {.value = condition,
         .message = {Errc::requirement_failed, place_of(requirement.where) + escape_braces(requirement.message)}});
    plan.facts.assume(condition);
  }
  for (const ImagePtr& output : pipeline.outputs) function_of(*output);
}

void Importer::declare_arguments(const Pipeline& pipeline) {
  const auto add_buffers = [&](const Image& image, Storage::Kind kind) -> Function& {
    Function& function = plan_.add_function(label_of(image), image.types, static_cast<size_t>(image.rank), kind);
    function.kind = image.kind;
    function.id = image.id;
    function.where = image.where;
    function.labels = image.variables;
    functions_[image.id] = &function;
    for (const StoragePtr& storage : function.storages) {
      plan_.module.arguments.push_back({.storage = storage, .layout = image.layout});
      plan_.facts.bind_argument(storage);
    }
    return function;
  };
  for (const PipelineInput& input : pipeline.inputs) {
    if (input.image) {
      add_buffers(*input.image, Storage::Kind::input);
      continue;
    }
    const Expr variable = fresh_variable(input.scalar->name.empty() ? "param" : input.scalar->name, input.scalar->type);
    variables_[input.scalar.get()] = variable;
    plan_.module.arguments.push_back({.variable = variable});
  }
  for (const ImagePtr& output : pipeline.outputs) {
    plan_.outputs.push_back(&add_buffers(*output, Storage::Kind::output));
    plan_.outputs.back()->is_output = true;
  }
}

Function& Importer::declare(const Image& placeholder, const std::vector<Type>& types, size_t rank) {
  Function& function = plan_.add_function(label_of(placeholder), types, rank, Storage::Kind::scratch);
  function.id = placeholder.id;
  function.where = placeholder.where;
  return function;
}

Function& Importer::function_of(const Image& image) {
  if (image.kind == Image::Kind::constant) return constant_function(image);
  Function*& known = functions_[image.id];
  if (known == nullptr) known = &declare(image, image.types, static_cast<size_t>(image.rank));
  Function& function = *known;
  if (defined_.insert(image.id).second) {
    if (function.is_func()) define(function, image);
    imported_.emplace_back(&function, &image);
  }
  return function;
}

Function& Importer::constant_function(const Image& image) {
  std::vector<int64_t> view{reinterpret_cast<intptr_t>(image.constant.data), static_cast<int64_t>(image.types[0])};
  for (const weft_dim& dim : image.constant.dims) view.insert(view.end(), {dim.min, dim.extent, dim.stride});
  Function*& known = constants_[view];
  if (known != nullptr) return *known;
  known = &plan_.add_function(label_of(image), image.types, image.constant.dims.size(), Storage::Kind::constant);
  known->kind = Image::Kind::constant;
  known->where = image.where;
  for (const weft_dim& dim : image.constant.dims) known->constant_shape.push_back({dim.min, dim.extent});
  auto bytes = std::make_shared<const std::vector<std::byte>>(dense_copy(image));
  plan_.facts.bind_contents(known->storages[0], range_of_contents(image.types[0], *bytes));
  plan_.module.constants.push_back({known->storages[0], known->constant_shape, std::move(bytes)});
  return *known;
}

void Importer::define(Function& function, const Image& image) {
  function.labels = image.variables;
  function.why_scheduled_so = image.why_scheduled_so;
  function.float_mode = *image.float_mode;
  if (image.extern_stage) define_extern_stage(function, image);
  for (const Definition& definition : image.definitions) define_stage(function, definition);
  for (const PlannedStage& stage : function.stages) {
    for (Function* source : sources_of(plan_, stage.expressions())) {
      const bool listed = !source->named_readers.empty() && source->named_readers.back() == &function;
      if (source != &function && !listed) source->named_readers.push_back(&function);
    }
  }
}

void Importer::define_stage(Function& function, const Definition& definition) {
  PlannedStage& stage = plan_.add_stage(function, definition.where);
  const Function* self = stage.number == 0 ? nullptr : &function;
  if (definition.domain) stage.domain = axes_of(*definition.domain, self);
  std::vector<VariablePtr> labels;
  for (const NodePtr& node : definition.indices) {
    stage.indices.push_back(index_expression(node, self));
    const bool is_var = node->op == Op::variable && node->variable->kind == ir::Variable::Kind::pure;
    const bool is_pure = is_var && std::ranges::count(stage.pure, stage.indices.back()) == 0;
    stage.pure.push_back(is_pure ? stage.indices.back() : Expr());
    labels.push_back(node->variable);
  }
  for (const NodePtr& node : definition.values) stage.values.push_back(expression(node, self));
  for (const NodePtr& node : definition.predicates) stage.predicates.push_back(expression(node, self));
  for (const NodePtr& node : definition.stops) stage.stops.push_back(expression(node, self));
  stage.schedule = default_loops(stage, labels);
}

void Importer::define_extern_stage(Function& function, const Image& image) {
  PlannedStage& stage = plan_.add_stage(function, image.where);
  for (const VariablePtr& variable : image.variables) stage.pure.push_back(coordinate(variable));
  stage.indices = stage.pure;
  stage.extern_call = ExternCall{image.extern_stage->function};
  function.is_viewed = true;
  for (const ExternStage::Argument& argument : image.extern_stage->arguments) {
    if (!argument.image) {
      stage.extern_call->is_buffer.push_back(false);
      stage.values.push_back(expression(argument.scalar, nullptr));
      continue;
    }
    for (const StoragePtr& storage : function_of(*argument.image).storages) {
      stage.extern_call->is_buffer.push_back(true);
      for (const auto* corner : {&argument.first, &argument.last}) {
        std::vector<Expr> indices;
        for (const NodePtr& node : *corner) indices.push_back(index_expression(node, nullptr));
        stage.values.push_back(load(storage, std::move(indices)));
      }
    }
  }
}

std::vector<ReductionAxis> Importer::axes_of(const Domain& domain, const Function* self) {
  const auto bound = [&](const NodePtr& node) {
    const bool varies = std::ranges::any_of(NodeOrder({&node, 1}), [](const NodePtr& part) {
      return is_var(*part) || reads_func(*part) || part->op == Op::load_self;
    });
    return varies ? index_expression(node, self) : uniform(node, "a bound of an RDom", domain.where);
  };
  if (!domains_.contains(&domain)) {
    std::vector<ReductionAxis> axes;
    for (const Axis& axis : domain.axes) {
      const Expr first = bound(axis.min);
      axes.push_back(plan_.reduction_axis(axis.variable, first, bound(axis.extent)));
    }
    return domains_[&domain] = std::move(axes);
  }
  // A clone shares the domain, but its bounds may read the clone itself.
  std::vector<ReductionAxis> axes = domains_.at(&domain);
  for (size_t a = 0; a < axes.size(); ++a) {
    if (!axes[a].is_ragged) continue;
    axes[a].min = bound(domain.axes[a].min);
    axes[a].extent = bound(domain.axes[a].extent);
  }
  return axes;
}

const Expr& Importer::variable_of(const VariablePtr& axis, const Domain& domain) const {
  return std::ranges::find(domains_.at(&domain), axis, &ReductionAxis::label)->variable;
}

Expr Importer::coordinate(const VariablePtr& variable) {
  Expr& known = variables_[variable.get()];
  if (!known) known = plan_.coordinate(variable->name);
  return known;
}

Expr Importer::uniform(const NodePtr& node, const std::string& role, Location where) {
  const Expr value = expression(node, nullptr);
  for_each_node(value, [&](const Expr& e) {
    const bool reads_func = e->op == Op::load && plan_.owner(e->storage).is_func();
    if (reads_func || (e->op == Op::variable && e->type == Type::index)) {
      fail(Errc::bad_schedule, where,
           role + " depends on " + (reads_func ? e->storage->name : e->variable->name) +
               ", but must be the same everywhere: use only numbers, Params and the shapes of arguments");
    }
  });
  Expr exact = exact_uniform(plan_, value, where);
  if (is_pure(exact)) return exact;
  // Regions treat whatever reads memory as unknown. A name makes the value known.
  const Expr variable = fresh_variable("given", value->type);
  plan_.entry.push_back({variable, cast(value->type, exact)});
  return cast(exact->type, variable);
}

Expr Importer::index_expression(const NodePtr& node, const Function* self) {
  const Expr value = expression(node, self);
  return value->op == Op::cast && value[0]->type == Type::index ? value[0] : cast(Type::index, value);
}

Expr Importer::expression(const NodePtr& node, const Function* self) {
  if (const auto found = converted_.find({node.get(), self}); found != converted_.end()) return found->second;
  if (++depth_ > max_expression_depth) {
    fail(Errc::limit, node->where,
         "the pipeline is nested more than " + std::to_string(max_expression_depth) +
             " operations deep; use a reduction in place of a very long expression");
  }
  detail::need_stack_for(depth_);
  Expr result = convert(*node, self);
  --depth_;
  converted_.emplace(std::pair(node.get(), self), result);
  return result;
}

Expr Importer::shape_field(const ir::Node& node) {
  const Function& function = *functions_.at(node.image ? node.image->id : node.output_id);
  const Expr field = buffer_field(node.op, function.storages[0], static_cast<int>(node.bits));
  return cast(node.type, field);
}

Expr Importer::convert(const ir::Node& node, const Function* self) {
  NodeFields fields{.op = node.op, .type = node.type, .bits = node.bits};
  switch (node.op) {
    case Op::variable:
      if (!node.domain) return cast(node.type, coordinate(node.variable));
      return cast(node.type, variable_of(node.variable, *node.domain));
    case Op::buffer_min:
    case Op::buffer_extent:
    case Op::buffer_stride: return shape_field(node);
    case Op::load:
    case Op::load_self: {
      const Function& source = node.op == Op::load ? function_of(*node.image) : *self;
      for (const NodePtr& operand : node.operands) fields.operands.push_back(index_expression(operand, self));
      return load(source.storages[node.bits], std::move(fields.operands));
    }
    case Op::call_extern:
      fields.foreign = foreign_.try_emplace(node.foreign->symbol, node.foreign).first->second;
      break;
    case Op::require:
    case Op::print: {
      const std::string place = node.op == Op::require ? place_of(node.where) : "";
      fields.message = std::make_shared<const Message>(Message{Errc::requirement_failed, place + node.message});
      break;
    }
    default: break;
  }
  for (const NodePtr& operand : node.operands) fields.operands.push_back(expression(operand, self));
  return with_written_exponent(make(std::move(fields)));
}

}  // namespace weft::ir::loop
