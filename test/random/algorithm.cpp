// Random algorithms, and the shapes that they are called with.
#include "regions.hpp"
#include "schedule.hpp"
#include "terms.hpp"

#include <algorithm>

namespace weft::random {
namespace {

using Freedom = Definition::Freedom;
using Kind = Image::Kind;

constexpr int lookup_size = 6;

std::vector<Term> vars(int rank) {
  std::vector<Term> all(rank);
  for (int d = 0; d < rank; ++d) all[d] = var(d);
  return all;
}

Term field(Op op, int input, int d) {
  return {.kind = Term::Kind::field, .op = op, .ref = input, .bits = static_cast<uint64_t>(d)};
}

class Author {
 public:
  Author(Case& c, Dice& dice, const Flavor& flavor)
      : case_(c),
        dice_(dice),
        terms_(c, dice, flavor),
        is_for_gpu_(flavor.gpu),
        rank_(dice.pick({1, 1, 2, 2, 2, 2, 3})) {}

  void write() {
    for (int inputs = dice_.pick({0, 1, 1, 1, 2}); inputs > 0; --inputs) add_input();
    if (dice_.percent(12)) add_table();
    if (dice_.percent(6)) add_lookup();
    for (int funcs = dice_.pick({0, 1, 1, 2, 2, 2, 3, 3, 4, 5}); funcs > 0; --funcs) {
      add_func(false);
      if (dice_.percent(10)) add_twin();
      if (dice_.percent(6)) add_boundary(last());
      if (dice_.percent(5)) add_extern_stage(last());
      if (dice_.percent(8) && image(last()).kind == Kind::func) make_output(last());
    }
    add_func(true);
    make_output(last());
    grow_outputs();
  }

 private:
  Image& image(int i) { return case_.images[i]; }
  int last() const { return static_cast<int>(case_.images.size()) - 1; }
  int some_rank() { return dice_.percent(85) ? rank_ : dice_.between(0, 3); }

  Term read(int i, std::vector<Term> indices, size_t element) {
    return {Term::Kind::read, image(i).types[element], Op::load, i, element, std::move(indices)};
  }

  void add(Image made) {
    case_.images.push_back(std::move(made));
    readable_.push_back(last());
    unread_.push_back(last());
  }

  // Arguments.

  std::vector<Span> random_box(int rank, int least_extent) {
    const int largest = rank == 1 ? 70 : rank == 2 ? 20 : 7;
    std::vector<Span> box(rank);
    for (Span& span : box) {
      span.min = dice_.percent(50) ? 0 : dice_.between(-9, 9);
      span.extent = dice_.percent(20) ? dice_.between(least_extent, 3) : dice_.between(1, largest);
    }
    if (rank > 1 && dice_.percent(25)) {  // room for wide vectors
      box[0].extent = dice_.between(16, 70);
      box[1].extent = std::min(box[1].extent, 5);
    }
    return box;
  }

  void give_shapes(Image& argument, bool has_box, int least_extent) {
    if (argument.rank > 0 && dice_.percent(12)) argument.layout.any_stride = dice_.between(1, (1 << argument.rank) - 1);
    const bool interleaved = has_box && argument.rank > 1 && argument.layout.any_stride == 0 && dice_.percent(10);
    if (interleaved) argument.layout.interleaved = dice_.between(2, 4);
    for (int k = 0; k < case_.calls; ++k) {
      Shape shape;
      if (has_box) shape.box = random_box(argument.rank, least_extent);
      if (dice_.percent(argument.layout.any_stride != 0 ? 80 : 30)) {
        shape.spacing = dice_.pick({Spacing::padded_rows, Spacing::padded_rows, Spacing::every_third, Spacing::reversed,
                                    Spacing::last_innermost});
      }
      if (interleaved) {
        shape.box.back() = {0, argument.layout.interleaved};
        if (dice_.percent(80)) shape.spacing = Spacing::last_innermost;
      }
      argument.shapes.push_back(shape);
    }
  }

  /// An input either has shapes of its own and a boundary condition, or is as large as the pipeline requires.
  void add_input() {
    Image input{Kind::input, {terms_.any_type()}, some_rank()};
    const bool is_bounded = input.rank > 0 && dice_.percent(45);
    give_shapes(input, is_bounded, 1);
    add(input);
    if (!is_bounded) return;
    sized_inputs_.push_back(last());
    readable_.pop_back();
    add_boundary(last());
  }

