// Random algorithms, and the shapes that they are called with.
#include "regions.hpp"
#include "schedule.hpp"
#include "terms.hpp"

#include <algorithm>

namespace weft::random {
namespace {

using Freedom = Definition::Freedom;
using Kind = Image::Kind;

constexpr double most_work = 30'000;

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
        is_for_gpu_(flavor.gpu || flavor.only_strict),
        rank_(dice.pick({1, 1, 2, 2, 2, 2, 3})) {}

  void write() {
    for (int inputs = dice_.pick({0, 1, 1, 1, 2}); inputs > 0; --inputs) add_input();
    if (dice_.percent(12)) add_table();
    if (dice_.percent(12)) add_lookup();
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
    if (std::ranges::any_of(case_.domains, [&](const Domain& each) { return is_open_ended(each); })) cover_all_reads();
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
    image(lookup_).shapes.assign(case_.calls, Shape{{{0, opaque_indices}}});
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

  bool is_open_ended(const Domain& domain) const {
    bool reads = false;
    for_each_term(case_, {domain.mins, domain.extents},
                  [&](const Term& term) { reads |= term.kind == Term::Kind::read; });
    return reads || !domain.stops.empty();
  }

  /// Where data decides which steps are taken, reads are checked as they are made, and `required` leaves them out.
  void cover_all_reads() {
    const std::vector<Box> regions = regions_of(case_);
    for (int i = 0; i <= last(); ++i) {
      if (image(i).kind != Kind::input || !image(i).shapes[0].box.empty() || volume(regions[i]) > most_work) continue;
      for (Shape& shape : image(i).shapes) {
        for (const Range& range : regions[i]) shape.box.push_back(range.span());
        shape.may_grow = true;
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
  Term unproved_read(const Term& data) { return read(lookup_, {opaque_index(terms_.convert(data, Type::i32))}, 0); }

  // Conditions.

  /// It is the same along a row, in a block, or everywhere, or else compares coordinates.
  Term guard() {
    if (dice_.percent(35)) return terms_.condition();
    if (dice_.percent(15)) {
      const Type type = dice_.pick({Type::u32, Type::i64, Type::u64, Type::f32});
      const Term limit = dice_.percent(30) ? terms_.parameter(type) : cast(type, terms_.parameter(-1, 6));
      std::vector<Term> sides{cast(type, terms_.index(0)), limit};
      dice_.shuffle(sides);
      return operation(dice_.pick({Op::lt, Op::le, Op::eq, Op::ne}), sides);
    }
    if (dice_.percent(25)) return terms_.parameter(Type::boolean);
    if (dice_.percent(20)) return operation(Op::lt, {terms_.parameter(-1, 6), numeral(3)});
    if (dice_.percent(15)) return operation(dice_.pick({Op::bit_and, Op::bit_or}), {guard(), guard()});
    if (dice_.percent(5)) return operation(Op::select, {guard(), guard(), guard()});
    const std::vector<Term> all = terms_.coordinates;
    for (Term& each : terms_.coordinates) {
      each = dice_.percent(70) ? all.back() : operation(Op::div, {each, numeral(dice_.pick({2, 4, 8}))});
    }
    const bool is_in_pure_definition =
        image(last()).definitions.empty() && std::ranges::count(all, Term::Kind::axis, &Term::kind) == 0;
    Term condition = is_in_pure_definition && dice_.percent(20) ? terms_.convert(inline_reduction(), Type::boolean)
                                                                : data_condition({});
    terms_.coordinates = all;
    return condition;
  }

  Term data_condition(const std::vector<Term>& axes) {
    const std::vector<Term> data = some_reads(axes);
    return data.empty() ? terms_.condition() : terms_.convert(data[0], Type::boolean);
  }

  /// Puts the first few parts on one side of a select, and perhaps the next on the other.
  void guard_some(std::vector<Term>& parts) {
    if (parts.empty()) return;
    case_.constructs.insert("reads under a condition");
    const auto take = [&](int count) {
      const std::vector<Term> taken(parts.begin(), parts.begin() + count);
      parts.erase(parts.begin(), parts.begin() + count);
      return terms_.blend(taken, Type::i32);
    };
    std::vector<Term> sides{take(dice_.between(1, static_cast<int>(parts.size())))};
    sides.push_back(take(dice_.between(0, static_cast<int>(parts.size()))));
    dice_.shuffle(sides);
    parts.insert(parts.begin(), operation(Op::select, {guard(), sides[0], sides[1]}));
  }

  // Reductions.

  /// A small number that depends on the point.
  Term ragged_bound() {
    if (const std::vector<Term> data = dice_.percent(45) ? some_reads({}) : std::vector<Term>{}; !data.empty())
      return terms_.index_from(data[0]);
    const Term at = terms_.index(0);
    if (dice_.percent(50)) return operation(Op::mod, {at, numeral(dice_.between(2, 7))});
    return operation(Op::min, {plus(at, dice_.between(0, 2)), numeral(dice_.between(3, 9))});
  }

  void make_ragged(Domain& domain) {
    case_.constructs.insert("ragged domain");
    domain.is_ragged = true;
    const int i = dice_.below(domain.mins.size());
    const int style = dice_.below(4);
    if (style != 0) domain.extents[i] = ragged_bound();
    if (style <= 1) domain.mins[i] = dice_.percent(50) ? terms_.index(0) : ragged_bound();
  }

  void add_stop(int domain, Term condition) {
    case_.constructs.insert("until");
    case_.domains[domain].stops.push_back(std::move(condition));
  }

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
    if (dice_.percent(16)) make_ragged(domain);
    terms_.coordinates.insert(terms_.coordinates.end(), axes.begin(), axes.end());
    while (dice_.percent(20))
      domain.predicates.push_back(dice_.percent(25) ? data_condition(axes) : terms_.condition());
    case_.domains.push_back(domain);
    while (dice_.percent(8)) add_stop(id, dice_.percent(60) ? data_condition(axes) : terms_.condition());
    return axes;
  }

  /// A row of a sparse matrix: nothing bounds its axis, so its reads are checked as it runs.
  Term sparse_sum(const Term& data) {
    case_.constructs.insert("domain without bounds");
    const Term value = terms_.convert(data, Type::i32);
    const Term first = opaque_index(operation(Op::div, {value, numeral(7)}));
    const Term entry = axis(static_cast<int>(case_.domains.size()), 0);
    const Term stretch = numeral(dice_.pick({1, 1, 16}));  // long rows of floats run side by side
    const auto stretched = [&](const Term& bound) { return operation(Op::mul, {bound, stretch}); };
    case_.domains.push_back(
        {{stretched(first)}, {stretched(operation(Op::sub, {opaque_index(value), first}))}, {}, {}, true});
    const Term looked_up = read(lookup_, {operation(Op::div, {entry, stretch})}, 0);
    const Type type = dice_.pick({Type::i32, Type::f32});
    return {.kind = Term::Kind::reduction, .type = type, .operands = {terms_.blend({looked_up, entry}, type)}};
  }

  /// A value that is sure to use the domain.
  Term value_over(const std::vector<Term>& axes, Type type) {
    std::vector<Term> parts = some_reads(axes);
    if (dice_.percent(8)) guard_some(parts);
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
    const bool is_complex = !is_argmax && dice_.percent(2);
    if (!is_last && dice_.percent(2)) func.types[0] = Type::pointer;
    if (is_argmax) func.types = {dice_.pick({Type::i32, Type::u8, Type::i16}), Type::i32};
    if (is_complex) func.types = {Type::i32, Type::i32};
    while (!is_argmax && !is_complex && func.types.size() < 3 && dice_.percent(12))
      func.types.push_back(terms_.any_type());
    // Where a GPU is not strict, its division may differ from Interp's.
    if (dice_.percent(10)) func.float_mode = is_for_gpu_ || dice_.percent(70) ? FloatMode::strict : FloatMode::contract;
    case_.images.push_back(func);

    terms_.coordinates = vars(func.rank);
    std::vector<Term> parts = some_reads({});
    while (is_last && !unread_.empty()) add_reads(parts, choose_producer(), {});
    if (lookup_ >= 0 && !parts.empty() && dice_.percent(50))
      parts.push_back(dice_.percent(50) ? unproved_read(parts.back()) : sparse_sum(parts.back()));
    if (dice_.percent(10)) parts.insert(parts.begin(), inline_reduction());
    while (dice_.percent(22)) guard_some(parts);
    Definition pure{vars(func.rank)};
    for (const Type type : func.types) pure.values.push_back(terms_.blend(parts, type));
    image(last()).definitions.push_back(pure);

    if (is_argmax) image(last()).definitions.push_back(argmax_update());
    if (is_complex) image(last()).definitions.push_back(complex_product());
    for (int chance = 33; func.types[0] != Type::pointer && dice_.percent(chance); chance -= 8) {
      image(last()).definitions.push_back(random_update());
    }
    if (func.types[0] != Type::pointer && func.rank > 0 && !is_last && dice_.percent(8)) {
      if (dice_.percent(40)) image(last()).definitions.push_back(seed_update());
      image(last()).definitions.push_back(running_update());
    }
    if (func.types[0] != Type::pointer && func.rank > 1 && dice_.percent(2))
      image(last()).definitions.push_back(double_buffered_update());
    for (Definition& update : image(last()).definitions) limit_freedom(update);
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
    update.freedom = Freedom::selection;
    case_.constructs.insert("argmax");
    return update;
  }

  Definition complex_product() {
    case_.constructs.insert("complex product");
    Definition update = start_update(-1);
    const std::vector<Term> axes = add_domain_to(update);
    const std::vector<Term> factor{value_over(axes, Type::i32), value_over(axes, Type::i32)};
    const auto times = [&](int held, int taken) {
      return operation(Op::mul, {read(last(), update.indices, held), factor[taken]});
    };
    update.values = {operation(Op::sub, {times(0, 0), times(1, 1)}), operation(Op::add, {times(0, 1), times(1, 0)})};
    update.freedom = Freedom::associative;
    return update;
  }

  Definition seed_update() {
    Definition update = start_update(image(last()).rank - 1);
    recur(update, update.indices, {});
    return update;
  }

  /// A scan along the last dimension, which can slide with its reader.
  Definition running_update() {
    case_.constructs.insert("running scan");
    const int d = image(last()).rank - 1;
    Definition update{vars(d + 1), {}, static_cast<int>(case_.domains.size())};
    const Term step = axis(update.domain, 0);
    case_.domains.push_back({{numeral(dice_.between(-4, 2))}, {numeral(dice_.between(4, 20))}});
    update.indices[d] = step;
    terms_.coordinates = update.indices;
    std::vector<Term> source = update.indices;
    source[d] = plus(step, dice_.pick({-1, -1, -2, -3}));
    recur(update, source, {});
    return update;
  }

  /// Each step in time reads one row, and writes the other.
  Definition double_buffered_update() {
    case_.constructs.insert("double buffer");
    const int id = static_cast<int>(case_.domains.size());
    Definition update{vars(image(last()).rank), {}, id, Freedom::all_but_first_axis};
    case_.domains.push_back({{numeral(1), numeral(0)}, {numeral(dice_.between(2, 19)), terms_.parameter(-1, 6)}});
    std::vector<Term> source = update.indices;
    update.indices[0] = axis(id, 0);
    update.indices[1] = operation(Op::mod, {plus(axis(id, 1), 1), numeral(2)});
    source[0] = plus(axis(id, 0), dice_.pick({-1, 1, 2}));
    source[1] = operation(Op::mod, {axis(id, 1), numeral(2)});
    terms_.coordinates = update.indices;
    recur(update, source, {});
    return update;
  }

  /// The steps of a domain that may end early keep their order.
  void limit_freedom(Definition& update) {
    if (update.domain >= 0 && !case_.domains[update.domain].stops.empty()) update.freedom = Freedom::ordered;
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
      const Term key = value_over(axes, Type::i32);
      update.indices[d] = dice_.percent(25) ? opaque_index(key) : terms_.index_from(key);
      if (is_opaque_index(update.indices[d])) case_.constructs.insert("scatter without bounds");
      style == 2 ? accumulate(update, axes) : recur(update, update.indices, axes);
    }
    if (d < 0 && dice_.percent(12))
      add_stop(update.domain, terms_.convert(read(last(), update.indices, 0), Type::boolean));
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
    const std::vector<Shape>& shapes = c.images[i].shapes;
    if (shapes.empty() || shapes[0].box.empty() || shapes[0].may_grow) work += volume(regions[i]);
    for (const Definition& definition : c.images[i].definitions)
      work += volume(regions[i]) * repetitions(c, definition);
  }
  return work < most_work;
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
