// Forward mode. A pure Func gets a tangent beside it. One with updates is copied, with its tangents as more elements,
// so that each step sees the values and the tangents of the steps before it.
#include "gradient/activity.hpp"
#include "gradient/step.hpp"

namespace weft::ir::calculus {
namespace {

class Forward {
 public:
  Forward(const Source& source, const Rules& rules) : source_(source), rules_(rules) {}

  NewImage run(const ImagePtr& root, const ImagePtr& image, const E& value) {
    direction_ = value;
    const std::vector<ImagePtr> images = images_under(root);
    const Activity activity = find_activity(images, source_, rules_);
    for (const ImagePtr& each : images) {
      Tangents& own = tangents_[each.get()];
      const std::vector<bool>& is_active = activity.at(each.get());
      const bool is_source = each == source_.image;
      size_t count = is_source || each->definitions.size() == 1 ? 0 : is_active.size();
      for (size_t k = 0; k < is_active.size(); ++k) {
        if (is_active[k]) own.places[k] = is_source ? k : count++;
      }
      if (!own.places.empty()) own.image = is_source ? image : tangents_of(each, own);
    }
    const Es point = point_of(*root);
    Es values = elements_of(root, point);
    for (E& each : values) each = or_zero(each->type, of_read(each, {}));
    return new_func(*root, root->name + "_along_" + name_of(source_), point, values);
  }

 private:
  struct Tangents {
    ImagePtr image;
    std::map<size_t, size_t> places;  // in that, of each element that has one
  };

  static E or_zero(Type type, const E& tangent) { return tangent ? converted(type, tangent) : zero(type); }

  NewImage tangents_of(const ImagePtr& func, const Tangents& own) {
    const bool is_pure = func->definitions.size() == 1;
    std::vector<Type> types = is_pure ? std::vector<Type>() : func->types;
    for (const auto& [k, place] : own.places) types.push_back(working_type(func->types[k]));
    NewImage made = new_func(*func, func->name + "_tangent", types, static_cast<size_t>(func->rank));
    for (const Definition& definition : func->definitions) {
      Step step = step_of(definition, true);
      Replacements tangents;
      for (const E& e : NodeOrder(step.values)) tangents[e] = is_read(e) ? of_read(e, own) : of_operation(e, tangents);
      Es values = is_pure ? Es() : step.values;
      for (const auto& [k, place] : own.places) values.push_back(or_zero(types[place], tangents[step.values[k]]));
      step.values = std::move(values);
      add_step(*made, std::move(step));
    }
    return made;
  }

  E of_read(const E& e, const Tangents& own) {
    const Tangents& theirs = e->op == Op::load ? tangents_[e->image.get()] : own;
    const auto place = theirs.places.find(e->bits);
    if (place == theirs.places.end()) return nullptr;
    const Type type = working_type(e->type);
    return e->op == Op::load ? converted(type, read_of(theirs.image, e->operands, place->second))
                             : own_read(type, e->operands, place->second);
  }

  E of_operation(const E& e, Replacements& tangents) const {
    const Type type = working_type(e->type);
    if (e->variable) return e->variable == source_.param ? converted(type, direction_) : nullptr;
    Es given;
    for (size_t i = 0; i < e->operands.size(); ++i)
      given.push_back(depends_smoothly_on(*e, i) ? tangents[e->operands[i]] : nullptr);
    if (std::ranges::count(given, nullptr) == std::ssize(given)) return nullptr;
    if (e->op == Op::select)
      return node(Op::select, type, {e->operands[0], or_zero(type, given[1]), or_zero(type, given[2])}, e->bits);
    E sum;
    for (size_t i = 0; i < given.size(); ++i) {
      if (const E term = given[i] ? through(rules_, e, e, i, {converted(type, given[i])}) : nullptr) add_to(sum, term);
    }
    return sum;
  }

  const Source& source_;
  const Rules& rules_;
  E direction_;
  std::unordered_map<const Image*, Tangents> tangents_;
};

}  // namespace
}  // namespace weft::ir::calculus

namespace weft::detail {

std::shared_ptr<ir::Image> derivative_of(const ir::ImagePtr& func, const Source& source, const ir::ImagePtr& image,
                                         const NodePtr& value, const Rules& rules, const Location& where) {
  using namespace ir::calculus;
  ir::note_read({.name = "the derivative"}, func, where);
  if (image) ir::note_read({.name = "the derivative"}, image, where);
  if (value) ir::check_uniform(value, Errc::bad_definition, "the direction of " + source.param->name, where);
  NodeTable nodes;
  const NodeTable::Scope scope(nodes);
  std::unordered_map<ir::ImagePtr, ir::ImagePtr> copies;
  const ir::ImagePtr root = without_schedules(func, copies);
  const Source own{copies.contains(source.image) ? copies.at(source.image) : source.image, source.param};
  return Forward(own, {.of_externs = rules.of_externs}).run(root, image, value ? adopted(value) : nullptr);
}

NodePtr stop_gradient(const NodePtr& given, const Location& where) {
  const auto marker =
      ir::make_node(Op::select, given->type, std::array{ir::number(Type::boolean, 1), given, given}, where);
  marker->message = ir::calculus::stop_marker;
  return marker;
}

}  // namespace weft::detail
