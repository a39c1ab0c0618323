// Records a case through the front end's untyped layer, as the program that `print` writes would through the typed one.
#include <weft/ir/identity.hpp>
#include <weft/weft.hpp>

#include "externs.hpp"
#include "table.hpp"

#include <map>

namespace weft::random {
namespace {

using ir::NodePtr;
using Kind = Image::Kind;

Expr<int32_t> as_expr(const NodePtr& node) { return detail::wrap<int32_t>(node); }

/// The arguments of a directive.
struct Operands {
  std::vector<VarOrRVar> loops;
  std::vector<Var> vars;  // the loops again, for the directives that take only Vars
  std::vector<Expr<int32_t>> numbers;
  LoopLevel level = LoopLevel::root();
};

class Builder {
 public:
  explicit Builder(const Case& c) : case_(c), usage_(c), images_(c.images.size()) {
    for (int d = 0; d < 3; ++d) vars_.push_back(Var(var_name(d)).node());
  }

  ir::Pipeline run() {
    ir::Pipeline pipeline{.name = "random_case"};
    for (int i = 0; i < std::ssize(case_.parameters); ++i) {
      parameters_.push_back(
          ir::make_variable(ir::Variable::Kind::parameter, case_.parameters[i].type, "p" + std::to_string(i), {}));
      if (!usage_.parameters[i]) continue;
      pipeline.inputs.push_back({.scalar = parameters_.back()});
      if (case_.parameters[i].is_range_required)
        pipeline.requirements.push_back({node(range_condition(case_, i)), "in range"});
    }
    for (int i = 0; i < std::ssize(images_); ++i) {
      const Image& image = case_.images[i];
      if (!usage_.images[i] || image.kind == Kind::placeholder) continue;
      define(i);
      images_[i]->layout = image.kind == Kind::input || image.is_output ? image.layout : ir::Layout{};
      if (image.kind == Kind::input) pipeline.inputs.push_back({.image = images_[i]});
      if (image.is_output) pipeline.outputs.push_back(images_[i]);
    }
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      if (usage_.steps[i]) record(case_.steps[i]);
    }
    ir::validate(pipeline);
    return pipeline;
  }

 private:
  std::vector<NodePtr> nodes(const std::vector<Term>& terms) {
    std::vector<NodePtr> all;
    all.reserve(terms.size());
    for (const Term& term : terms) all.push_back(node(term));
    return all;
  }

  const RDom& domain(int id) {
    if (domains_.contains(id)) return domains_.at(id);
    const Domain& source = case_.domains[id];
    std::vector<weft::Range> ranges;
    for (size_t i = 0; i < source.mins.size(); ++i) {
      ranges.emplace_back(as_expr(node(source.mins[i])), as_expr(node(source.extents[i])));
    }
    const RDom& made = domains_.emplace(id, RDom(ranges, "r" + std::to_string(id))).first->second;
    for (const Term& predicate : source.predicates) made.where(detail::wrap<bool>(node(predicate)));
    for (const Term& stop : source.stops) made.until(detail::wrap<bool>(node(stop)));
    return made;
  }

  static std::shared_ptr<const ir::ForeignFunction> foreign(Foreign function) {
    static const std::array functions{
        Extern{"random_mix", &random_mix}.function(), Extern{"random_scale", &random_scale}.function(),
        Extern{"random_peek", &random_peek}.function(), Extern{"random_delay", &random_delay}.function()};
    return functions[static_cast<size_t>(function)];
  }

  static NodePtr reduce(const Term& term, const NodePtr& operand) {
    constexpr std::array ops{Op::add, Op::mul, Op::min, Op::max, Op::min, Op::max};
    const auto kind = static_cast<Reduction>(term.ref);
    const detail::InlineReduction reduction(name_of(kind), operand, nullptr, {});
    return kind < Reduction::argmin ? reduction.fold(ops[term.ref]) : reduction.locate(ops[term.ref]).at(term.bits);
  }

  static NodePtr operate(const Term& term, const std::vector<NodePtr>& operands) {
    switch (term.op) {
      case Op::cast: return ir::convert(term.type, operands[0]);
      case Op::saturating_cast: return ir::saturated(term.type, operands[0]);
      case Op::reinterpret: return ir::reinterpret(term.type, operands[0]);
      case Op::require: {
        const auto node = ir::make_node(Op::require, term.type, operands, {});
        node->message = "always holds";
        return node;
      }
      default: return ir::apply(term.op, term.type, operands);
    }
  }