  void add_lookup() {
    case_.images.push_back({Kind::input, {terms_.any_type()}, 1});
    lookup_ = last();
    image(lookup_).shapes.assign(case_.calls, Shape{{{0, lookup_size}}});
  }

  void add_table() {
    Image table{Kind::table, {terms_.any_type()}, dice_.between(1, 2)};
    for (int d = 0; d < table.rank; ++d)
      table.box.push_back({dice_.pick({0, 0, -2, 3}), dice_.pick({1, 4, 7, 16, 40})});
    add(table);
  }

  void make_output(int i) {
    if (std::ranges::count(image(i).types, Type::pointer) > 0) return;
    image(i).is_output = true;
    give_shapes(image(i), true, 0);
    if (dice_.percent(60)) std::erase(unread_, i);
  }

  /// An output must cover what its updates touch and what other Funcs read of it.
  void grow_outputs() {
    const std::vector<Box> regions = regions_of(case_);
    for (int i = 0; i <= last(); ++i) {
      if (!image(i).is_output) continue;
      const bool is_read = std::ranges::count(ever_read_, i) > 0;
      for (int d = 0; d < image(i).rank; ++d) {
        const auto is_pure = [&](const Definition& each) { return each.indices[d].kind == Term::Kind::var; };
        if (!is_read && std::ranges::all_of(image(i).definitions, is_pure)) continue;
        for (Shape& shape : image(i).shapes) shape.box[d] = regions[i][d].span();
        image(i).layout.interleaved = 0;
      }
    }
  }

  // Stages that wrap one image.

  bool can_wrap(int source) {
    return image(source).types.size() == 1 && image(source).rank > 0 && image(source).types[0] != Type::pointer;
  }

  void add_wrapper(Image made, int source, Term stand_in) {
    made.source = source;
    made.definitions.push_back({vars(made.rank), {std::move(stand_in)}});
    std::erase(unread_, source);
    ever_read_.push_back(source);
    add(std::move(made));
  }

  void add_boundary(int source) {
    if (!can_wrap(source)) return;
    Image made{Kind::boundary, image(source).types, image(source).rank};
    made.boundary = static_cast<Boundary>(dice_.percent(30) ? 0 : dice_.below(5));
    const bool of_input = image(source).kind == Kind::input;
    if (!of_input) made.box = random_box(made.rank, 1);
    std::vector<Term> indices;
    for (int d = 0; d < made.rank; ++d) {
      const Term min = of_input ? field(Op::buffer_min, source, d) : numeral(made.box[d].min);
      const Term extent = of_input ? field(Op::buffer_extent, source, d) : numeral(made.box[d].extent);
      indices.push_back(operation(Op::add, {min, operation(Op::mod, {var(d), extent})}));
    }
    add_wrapper(made, source, read(source, indices, 0));
  }

  void add_extern_stage(int source) {
    if (!can_wrap(source) || image(source).types[0] != Type::i32) return;
    const auto neighbor = [&](int offset) {
      std::vector<Term> indices = vars(image(source).rank);
      indices.back() = plus(indices.back(), offset);
      return read(source, indices, 0);
    };
    add_wrapper({Kind::extern_stage, {Type::i32}, image(source).rank}, source,
                operation(Op::bit_xor, {neighbor(-1), neighbor(1)}));
  }

  // Reads.

  int choose_producer() {
    const int chosen = !unread_.empty() && dice_.percent(50) ? unread_.back() : dice_.pick(readable_);
    std::erase(unread_, chosen);
    ever_read_.push_back(chosen);
    return chosen;
  }

  std::vector<Term> base_indices(int rank) {
    std::vector<Term> indices(rank);
    for (int d = 0; d < rank; ++d) indices[d] = terms_.index(d);
    if (dice_.percent(7)) dice_.shuffle(indices);
    return indices;
  }

  Term confined(Term index, const Span& span) {
    if (dice_.percent(50)) return clamp(std::move(index), numeral(span.min), numeral(span.min + span.extent - 1));
    return plus(operation(Op::mod, {std::move(index), numeral(span.extent)}), span.min);
  }

