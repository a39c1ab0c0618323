// Records a case through the front end's untyped layer, as the program that `print` writes would through the typed one.
#include <weft/weft.hpp>

#include "externs.hpp"
#include "table.hpp"

#include <map>

namespace weft::random {
namespace {

using ir::NodePtr;
using Kind = Image::Kind;

Expr<int32_t> as_expr(const NodePtr& node) { return detail::wrap<int32_t>(node); }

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
    for (int d = 0; d < image.rank; ++d) {
      const auto field = [&](Op op) { return as_expr(ir::buffer_field(op, source, d, {})); };
      bounds.push_back(image.box.empty() ? weft::Range(field(Op::buffer_min), field(Op::buffer_extent))
                                         : weft::Range(image.box[d].min, image.box[d].extent));
    }
    std::vector<NodePtr> exterior;
    if (image.boundary == Boundary::constant_exterior) exterior.push_back(ir::number(image.types[0], 9));
    return detail::extend(name_of(image.boundary), source, bounds, edges[static_cast<size_t>(image.boundary)], exterior,
                          {});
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

  void record(const Step& step) {
    std::vector<VarOrRVar> loops;
    for (const std::string& name : step.loops)
      loops.push_back(loop(names_a_level(step.verb) ? step.other : step.image, name));
    const detail::StageId target = step.in_branch ? branch_ : detail::StageId{images_[step.image], step.stage};
    const detail::Recorder recorder(target, name_of(step.verb), {});
    if (step.verb < Verb::compute_root) {
      record_on_stage(recorder, step, loops);
    } else if (step.verb < Verb::in) {
      recorder.add(action_on_func(step, loops));
    } else {
      std::vector<ir::FuncName> readers;
      if (step.other >= 0) readers.push_back(detail::name_of(*images_[step.other]));
      images_[step.made] = recorder.wrap(readers, step.verb == Verb::clone_in);
    }
  }

  ir::Level level(const Step& step, const std::vector<VarOrRVar>& loops) {
    if (loops.empty()) return LoopLevel::root().level();
    return {ir::Level::Kind::loop, detail::name_of(*images_[step.other]), step.other_stage, loops[0].variable()};
  }

  void record_on_stage(const detail::Recorder& recorder, const Step& step, const std::vector<VarOrRVar>& loops) {
    const std::vector<NodePtr> numbers = nodes(step.numbers);
    const std::vector<ir::VariablePtr> variables = detail::variables_of(loops);
    const auto mark = [&](ir::LoopKind kind) {
      numbers.empty() ? recorder.mark({loops[0]}, kind)
                      : recorder.split_and_mark(loops[0], as_expr(numbers[0]), step.tail, kind);
    };
    switch (step.verb) {
      case Verb::split: return recorder.split({loops[0], loops[1], loops[2], as_expr(numbers[0])}, step.tail);
      case Verb::tile:
        return recorder.tile({{detail::TileAxis{loops[0], loops[2], loops[4], as_expr(numbers[0])},
                               detail::TileAxis{loops[1], loops[3], loops[5], as_expr(numbers[1])}}},
                             step.tail);
      case Verb::fuse: return recorder.add(ir::Fuse{variables[0], variables[1], variables[2]});
      case Verb::reorder: return recorder.add(ir::Reorder{variables});
      case Verb::vectorize: return mark(ir::LoopKind::vectorized);
      case Verb::unroll: return mark(ir::LoopKind::unrolled);
      case Verb::parallel: return mark(ir::LoopKind::parallel);
      case Verb::never_partition: return recorder.add(ir::NeverPartition{variables});
      case Verb::atomic: return recorder.add(ir::Atomic{});
      case Verb::specialize: branch_ = recorder.specialize(numbers[0]); return;
      case Verb::compute_with: return recorder.add(ir::ComputeWith{level(step, loops)});
      case Verb::prefetch:
        return recorder.add(
            ir::Prefetch{detail::name_of(*images_[step.other]), variables[0], variables[1], numbers[0]});
      default: break;
    }
    std::vector<ir::RFactor::Kept> kept;
    for (size_t i = 0; i < variables.size(); i += 2) kept.push_back({variables[i], variables[i + 1]});
    images_[step.made] = recorder.rfactor(kept);
  }

  ir::Directive::Action action_on_func(const Step& step, const std::vector<VarOrRVar>& loops) {
    const std::vector<NodePtr> numbers = nodes(step.numbers);
    switch (step.verb) {
      case Verb::compute_root:
      case Verb::compute_at: return ir::ComputeAt{level(step, loops)};
      case Verb::store_root:
      case Verb::store_at: return ir::StoreAt{level(step, loops)};
      case Verb::hoist_storage_root:
      case Verb::hoist_storage: return ir::HoistStorage{level(step, loops)};
      case Verb::store_in: return ir::StoreIn{step.memory};
      case Verb::fold_storage: return ir::FoldStorage{loops[0].variable(), numbers[0]};
      case Verb::reorder_storage: return ir::ReorderStorage{detail::variables_of(loops)};
      case Verb::align_storage: return ir::AlignStorage{loops[0].variable(), numbers[0]};
      case Verb::bound: return ir::Bound{loops[0].variable(), numbers[0], numbers[1]};
      case Verb::ring_buffer: return ir::RingBuffer{numbers[0]};
      default: return ir::Async{};
    }
  }

  const Case& case_;
  Usage usage_;
  std::vector<std::shared_ptr<ir::Image>> images_;
  std::vector<NodePtr> vars_;
  std::vector<ir::VariablePtr> parameters_;
  std::map<int, RDom> domains_;
  std::map<std::string, VarOrRVar> loops_;
  detail::StageId branch_;  // of the last `specialize`
};

}  // namespace

ir::Pipeline build(const Case& c) { return Builder(c).run(); }

}  // namespace weft::random
