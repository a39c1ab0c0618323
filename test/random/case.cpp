#include "case.hpp"

#include <weft/ir/scalar.hpp>

#include "dice.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace weft::random {

Term numeral(Type type, int64_t value) {
  return {.type = type, .bits = ir::scalar::cast(type, Type::i64, static_cast<uint64_t>(value))};
}

Term operation(Op op, Type type, std::vector<Term> operands) {
  return {.kind = Term::Kind::operation, .type = type, .op = op, .operands = std::move(operands)};
}

Term operation(Op op, std::vector<Term> operands) {
  const bool compares = (op >= Op::eq && op <= Op::le) || op == Op::is_nan;
  const Type type = compares ? Type::boolean : operands[op == Op::select ? 1 : 0].type;
  return operation(op, type, std::move(operands));
}

Term cast(Type type, Term value) {
  if (value.type == type) return value;
  return operation(Op::cast, type, {std::move(value)});
}

Term clamp(Term value, Term low, Term high) {
  return operation(Op::min, {operation(Op::max, {std::move(value), std::move(low)}), std::move(high)});
}

Term plus(Term value, int offset) {
  if (offset == 0) return value;
  return operation(offset > 0 ? Op::add : Op::sub, {std::move(value), numeral(std::abs(offset))});
}

Term opaque_index(const Term& value) {
  const Term twice = operation(Op::mul, {value, numeral(2)});
  const Term hidden = operation(Op::sub, {twice, value});
  const Term remainder = operation(Op::mod, {value, numeral(opaque_indices)});
  return operation(Op::bit_xor, {operation(Op::bit_xor, {remainder, hidden}), value});
}

bool is_opaque_index(const Term& term) {
  const auto is = [](const Term& each, Op op) { return each.kind == Term::Kind::operation && each.op == op; };
  return is(term, Op::bit_xor) && is(term.operands[0], Op::bit_xor) && is(term.operands[0].operands[0], Op::mod) &&
         is(term.operands[0].operands[1], Op::sub);
}

const char* name_of(Verb verb) {
  constexpr std::array names{"split",           "tile",          "fuse",
                             "reorder",         "vectorize",     "unroll",
                             "parallel",        "gpu_blocks",    "gpu_threads",
                             "never_partition", "atomic",        "specialize",
                             "specialize_fail", "compute_with",  "prefetch",
                             "rfactor",         "compute_root",  "compute_at",
                             "store_root",      "store_at",      "hoist_storage_root",
                             "hoist_storage",   "store_in",      "fold_storage",
                             "reorder_storage", "align_storage", "bound",
                             "align_bounds",    "bound_extent",  "bound_storage",
                             "memoize",         "trace_loads",   "trace_stores",
                             "async",           "ring_buffer",   "in",
                             "clone_in"};
  static_assert(names.size() == static_cast<size_t>(Verb::clone_in) + 1);
  return names[static_cast<size_t>(verb)];
}

const char* name_of(Reduction reduction) {
  return std::array{"sum", "product", "minimum", "maximum", "argmin", "argmax"}[static_cast<size_t>(reduction)];
}

const char* name_of(Boundary boundary) {
  constexpr std::array names{"repeat_edge", "constant_exterior", "repeat_image", "mirror_image", "mirror_interior"};
  return names[static_cast<size_t>(boundary)];
}

const char* name_of(Expansion expansion) {
  constexpr std::array names{"lerp", "mux", "div_round_to_zero", "mod_round_to_zero", "random_float", "random_uint"};
  return names[static_cast<size_t>(expansion)];
}

Term range_condition(const Case& c, int i) {
  const Term value{.kind = Term::Kind::param, .ref = i};
  return operation(Op::bit_and, {operation(Op::le, {numeral(c.parameters[i].low), value}),
                                 operation(Op::le, {value, numeral(c.parameters[i].high)})});
}

std::string image_name(const Case& c, int image) {
  const Image::Kind kind = c.images[image].kind;
  return (kind == Image::Kind::input ? "in" : kind == Image::Kind::table ? "t" : "f") + std::to_string(image);
}

