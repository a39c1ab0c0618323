// Greedy shrinking: try one edit at a time, keep it if the case still fails, and go round until no edit does.
#include "case.hpp"

#include <algorithm>

namespace weft::random {
namespace {

class Shrinker {
 public:
  Shrinker(Case c, const std::function<bool(const Case&)>& still_fails)
      : case_(std::move(c)), still_fails_(still_fails) {}

  Case run() {
    do {
      progressed_ = false;
      drop_calls();
      drop_outputs();
      drop_steps();
      drop_updates();
      simplify_terms();
      shrink_shapes();
    } while (progressed_);
    return case_;
  }

 private:
  bool attempt(const std::function<void(Case&)>& edit) {
    Case candidate = case_;
    edit(candidate);
    if (!still_fails_(candidate)) return false;
    case_ = std::move(candidate);
    return progressed_ = true;
  }

  void drop_calls() {
    for (int k = case_.calls - 1; k >= 0 && case_.calls > 1; --k) {
      attempt([&](Case& c) {
        --c.calls;
        for (Parameter& parameter : c.parameters) parameter.values.erase(parameter.values.begin() + k);
        for (Image& image : c.images) {
          if (!image.shapes.empty()) image.shapes.erase(image.shapes.begin() + k);
        }
      });
    }
  }

  /// Removes an output, or lets an earlier Func take its place.
  void drop_outputs() {
    for (int i = 0; i < std::ssize(case_.images); ++i) {
      if (!case_.images[i].is_output) continue;
      const bool is_alone = std::ranges::count(case_.images, true, &Image::is_output) == 1;
      if (!is_alone && attempt([&](Case& c) { c.images[i].is_output = false; })) continue;
      const Usage usage(case_);
      for (int earlier = 0; earlier < i && case_.images[i].is_output; ++earlier) {
        const Image& image = case_.images[earlier];
        if (!usage.images[earlier] || image.kind != Image::Kind::func || image.is_output) continue;
        attempt([&](Case& c) { move_output(c, i, earlier); });
      }
    }
  }

  static void move_output(Case& c, int from, int to) {
    c.images[from].is_output = false;
    c.images[to].is_output = true;
    c.images[to].shapes = c.images[from].shapes;
    for (Shape& shape : c.images[to].shapes) shape.box.resize(c.images[to].rank, {0, 3});
    std::erase_if(c.steps, [&](const Step& step) { return step.image == to && step.verb >= Verb::compute_root; });
  }

  void drop_steps() {
    for (int i = 0; i < std::ssize(case_.images); ++i) {
      const auto is_own = [&](const Step& step) { return step.image == i; };
      if (std::ranges::count_if(case_.steps, is_own) > 1) attempt([&](Case& c) { std::erase_if(c.steps, is_own); });
    }
    for (auto i = std::ssize(case_.steps) - 1; i >= 0; --i) {
      if (!Usage(case_).steps[i] || attempt([&](Case& c) { c.steps.erase(c.steps.begin() + i); })) continue;
      if (case_.steps[i].verb != Verb::compute_at) continue;
      attempt([&](Case& c) { c.steps[i] = {Verb::compute_root, c.steps[i].image}; });
    }
  }

  void drop_updates() {
    const Usage usage(case_);
    for (int i = 0; i < std::ssize(case_.images); ++i) {
      if (!usage.images[i]) continue;
      const Image::Kind kind = case_.images[i].kind;
      if (kind == Image::Kind::boundary || kind == Image::Kind::extern_stage) {
        attempt([&](Case& c) { c.images[i].kind = Image::Kind::func; });
      }
      for (int stage = static_cast<int>(case_.images[i].definitions.size()) - 1; stage > 0; --stage) {
        attempt([&](Case& c) { remove_update(c, i, stage); });
      }
    }
    for (size_t d = 0; d < case_.domains.size(); ++d) {
      for (const auto part : {&Domain::predicates, &Domain::stops}) {
        for (auto i = std::ssize(case_.domains[d].*part) - 1; usage.domains[d] && i >= 0; --i)
          attempt([&](Case& c) { (c.domains[d].*part).erase((c.domains[d].*part).begin() + i); });
      }
    }
  }

  static void remove_update(Case& c, int image, int stage) {
    c.images[image].definitions.erase(c.images[image].definitions.begin() + stage);
    std::erase_if(c.steps, [&](const Step& step) {
      return (step.image == image && step.stage == stage) || (step.other == image && step.other_stage == stage);
    });
    for (Step& step : c.steps) {
      if (step.image == image && step.stage > stage) --step.stage;
      if (step.other == image && step.other_stage > stage) --step.other_stage;
    }
  }