  Term one_read(int producer, std::vector<Term> indices) {
    if (image(producer).kind == Kind::table) {
      for (size_t d = 0; d < indices.size(); ++d) indices[d] = confined(indices[d], image(producer).box[d]);
    }
    return read(producer, std::move(indices), dice_.below(image(producer).types.size()));
  }

  /// A stencil on one producer. Each of `axes` is added to one of its indices.
  void add_reads(std::vector<Term>& parts, int producer, const std::vector<Term>& axes) {
    const int rank = image(producer).rank;
    std::vector<Term> base = base_indices(rank);
    for (const Term& each : axes) {
      if (rank == 0) break;
      Term& index = base[dice_.below(rank)];
      index = index.kind == Term::Kind::axis ? each : operation(dice_.percent(90) ? Op::add : Op::sub, {index, each});
    }
    if (rank > 0 && !parts.empty() && dice_.percent(image(producer).kind == Kind::table ? 70 : 15)) {
      const Term index = terms_.index_from(parts.back());
      Term& replaced = base[dice_.below(rank)];
      replaced = dice_.percent(30) ? operation(Op::add, {replaced, index}) : index;
    }
    for (int taps = axes.empty() ? dice_.pick({1, 2, 2, 3}) : 1; taps > 0; --taps) {
      std::vector<Term> indices = dice_.percent(10) ? base_indices(rank) : base;
      for (Term& index : indices) index = plus(index, dice_.pick({0, 0, 0, 1, -1, 1, -1, 2, -3}));
      parts.push_back(one_read(producer, indices));
    }
  }

  std::vector<Term> some_reads(const std::vector<Term>& axes) {
    std::vector<Term> parts;
    for (int count = dice_.pick({1, 1, 1, 1, 2, 2, 0}); count > 0 && !readable_.empty(); --count) {
      add_reads(parts, choose_producer(), axes);
    }
    return parts;
  }

  /// Reads a small Input at an index that is in range, though its bounds do not show it: so it is checked as it runs.
  Term unproved_read(const Term& data) {
    const Term value = terms_.convert(data, Type::i32);
    const Term multiple = operation(Op::mul, {operation(Op::div, {value, numeral(lookup_size)}), numeral(lookup_size)});
    return read(lookup_, {operation(Op::bit_xor, {operation(Op::sub, {value, multiple}), numeral(1)})}, 0);
  }

  // Reductions.

  /// Adds a domain, and puts its axes among the coordinates.
  std::vector<Term> add_domain(int dimensions) {
    const int id = static_cast<int>(case_.domains.size());
    Domain domain;
    std::vector<Term> axes;
    for (int i = 0; i < dimensions; ++i) {
      Term min = dice_.percent(8) ? terms_.parameter(-3, 3) : numeral(dice_.pick({0, 0, 0, 1, -1, -2}));
      Term extent = numeral(dice_.percent(4) ? dice_.between(-1, 0) : dice_.between(1, dimensions == 1 ? 13 : 5));
      if (dice_.percent(18)) extent = terms_.parameter(-1, 6);
      if (!sized_inputs_.empty() && dice_.percent(10)) extent = field(Op::buffer_extent, dice_.pick(sized_inputs_), 0);
      domain.mins.push_back(min);
      domain.extents.push_back(extent);
      axes.push_back(axis(id, i));
    }
    terms_.coordinates.insert(terms_.coordinates.end(), axes.begin(), axes.end());
    while (dice_.percent(20)) {
      const std::vector<Term> data = dice_.percent(25) ? some_reads(axes) : std::vector<Term>{};
      domain.predicates.push_back(data.empty() ? terms_.condition() : terms_.convert(data[0], Type::boolean));
    }
    case_.domains.push_back(domain);
    return axes;
  }

  /// A value that is sure to use the domain.
  Term value_over(const std::vector<Term>& axes, Type type) {
    std::vector<Term> parts = some_reads(axes);
    parts.push_back(dice_.pick(axes));
    return terms_.blend(parts, type);
  }