  static NodePtr expand(const Term& term, const std::vector<NodePtr>& operands) {
    switch (static_cast<Expansion>(term.ref)) {
      case Expansion::lerp: return ir::lerp(operands[0], operands[1], operands[2]);
      case Expansion::mux: return ir::mux(operands[0], std::span(operands).subspan(1), {});
      case Expansion::div_round_to_zero: return ir::round_to_zero(Op::div, operands[0], operands[1]);
      case Expansion::mod_round_to_zero: return ir::round_to_zero(Op::mod, operands[0], operands[1]);
      case Expansion::random_float:
      case Expansion::random_uint: break;
    }
    ir::random_streams_made = static_cast<uint32_t>(term.bits);  // copies of a term are one stream
    return term.type == Type::u32 ? ir::random_uint(operands[0]) : ir::random_float(operands[0]);
  }

  NodePtr node(const Term& term) {
    const std::vector<NodePtr> operands = nodes(term.operands);
    switch (term.kind) {
      case Term::Kind::constant: return ir::constant(term.type, term.bits);
      case Term::Kind::var: return vars_[term.bits];
      case Term::Kind::axis: return domain(term.ref)[static_cast<int>(term.bits)].node();
      case Term::Kind::param: return ir::read(parameters_[term.ref]);
      case Term::Kind::field: return ir::buffer_field(term.op, images_[term.ref], static_cast<int>(term.bits), {});
      case Term::Kind::read: return ir::load(images_[term.ref], operands, term.bits, {});
      case Term::Kind::operation: return operate(term, operands);
      case Term::Kind::reduction: return reduce(term, operands[0]);
      case Term::Kind::expansion: return expand(term, operands);
      case Term::Kind::call: break;
    }
    const auto call = ir::make_node(Op::call_extern, term.type, operands, {});
    call->foreign = foreign(static_cast<Foreign>(term.ref));
    return call;
  }

  std::shared_ptr<ir::Image> make_boundary(const Image& image) {
    using detail::Edge;
    constexpr std::array edges{Edge::repeat, Edge::repeat, Edge::tile, Edge::mirror, Edge::mirror_interior};
    const ir::ImagePtr source = images_[image.source];
    std::vector<weft::Range> bounds;
    for (const Span& span : image.box) bounds.emplace_back(span.min, span.extent);
    std::vector<NodePtr> exterior;
    if (image.boundary == Boundary::constant_exterior) exterior.push_back(ir::number(image.types[0], 9));
    return detail::extend(name_of(image.boundary), source, bounds.empty() ? nullptr : &bounds,
                          edges[static_cast<size_t>(image.boundary)], exterior, {});
  }

  static void fill(ir::Image& table, const std::vector<Span>& box) {
    int64_t count = 1;
    for (const Span& span : box)
      table.constant.dims.push_back({span.min, span.extent, std::exchange(count, count * span.extent)});
    const auto elements = std::make_shared<std::vector<uint64_t>>(count);
    fill_table(elements->data(), table.types[0], count);
    table.constant.data = elements->data();
    table.constant.owner = elements;
  }

  void define_extern_stage(ir::Image& func, const Image& image) {
    const std::vector<Term>& neighbors = image.definitions[0].values[0].operands;
    ir::ExternStage stage{Extern{"random_neighbors", &random_neighbors}.function()};
    stage.arguments.push_back(
        {nullptr, images_[image.source], nodes(neighbors[0].operands), nodes(neighbors[1].operands)});
    std::vector<ir::VariablePtr> variables(image.rank);
    for (int d = 0; d < image.rank; ++d) variables[d] = vars_[d]->variable;
    ir::define_extern(func, variables, stage, {});
  }

  void define(int i) {
    const Image& image = case_.images[i];
    const auto start = [&](ir::Image::Kind kind) -> ir::Image& {
      return *(images_[i] = ir::make_image(kind, image_name(case_, i), image.types, image.rank, {}));
    };
    switch (image.kind) {
      case Kind::input: start(ir::Image::Kind::input).variables = ir::fresh_dimensions(image.rank, {}); return;
      case Kind::table: return fill(start(ir::Image::Kind::constant), image.box);
      case Kind::boundary: images_[i] = make_boundary(image); return;
      case Kind::extern_stage: return define_extern_stage(start(ir::Image::Kind::func), image);
      default: break;
    }
    ir::Image& func = start(ir::Image::Kind::func);
    func.float_mode = image.float_mode;
    for (const Definition& definition : image.definitions) {
      const std::vector<NodePtr> indices = nodes(definition.indices);
      ir::define(func, indices, nodes(definition.values), {});
    }
  }

  VarOrRVar loop(int owner, const std::string& name) {
    if (name.size() == 1) return Var(detail::FromNode{}, ir::read(images_[owner]->variables.at(name[0] - 'x')));
    if (name.find('.') != std::string::npos) return domain(std::stoi(name.substr(1)))[name.back() - 'x'];
    return loops_.try_emplace(name, is_rvar(name) ? VarOrRVar(RVar(name)) : VarOrRVar(Var(name))).first->second;
  }

  /// Directives do not depend on a Func's type or rank, so one kind of handle serves for all.
  Func<int32_t, 1> handle(int image) const { return {detail::FromNode{}, images_[image]}; }