  using Locator = std::function<Term&(Case&)>;

  /// Simpler terms of the same type.
  std::vector<Term> replacements(const Term& term) const {
    if (term.kind == Term::Kind::constant) {
      const Term one = numeral(term.type, 1);
      const bool is_simple = term.bits == one.bits || term.bits == 0 || term.bits == numeral(term.type, 2).bits;
      return is_simple ? std::vector<Term>{} : std::vector<Term>{one, numeral(term.type, 2)};
    }
    if (term.type == Type::pointer) return {};
    const bool is_index_param = term.kind == Term::Kind::param && term.type == Type::i32;
    std::vector<Term> simpler{is_index_param ? Term{.bits = case_.parameters[term.ref].values[0]}
                                             : numeral(term.type, 1)};
    if (term.kind == Term::Kind::reduction) return simpler;
    for (const Term& operand : term.operands) {
      if (operand.type == term.type) simpler.push_back(operand);
      for (const Term& inner : operand.operands) {
        const bool skips_a_conversion = operand.type != term.type && operand.kind != Term::Kind::reduction;
        if (skips_a_conversion && inner.type == term.type) simpler.push_back(inner);
      }
    }
    return simpler;
  }

  void simplify(const Locator& locate) {
    for (bool changed = true; changed;) {
      changed = std::ranges::any_of(replacements(locate(case_)), [&](const Term& simpler) {
        return attempt([&](Case& c) { locate(c) = simpler; });
      });
    }
    const Term& term = locate(case_);   // until the next edit
    if (is_opaque_index(term)) return;  // its parts must stay alike
    // What lies under it keeps a NaN's bits, which differ between backends, out of the result.
    if (term.kind == Term::Kind::operation && term.op == Op::reinterpret && ir::is_float(term.operands[0].type)) return;
    for (size_t i = 0, count = term.operands.size(); i < count; ++i) {
      simplify([&](Case& c) -> Term& { return locate(c).operands[i]; });
    }
  }

  void simplify_each(const std::function<std::vector<Term>&(Case&)>& terms) {
    for (size_t i = 0; i < terms(case_).size(); ++i) simplify([&](Case& c) -> Term& { return terms(c)[i]; });
  }

  void simplify_terms() {
    for (size_t i = case_.images.size(); i-- > 0;) {
      if (!Usage(case_).images[i] || case_.images[i].kind != Image::Kind::func) continue;
      for (size_t stage = 0; stage < case_.images[i].definitions.size(); ++stage) {
        simplify_each([&](Case& c) -> auto& { return c.images[i].definitions[stage].values; });
        if (stage > 0) simplify_each([&](Case& c) -> auto& { return c.images[i].definitions[stage].indices; });
      }
    }
    const Usage usage(case_);
    for (size_t d = 0; d < case_.domains.size(); ++d) {
      if (!usage.domains[d]) continue;
      for (const auto part : {&Domain::mins, &Domain::extents, &Domain::predicates, &Domain::stops}) {
        simplify_each([&](Case& c) -> auto& { return c.domains[d].*part; });
      }
    }
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      if (usage.steps[i]) simplify_each([&](Case& c) -> auto& { return c.steps[i].numbers; });
    }
  }

  void shrink_shapes() {
    const Usage usage(case_);
    for (size_t i = 0; i < case_.images.size(); ++i) {
      if (!usage.images[i] || (case_.images[i].kind != Image::Kind::input && !case_.images[i].is_output)) continue;
      if (case_.images[i].layout != ir::Layout{}) attempt([&](Case& c) { c.images[i].layout = {}; });
      for (int k = 0; k < case_.calls; ++k) shrink_shape([&](Case& c) -> Shape& { return c.images[i].shapes[k]; });
    }
  }

  void shrink_shape(const std::function<Shape&(Case&)>& shape) {
    if (shape(case_).spacing != Spacing::dense) attempt([&](Case& c) { shape(c).spacing = Spacing::dense; });
    for (size_t d = 0; d < shape(case_).box.size(); ++d) {
      if (shape(case_).box[d].min != 0) attempt([&](Case& c) { shape(c).box[d].min = 0; });
      for (int cut = shape(case_).box[d].extent - 1; cut > 0;) {
        if (cut >= shape(case_).box[d].extent || !attempt([&](Case& c) { shape(c).box[d].extent -= cut; })) cut /= 2;
      }
    }
  }

  Case case_;
  const std::function<bool(const Case&)>& still_fails_;
  bool progressed_ = false;
};

}  // namespace

Case shrink(Case c, const std::function<bool(const Case&)>& still_fails) {
  return Shrinker(std::move(c), still_fails).run();
}

}  // namespace weft::random