void for_each_term(const Case& c, const Definition& definition, const std::function<void(const Term&)>& visit) {
  std::set<int> domains_seen;
  const std::function<void(const std::vector<Term>&)> walk = [&](const std::vector<Term>& terms) {
    for (const Term& term : terms) {
      visit(term);
      walk(term.operands);
      if (term.kind != Term::Kind::axis || !domains_seen.insert(term.ref).second) continue;
      const Domain& domain = c.domains[term.ref];
      for (const auto* part : {&domain.mins, &domain.extents, &domain.predicates, &domain.stops}) walk(*part);
    }
  };
  walk(definition.indices);
  walk(definition.values);
}

Usage::Usage(const Case& c)
    : images(c.images.size()), domains(c.domains.size()), parameters(c.parameters.size()), steps(c.steps.size()) {
  const auto note = [&](const Term& term) {
    if (term.kind == Term::Kind::read || term.kind == Term::Kind::field) images[term.ref] = true;
    if (term.kind == Term::Kind::axis) domains[term.ref] = true;
    if (term.kind == Term::Kind::param) parameters[term.ref] = true;
  };
  for (size_t i = c.images.size(); i-- > 0;) {
    if (c.images[i].is_output) images[i] = true;
    if (!images[i]) continue;
    for (const Definition& definition : c.images[i].definitions) for_each_term(c, definition, note);
  }

  const auto has_stage = [&](int image, int stage) {
    const Image& named = c.images[image];
    return images[image] &&
           (stage == 0 || named.kind == Image::Kind::placeholder || stage < std::ssize(named.definitions));
  };
  const auto has_loop = [&](const std::string& loop) {
    return loop.find('.') == std::string::npos || domains[std::stoi(loop.substr(1))];
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = c.steps[i];
    const bool has_branch = i > 0 && steps[i - 1] && c.steps[i - 1].image == step.image &&
                            c.steps[i - 1].stage == step.stage &&
                            (c.steps[i - 1].in_branch || c.steps[i - 1].verb == Verb::specialize);
    steps[i] = has_stage(step.image, step.stage) && (step.other < 0 || has_stage(step.other, step.other_stage)) &&
               (!step.in_branch || has_branch) && std::ranges::all_of(step.loops, has_loop);
    if (!steps[i]) continue;
    if (step.made >= 0) images[step.made] = true;
    for_each_term(c, {.values = step.numbers}, note);
  }
}

uint64_t sample(Type type, uint64_t seed) {
  namespace scalar = ir::scalar;
  Dice dice(seed);
  if (ir::is_float(type)) {
    const double rare = dice.pick<double>({0.0, -0.0, INFINITY, -INFINITY, NAN, 1e-40, 0.5, -2.5, 3e9, -1e19});
    return scalar::from_double(type, dice.percent(2) ? rare : dice.between(-20000, 20000) / 173.0);
  }
  if (type == Type::boolean || dice.percent(55)) return scalar::wrap(type, dice.bits());
  const auto edge = static_cast<uint64_t>(dice.pick({scalar::lowest(type), scalar::highest(type), scalar::Wide{0}}));
  return scalar::wrap(type, dice.percent(35) ? edge + dice.between(-1, 1) : dice.between(-10, 100));
}

std::vector<Call> calls_of(const Case& c) {
  const Usage usage(c);
  std::vector<Call> calls(c.calls);
  for (int k = 0; k < c.calls; ++k) {
    calls[k].data_seed = c.seed;
    for (size_t i = 0; i < c.parameters.size(); ++i) {
      if (usage.parameters[i]) calls[k].scalars.push_back(c.parameters[i].values[k]);
    }
    for (size_t i = 0; i < c.images.size(); ++i) {
      if (usage.images[i] && c.images[i].kind == Image::Kind::input) calls[k].shapes.push_back(c.images[i].shapes[k]);
    }
    for (const Image& image : c.images) {
      if (image.is_output) calls[k].shapes.insert(calls[k].shapes.end(), image.types.size(), image.shapes[k]);
    }
  }
  return calls;
}

}  // namespace weft::random