  void record(const Step& step) {
    Operands given;
    for (const std::string& name : step.loops) {
      given.loops.push_back(loop(names_a_level(step.verb) ? step.other : step.image, name));
      given.vars.emplace_back(detail::FromNode{}, ir::read(given.loops.back().variable()));
    }
    for (const Term& number : step.numbers) given.numbers.push_back(as_expr(node(number)));
    if (names_a_level(step.verb)) given.level = LoopLevel(handle(step.other), given.loops[0], step.other_stage);
    const detail::Recorder recorder({images_[step.image], step.stage, step.in_branch ? branch_ : 0}, name_of(step.verb),
                                    {});
    step.verb < Verb::compute_root ? record_on_stage(recorder, step, given) : record_on_func(recorder, step, given);
  }

  void record_on_stage(const detail::Recorder& recorder, const Step& step, const Operands& given) {
    const std::span loops(given.loops);
    const auto mark = [&](ir::LoopKind kind) {
      given.numbers.empty() ? recorder.mark(loops, kind)
                            : recorder.split_and_mark(loops[0], given.numbers[0], step.tail, kind);
    };
    switch (step.verb) {
      case Verb::split: return recorder.split({loops[0], loops[1], loops[2], given.numbers[0]}, step.tail);
      case Verb::tile:
        return recorder.tile(loops.first(2), loops.subspan(2, 2), loops.last(2), given.numbers, step.tail);
      case Verb::fuse: return recorder.fuse(loops[0], loops[1], loops[2]);
      case Verb::reorder: return recorder.reorder(loops);
      case Verb::vectorize: return mark(ir::LoopKind::vectorized);
      case Verb::unroll: return mark(ir::LoopKind::unrolled);
      case Verb::parallel: return mark(ir::LoopKind::parallel);
      case Verb::gpu_blocks: return mark(ir::LoopKind::gpu_block);
      case Verb::gpu_threads: return mark(ir::LoopKind::gpu_thread);
      case Verb::never_partition: return recorder.never_partition(loops);
      case Verb::atomic: return recorder.atomic();
      case Verb::specialize: branch_ = recorder.specialize(detail::wrap<bool>(given.numbers[0].node())); return;
      case Verb::specialize_fail: return recorder.specialize_fail("no branch is taken");
      case Verb::compute_with: return recorder.compute_with(given.level.level());
      case Verb::prefetch: return recorder.prefetch(*images_[step.other], loops[0], loops[1], given.numbers[0]);
      default: break;
    }
    std::vector<detail::KeptAxis> kept;
    for (size_t i = 0; i < loops.size(); i += 2) kept.push_back({loops[i], given.vars[i + 1]});
    images_[step.made] = recorder.rfactor(kept);
  }

  void record_on_func(const detail::Recorder& recorder, const Step& step, const Operands& given) {
    switch (step.verb) {
      case Verb::compute_root:
      case Verb::compute_at: return recorder.compute_at(given.level.level());
      case Verb::store_root:
      case Verb::store_at: return recorder.store_at(given.level.level());
      case Verb::hoist_storage_root:
      case Verb::hoist_storage: return recorder.hoist_storage(given.level.level());
      case Verb::store_in: return recorder.store_in(step.memory);
      case Verb::fold_storage: return recorder.fold_storage(given.vars[0], given.numbers[0]);
      case Verb::reorder_storage: return recorder.reorder_storage(given.vars);
      case Verb::align_storage: return recorder.align_storage(given.vars[0], given.numbers[0]);
      case Verb::bound: return recorder.bound(given.vars[0], given.numbers[0], given.numbers[1]);
      case Verb::align_bounds: return recorder.align_bounds(given.vars[0], given.numbers[0], given.numbers[1]);
      case Verb::bound_extent: return recorder.bound_extent(given.vars[0], given.numbers[0]);
      case Verb::bound_storage: return recorder.bound_storage(given.vars[0], given.numbers[0]);
      case Verb::memoize: return recorder.memoize();
      case Verb::trace_loads: return recorder.trace_loads();
      case Verb::trace_stores: return recorder.trace_stores();
      case Verb::async: return recorder.async();
      case Verb::ring_buffer: return recorder.ring_buffer(given.numbers[0]);
      default: break;
    }
    images_[step.made] =
        step.other < 0 ? recorder.wrap_for_all()
                       : recorder.wrap(std::array{detail::Reader(handle(step.other))}, step.verb == Verb::clone_in);
  }

  const Case& case_;
  Usage usage_;
  std::vector<std::shared_ptr<ir::Image>> images_;
  std::vector<NodePtr> vars_;
  std::vector<ir::VariablePtr> parameters_;
  std::map<int, RDom> domains_;
  std::map<std::string, VarOrRVar> loops_;
  int branch_ = 0;  // of the last `specialize`
};

}  // namespace

ir::Pipeline build(const Case& c) { return Builder(c).run(); }

}  // namespace weft::random