  Term inline_reduction() {
    const std::vector<Term> outer = terms_.coordinates;
    const std::vector<Term> axes = add_domain(dice_.between(1, 2));
    const int kind = dice_.percent(30) ? 0 : dice_.below(6);
    Term term{
        .kind = Term::Kind::reduction, .type = dice_.pick({Type::i32, Type::u32, Type::i64, Type::f32}), .ref = kind};
    term.operands.push_back(value_over(axes, term.type));
    if (kind >= static_cast<int>(Reduction::argmin)) {
      term.bits = dice_.below(axes.size() + 1);
      if (term.bits < axes.size()) term.type = Type::i32;
    }
    terms_.coordinates = outer;
    return term;
  }

  // Funcs. While one is being written, it is the last image, and not yet readable.

  void add_func(bool is_last) {
    Image func{Kind::func, {terms_.any_type()}, some_rank()};
    const bool is_argmax = dice_.percent(6);
    if (!is_last && dice_.percent(2)) func.types[0] = Type::pointer;
    if (is_argmax) func.types = {dice_.pick({Type::i32, Type::u8, Type::i16}), Type::i32};
    while (!is_argmax && func.types.size() < 3 && dice_.percent(12)) func.types.push_back(terms_.any_type());
    // Where a GPU is not strict, its division may differ from Interp's.
    if (dice_.percent(10)) func.float_mode = is_for_gpu_ || dice_.percent(70) ? FloatMode::strict : FloatMode::contract;
    case_.images.push_back(func);

    terms_.coordinates = vars(func.rank);
    std::vector<Term> parts = some_reads({});
    while (is_last && !unread_.empty()) add_reads(parts, choose_producer(), {});
    if (lookup_ >= 0 && !parts.empty() && dice_.percent(50)) parts.push_back(unproved_read(parts.back()));
    if (dice_.percent(10)) parts.push_back(inline_reduction());
    Definition pure{vars(func.rank)};
    for (const Type type : func.types) pure.values.push_back(terms_.blend(parts, type));
    image(last()).definitions.push_back(pure);

    if (is_argmax) image(last()).definitions.push_back(argmax_update());
    for (int chance = 33; func.types[0] != Type::pointer && dice_.percent(chance); chance -= 8) {
      image(last()).definitions.push_back(random_update());
    }
    readable_.push_back(last());
    unread_.push_back(last());
  }

  /// Copies the last Func with other first values. The two share their domains, and are fit for compute_with.
  void add_twin() {
    Image twin = image(last());
    const std::function<void(std::vector<Term>&)> redirect = [&](std::vector<Term>& terms) {
      for (Term& term : terms) {
        if (term.kind == Term::Kind::read && term.ref == last()) ++term.ref;
        redirect(term.operands);
      }
    };
    for (Definition& definition : twin.definitions) redirect(definition.values);
    terms_.coordinates = vars(twin.rank);
    for (Term& value : twin.definitions[0].values) value = terms_.blend({value, numeral(5)}, value.type);
    add(twin);
  }

  /// Starts an update whose index in dimension `replaced`, if there is one, the caller will set.
  Definition start_update(int replaced) {
    Definition update{vars(image(last()).rank)};
    terms_.coordinates.clear();
    for (int d = 0; d < std::ssize(update.indices); ++d) {
      if (d != replaced && dice_.percent(93)) {
        terms_.coordinates.push_back(var(d));
      } else {
        update.indices[d] = numeral(dice_.between(0, 3));
      }
    }
    return update;
  }

  std::vector<Term> add_domain_to(Definition& update) {
    std::vector<Term> axes = add_domain(dice_.pick({1, 1, 1, 2, 2, 3}));
    update.domain = axes[0].ref;
    return axes;
  }

  Definition argmax_update() {
    Definition update = start_update(-1);
    const std::vector<Term> axes = add_domain_to(update);
    const Term best = read(last(), update.indices, 0);
    Term value = value_over(axes, best.type);
    if (dice_.percent(50)) value = operation(Op::mod, {value, numeral(value.type, 4)});  // for ties
    const bool largest = dice_.percent(50);
    const Term wins = largest ? operation(Op::lt, {best, value}) : operation(Op::lt, {value, best});
    update.values = {dice_.percent(50) ? operation(Op::select, {wins, value, best})
                                       : operation(largest ? Op::max : Op::min, {value, best}),
                     operation(Op::select, {wins, axes.back(), read(last(), update.indices, 1)})};
    update.freedom = Freedom::associative;
    return update;
  }

