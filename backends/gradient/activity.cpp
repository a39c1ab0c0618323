#include "gradient/activity.hpp"

namespace weft::ir::calculus {
namespace {

struct Obstacle {
  Location where;
  std::string reason;
};

struct Dependence {
  bool is_smooth = false;
  /// On the way from the source. An integer has one if it holds the bits of a float that changes.
  const Obstacle* obstacle = nullptr;

  void include(const Dependence& other) {
    is_smooth |= other.is_smooth;
    obstacle = obstacle != nullptr ? obstacle : other.obstacle;
  }
  bool operator==(const Dependence&) const = default;
};
using Dependences = std::vector<Dependence>;

class ActivityFinder {
 public:
  ActivityFinder(const Source& source, const Rules& rules) : source_(source), rules_(rules) {}

  Activity run(const std::vector<ImagePtr>& images) {
    Activity activity;
    for (const ImagePtr& image : images) {
      const Dependences& own = found_[image.get()] = of_image(*image);
      for (const Dependence& each : own) activity[image.get()].push_back(each.is_smooth);
    }
    const Image& root = *images.back();
    for (size_t k = 0; k < root.types.size(); ++k) {
      const Obstacle* obstacle = found_[&root][k].obstacle;
      if (obstacle == nullptr || !is_float(root.types[k])) continue;
      fail(Errc::bad_definition, obstacle->where,
           root.name + " cannot be differentiated with respect to " + name_of(source_) + ": " + obstacle->reason);
    }
    return activity;
  }

 private:
  Dependence blocked(const Location& where, std::string reason) {
    return {false, obstacles_.emplace_back(std::make_unique<Obstacle>(Obstacle{where, std::move(reason)})).get()};
  }

  static Dependences for_floats(const Image& image, const Dependence& dependence) {
    Dependences all;
    for (const Type type : image.types) all.push_back(is_float(type) ? dependence : Dependence{});
    return all;
  }

  Dependence of_any_element(const Source& source) {
    Dependence all{key_of(source) == key_of(source_)};
    for (const Dependence& each : found_[source.image.get()]) all.include(each);
    return all;
  }

  Dependences of_image(const Image& image) {
    if (&image == source_.image.get()) return for_floats(image, {true});
    if (std::ranges::count(rules_.of_funcs, &image, [](const auto& rule) { return rule.func.get(); }) != 0)
      return for_floats(image, by_rules(image));
    if (image.extern_stage) return for_floats(image, of_extern_stage(image));
    Dependences own(image.types.size());
    for (const Definition& definition : image.definitions) {
      // A step may pass something on to the next through another element.
      for (Dependences before; before != own;) {
        before = own;
        const Dependences values = of_values(definition.values, own, definition.where);
        for (size_t k = 0; k < own.size(); ++k) own[k].include(values[k]);
      }
    }
    return own;
  }

  Dependence of_extern_stage(const Image& func) {
    Dependence all;
    for (const ExternStage::Argument& argument : func.extern_stage->arguments)
      all.include(argument.image ? of_any_element({argument.image})
                                 : of_values({&argument.scalar, 1}, {}, func.where)[0]);
    if (!all.is_smooth) return all;
    return blocked(func.where, func.name + " is an extern stage. Give it a rule in Adjoints, which `gradient` can use");
  }

  Dependence by_rules(const Image& func) {
    Dependence all;
    std::unordered_set<const void*> seen;
    Location where;
    for (const Rules::OfFunc& rule : rules_.of_funcs) {
      if (rule.func.get() != &func) continue;
      all.include(of_any_element(rule.source));
      seen.insert(key_of(rule.source));
      where = rule.where;
    }
    if (reaches_source(func, seen))
      all.include(blocked(where, func.name + " has adjoints of its own, but none for a source that leads to it"));
    return all;
  }

  /// Whether it is used other than through those that have been `seen`.
  bool reaches_source(const Image& func, std::unordered_set<const void*> seen) {
    for (std::vector<const Image*> pending{&func}; !pending.empty();) {
      const Image& image = *pending.back();
      pending.pop_back();
      if (&image == source_.image.get()) return true;
      const auto follow = [&](const ImagePtr& used) {
        if (used && of_any_element({used}) != Dependence{} && seen.insert(used.get()).second)
          pending.push_back(used.get());
      };
      for (const E& e : nodes_of(image)) {
        if (e->op == Op::load) follow(e->image);
        if (e->variable && e->variable == source_.param && !seen.contains(e->variable.get())) return true;
      }
      for (size_t i = 0; image.extern_stage && i < image.extern_stage->arguments.size(); ++i)
        follow(image.extern_stage->arguments[i].image);
    }
    return false;
  }

  Dependences of_values(std::span<const E> values, const Dependences& own, const Location& definition) {
    const NodeOrder order(values);
    Dependences all;
    for (const E& e : order) {
      Dependence dependence{e->variable && e->variable == source_.param};
      if (is_read(e)) dependence = (e->op == Op::load ? found_[e->image.get()] : own)[e->bits];
      for (size_t i = 0; i < e->operands.size() && !is_read(e); ++i)
        dependence.include(
            passed_on(*e, i, all[order.position(e->operands[i])], e->where.known() ? e->where : definition));
      all.push_back(dependence);
    }
    Dependences roots;
    for (const E& value : values) roots.push_back(all[order.position(value)]);
    return roots;
  }

  Dependence passed_on(const Node& e, size_t operand, const Dependence& given, const Location& where) {
    if (e.op == Op::reinterpret && given.is_smooth)
      return blocked(where,
                     "it goes through the bits of a float. Put stop_gradient around that, or write it in floats");
    if (!depends_smoothly_on(e, operand)) {
      const bool is_detail = (e.op == Op::require && operand != 1) || (e.op == Op::print && operand != 0);
      const bool keeps_bits =
          e.op == Op::reinterpret || (is_integer(e.operands[operand]->type) && e.type != Type::boolean);
      return keeps_bits && !is_detail && e.message != stop_marker ? Dependence{false, given.obstacle} : Dependence{};
    }
    if (e.op != Op::call_extern || !given.is_smooth || rule_for(rules_, e, operand) != nullptr) return given;
    return blocked(where, "it goes through argument " + std::to_string(operand) + " of the Extern " +
                              e.foreign->symbol + ". Give that a rule in Adjoints, or put stop_gradient around it");
  }

  const Source& source_;
  const Rules& rules_;
  std::unordered_map<const Image*, Dependences> found_;
  std::vector<std::unique_ptr<Obstacle>> obstacles_;
};

}  // namespace

Activity find_activity(const std::vector<ImagePtr>& images, const Source& source, const Rules& rules) {
  return ActivityFinder(source, rules).run(images);
}

}  // namespace weft::ir::calculus
