#include "gradient/step.hpp"

namespace weft::ir::calculus {
namespace {

bool is_bound(const Directive& directive) { return std::holds_alternative<Bound>(directive.action); }

NewImage copy_of(const Image& func, const std::unordered_map<ImagePtr, ImagePtr>& copies) {
  const auto current = [&](const ImagePtr& image) { return copies.contains(image) ? copies.at(image) : image; };
  NewImage copy = new_func(func, func.name, func.types, static_cast<size_t>(func.rank));
  copy->is_inline_reduction = func.is_inline_reduction;
  copy->is_derived = func.is_derived;
  std::ranges::copy_if(func.schedule, std::back_inserter(copy->schedule), is_bound);  // reads may be checked against it
  for (const Definition& definition : func.definitions) {
    Step step = step_of(definition, true);
    step.rewrite(
        [&](const E& e, const E&) { return e->op == Op::load ? read_of(current(e->image), e->operands, e->bits) : e; });
    add_step(*copy, std::move(step));
  }
  if (!func.extern_stage) return copy;
  ExternStage stage = *func.extern_stage;
  for (ExternStage::Argument& argument : stage.arguments)
    argument.image = argument.image ? current(argument.image) : nullptr;
  define_extern(*copy, func.variables, std::move(stage), func.where);
  return copy;
}

}  // namespace

E Step::pure(size_t dimension) const {
  const E& index = indices[dimension];
  return is_var(*index) && std::ranges::count(axes, index, &StepAxis::variable) == 0 ? index : nullptr;
}

Es Step::pure_variables() const {
  Es variables;
  for (size_t d = 0; d < indices.size(); ++d) {
    if (pure(d)) variables.push_back(indices[d]);
  }
  return variables;
}

Es Step::bounds() const {
  Es all;
  for (const StepAxis& axis : axes) all.insert(all.end(), {axis.min, axis.extent});
  return all;
}

Es Step::expressions() const {
  Es all = bounds();
  for (const Es* list : {&indices, &values, &predicates, &stops}) append(all, *list);
  return all;
}

void Step::rewrite(const std::function<E(const E& now, const E& before)>& rule) {
  const Es all = rewritten(expressions(), rule);
  auto next = all.begin();
  for (StepAxis& axis : axes) {
    axis.min = *next++;
    axis.extent = *next++;
  }
  for (Es* list : {&indices, &values, &predicates, &stops}) {
    for (E& each : *list) each = *next++;
  }
}

E Step::ordinal() const {
  E count = integer(0);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    count = count * axis->extent + (axis->variable - axis->min);
  return count;
}

Step step_of(const Definition& definition, bool keeps_vars) {
  Step step{definition.indices, definition.values, {}, definition.predicates, definition.stops, definition.where};
  std::unordered_map<VariablePtr, E> variables;
  for (const E& index : definition.indices) {
    if (is_var(*index) && !keeps_vars) variables[index->variable] = new_var(index->variable->name, step.where);
  }
  for (const Axis& axis : definition.domain ? definition.domain->axes : std::vector<Axis>())
    step.axes.push_back({variables[axis.variable] = new_var(axis.variable->name, step.where), axis.min, axis.extent});
  step.rewrite([&](const E& e, const E&) { return variables.contains(e->variable) ? variables.at(e->variable) : e; });
  return step;
}

void add_step(Image& func, Step step) {
  const auto domain = step.axes.empty() ? nullptr : std::make_shared<Domain>(Domain{{}, step.where});
  Replacements coordinates;
  for (const StepAxis& axis : step.axes) {
    const auto coordinate =
        read(make_variable(Variable::Kind::reduction, Type::i32, axis.variable->variable->name, step.where));
    coordinate->domain = domain;
    domain->axes.push_back({coordinate->variable, axis.min, axis.extent});
    coordinates[axis.variable] = adopted(coordinate);
  }
  // A bound sees the Func as it is before the first step, so it shares no read of it with the steps.
  for (Axis& axis : domain ? std::span(domain->axes) : std::span<Axis>()) {
    for (E* bound : {&axis.min, &axis.extent}) {
      const NodeOrder order({bound, 1});
      *bound = Rewrite(order, [](const E& e) -> E { return e->op == Op::load_self ? copy_node(*e) : e; })(*bound);
    }
  }
  step.rewrite([&](const E& e, const E&) { return coordinates.contains(e) ? coordinates.at(e) : e; });
  define(func, {step.indices, step.values, domain, step.predicates, step.stops, step.where});
}

NewImage new_func(const Image& origin, const std::string& name, std::span<const Type> types, size_t rank) {
  NewImage func = make_image(Image::Kind::func, name, types, rank, origin.where);
  func->float_mode = origin.float_mode;
  func->is_derived = true;
  return func;
}

NewImage new_func(const Image& origin, const std::string& name, const Es& point, const Es& values) {
  std::vector<Type> types;
  for (const E& value : values) types.push_back(value->type);
  NewImage func = new_func(origin, name, types, point.size());
  add_step(*func, {.indices = point,
                   .values = values,
                   .where = origin.definitions.empty() ? origin.where : origin.definitions[0].where});
  return func;
}

Es point_of(const Image& image) { return substituted(read_all(image.variables), {}); }

Es renamed(const Es& variables) {
  Es all;
  for (const E& each : variables) all.push_back(new_var(each->variable->name, each->where));
  return all;
}

Es elements_of(const ImagePtr& image, const Es& indices) {
  Es all;
  for (size_t k = 0; k < image->types.size(); ++k) all.push_back(read_of(image, indices, k));
  return all;
}

std::vector<ImagePtr> images_under(const ImagePtr& root) {
  const ImageOrder order({&root, 1});
  std::vector<ImagePtr> images(order.size());
  images.back() = root;
  for (const Image* image : order) {
    for (const E& e : nodes_of(*image)) {
      if (e->image) images[order.position(e->image.get())] = e->image;
    }
    if (!image->extern_stage) continue;
    for (const ExternStage::Argument& argument : image->extern_stage->arguments) {
      if (argument.image) images[order.position(argument.image.get())] = argument.image;
    }
  }
  return images;
}

ImagePtr without_schedules(const ImagePtr& root, std::unordered_map<ImagePtr, ImagePtr>& copies) {
  std::unordered_set<const Image*> copied;
  for (const ImagePtr& image : images_under(root)) {
    const auto is_copied = [&](const Image* used) { return copied.contains(used); };
    if (image->kind != Image::Kind::func) continue;
    image->readers->is_differentiated = true;
    if (std::ranges::all_of(image->schedule, is_bound) && std::ranges::none_of(images_used_by(*image), is_copied))
      continue;
    copies[image] = copy_of(*image, copies);
    copied.insert(image.get());
  }
  return copies.contains(root) ? copies.at(root) : root;
}

}  // namespace weft::ir::calculus