  /// Each element takes in a value with an operator that, on integers, allows any order.
  void accumulate(Definition& update, const std::vector<Term>& axes) {
    update.freedom = Freedom::commutative;
    const std::vector<Type> types = image(last()).types;
    for (size_t i = 0; i < types.size(); ++i) {
      const Term old = read(last(), update.indices, i);
      const Term value = value_over(axes, types[i]);
      if (types[i] == Type::boolean) {
        update.values.push_back(operation(dice_.pick({Op::bit_and, Op::bit_or}), {old, value}));
      } else if (ir::is_integer(types[i])) {
        const Op op = dice_.percent(60) ? Op::add : dice_.pick({Op::mul, Op::min, Op::max, Op::bit_xor, Op::sub});
        update.values.push_back(operation(op, {old, value}));
      } else {
        update.values.push_back(terms_.blend({old, value}, types[i]));
        update.freedom = Freedom::ordered;
      }
    }
  }

  /// Each element is some function of the Func at `source`, in an order that matters.
  void recur(Definition& update, const std::vector<Term>& source, const std::vector<Term>& axes) {
    const std::vector<Type> types = image(last()).types;
    for (const Type type : types) {
      std::vector<Term> parts = some_reads(axes);
      parts.push_back(read(last(), source, dice_.below(types.size())));
      if (!axes.empty()) parts.push_back(axes[0]);
      dice_.shuffle(parts);
      update.values.push_back(terms_.blend(parts, type));
    }
  }

  Definition random_update() {
    const int rank = image(last()).rank;
    const int d = rank > 0 && dice_.percent(45) ? dice_.below(rank) : -1;
    Definition update = start_update(d);
    if (dice_.percent(18)) {  // no domain
      std::vector<Term> source = update.indices;
      if (d >= 0) source[d] = numeral(dice_.between(0, 3));
      recur(update, source, {});
      return update;
    }
    const std::vector<Term> axes = add_domain_to(update);
    const int style = dice_.below(4);
    if (d < 0) {  // a reduction
      style == 0 ? recur(update, update.indices, axes) : accumulate(update, axes);
    } else if (style == 0) {  // a scan, in either direction
      update.indices[d] = dice_.percent(70) ? axes[0] : operation(Op::sub, {numeral(8), axes[0]});
      std::vector<Term> source = update.indices;
      source[d] = plus(source[d], dice_.pick({-1, -1, 1, -2}));
      recur(update, source, axes);
    } else if (style == 1) {  // each point of the first axis has an element to itself
      const Term element = dice_.percent(70) ? axes[0] : operation(Op::mul, {axes[0], numeral(2)});
      update.indices[d] = plus(element, dice_.below(2));
      recur(update, update.indices, axes);
      if (axes.size() == 1) update.freedom = Freedom::independent;
    } else {  // a histogram or a scatter
      update.indices[d] = terms_.index_from(value_over(axes, Type::i32));
      style == 2 ? accumulate(update, axes) : recur(update, update.indices, axes);
    }
    return update;
  }

  Case& case_;
  Dice& dice_;
  Terms terms_;
  bool is_for_gpu_;
  int rank_;
  int lookup_ = -1;  // the Input for `unproved_read`
  std::vector<int> readable_, unread_, ever_read_, sized_inputs_;
};

bool is_cheap(const Case& c) {
  const std::vector<Box> regions = regions_of(c);
  double work = 0;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (c.images[i].shapes.empty() || c.images[i].shapes[0].box.empty()) work += volume(regions[i]);
    for (const Definition& definition : c.images[i].definitions)
      work += volume(regions[i]) * repetitions(c, definition);
  }
  return work < 30'000;
}

}  // namespace

Case generate(uint64_t seed, const Flavor& flavor) {
  Dice dice(Dice(seed).bits());
  while (true) {
    Case c{.seed = seed, .calls = 2};
    Author(c, dice, flavor).write();
    if (!is_cheap(c)) continue;
    if (!flavor.unscheduled) add_schedule(c, dice, flavor);
    return c;
  }
}

}  // namespace weft::random
