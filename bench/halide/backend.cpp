// From Weft's recorded IR to Halide's front end. It is one file because Halide.h is slow to compile.
#include "backend.hpp"

#include "call.hpp"

#include <weft/ir/scalar.hpp>
#include <weft/ir/walk.hpp>

#include <Halide.h>

#include <map>
#include <thread>

namespace bench {
namespace {

namespace ir = weft::ir;
namespace internal = Halide::Internal;
// Some of these names are internal in one release and public in the next.
using namespace Halide;
using namespace Halide::Internal;
using ir::Op;

[[noreturn]] void refuse(const ir::Location& where, const std::string& what) {
  ir::fail(weft::Errc::unsupported, where, "the Halide backend cannot translate " + what);
}

Halide::Type translate(ir::Type type) {
  if (type == ir::Type::boolean) return Halide::Bool();
  if (type == ir::Type::f32 || type == ir::Type::f64) return Halide::Float(ir::bits_of(type));
  if (!ir::is_integer(type)) refuse({}, "the type " + std::string(ir::name_of(type)));
  return ir::is_signed(type) ? Halide::Int(ir::bits_of(type)) : Halide::UInt(ir::bits_of(type));
}

Halide::TailStrategy translate(weft::Tail tail) {
  switch (tail) {
    case weft::Tail::guard: return Halide::TailStrategy::GuardWithIf;
    case weft::Tail::round_up: return Halide::TailStrategy::RoundUp;
    case weft::Tail::shift_inwards: return Halide::TailStrategy::ShiftInwards;
    default: return Halide::TailStrategy::Auto;
  }
}

Halide::MemoryType translate(weft::Memory memory) {
  switch (memory) {
    case weft::Memory::stack: return Halide::MemoryType::Stack;
    case weft::Memory::heap: return Halide::MemoryType::Heap;
    case weft::Memory::registers: return Halide::MemoryType::Register;
    case weft::Memory::gpu_shared: return Halide::MemoryType::GPUShared;
    default: return Halide::MemoryType::Auto;
  }
}

Expr constant(const ir::Node& node) {
  const Halide::Type type = translate(node.type);
  if (ir::is_float(node.type)) return internal::make_const(type, ir::scalar::to_double(node.type, node.bits));
  if (ir::is_signed(node.type)) return internal::make_const(type, static_cast<int64_t>(node.bits));
  return internal::make_const(type, node.bits);
}

/// Halide leaves other amounts undefined.
int shift_amount(const ir::Node& node) {
  const ir::Node& amount = *node.operands.back();
  if (amount.op != Op::constant || std::cmp_greater_equal(amount.bits, ir::bits_of(node.type))) {
    refuse(node.where, "a shift by anything but a constant below the width");
  }
  return static_cast<int>(amount.bits);
}

/// Halide splits the edges off a loop only where `likely` marks the interior, as its BoundaryConditions do here.
bool is_clamped_coordinate(const ir::Node& node) {
  if (node.op != Op::min || node.operands[0]->op != Op::max) return false;
  const ir::Node& clamped = *node.operands[0]->operands[0];
  return clamped.op == Op::variable && clamped.variable->kind == ir::Variable::Kind::pure;
}

/// The same for the other conditions, which ask whether a Var lies before a range or after it.
bool is_boundary_test(const ir::Node& node) {
  const auto is_var = [](const ir::NodePtr& e) {
    return e->op == Op::variable && e->variable->kind == ir::Variable::Kind::pure;
  };
  const auto is_part = [&](const ir::NodePtr& part) {
    return part->op == Op::lt ? std::ranges::any_of(part->operands, is_var) : is_boundary_test(*part);
  };
  return node.op == Op::bit_or && std::ranges::all_of(node.operands, is_part);
}

/// Halide multiplies a power out only if its exponent is an integer, as `pow(e, 2)` is there.
Expr exponent(const ir::Node& node, const Expr& translated) {
  const double value = node.op == Op::constant ? ir::scalar::to_double(node.type, node.bits) : 0.5;
  return value == std::trunc(value) && std::abs(value) < 100 ? Expr(static_cast<int>(value)) : translated;
}

/// An operation on values alone.
Expr operation(const ir::Node& node, const std::vector<Expr>& a) {
  const Halide::Type type = translate(node.type);
  switch (node.op) {
    case Op::constant: return constant(node);
    case Op::cast: return type.is_bool() ? a[0] != 0 : cast(type, a[0]);
    case Op::saturating_cast: return saturating_cast(type, a[0]);
    case Op::reinterpret: return reinterpret(type, a[0]);
    case Op::add: return a[0] + a[1];
    case Op::sub: return a[0] - a[1];
    case Op::mul: return a[0] * a[1];
    case Op::div: return a[0] / a[1];
    case Op::mod: return a[0] % a[1];
    case Op::min: return min(a[0], a[1]);
    case Op::max: return max(a[0], a[1]);
    case Op::neg: return -a[0];
    case Op::abs: return cast(type, abs(a[0]));
    case Op::absd: return absd(a[0], a[1]);
    case Op::eq: return a[0] == a[1];
    case Op::ne: return a[0] != a[1];
    case Op::lt: return a[0] < a[1];
    case Op::le: return a[0] <= a[1];
    case Op::select: return select(a[0], a[1], is_boundary_test(*node.operands[0]) ? likely(a[2]) : a[2]);
    case Op::bit_and: return type.is_bool() ? a[0] && a[1] : a[0] & a[1];
    case Op::bit_or: return type.is_bool() ? a[0] || a[1] : a[0] | a[1];
    case Op::bit_xor: return type.is_bool() ? a[0] != a[1] : a[0] ^ a[1];
    case Op::bit_not: return type.is_bool() ? !a[0] : ~a[0];
    case Op::shift_left: return a[0] << shift_amount(node);
    case Op::shift_right: return a[0] >> shift_amount(node);
    case Op::popcount: return popcount(a[0]);
    case Op::saturating_add: return saturating_add(a[0], a[1]);
    case Op::saturating_sub: return saturating_sub(a[0], a[1]);
    case Op::halving_add: return halving_add(a[0], a[1]);
    case Op::rounding_halving_add: return rounding_halving_add(a[0], a[1]);
    case Op::rounding_shift_right: return rounding_shift_right(a[0], shift_amount(node));
    case Op::rounding_mul_shift_right: return rounding_mul_shift_right(a[0], a[1], shift_amount(node));
    case Op::sqrt: return sqrt(a[0]);
    case Op::exp: return exp(a[0]);
    case Op::log: return log(a[0]);
    case Op::pow: return pow(a[0], exponent(*node.operands[1], a[1]));
    case Op::sin: return sin(a[0]);
    case Op::cos: return cos(a[0]);
    case Op::tan: return tan(a[0]);
    case Op::tanh: return tanh(a[0]);
    case Op::hypot: return hypot(a[0], a[1]);
    case Op::atan2: return atan2(a[0], a[1]);
    case Op::erf: return erf(a[0]);
    case Op::floor: return floor(a[0]);
    case Op::ceil: return ceil(a[0]);
    case Op::trunc: return trunc(a[0]);
    case Op::round: return round(a[0]);
    case Op::is_nan: return is_nan(a[0]);
    default: refuse(node.where, "fma, require, print or a call of a C function");
  }
}

void declare_layout(Halide::OutputImageParam buffer, const ir::Image& image) {
  if ((image.layout.any_stride & 1) != 0) buffer.dim(0).set_stride(Expr());
  if (image.layout.interleaved == 0) return;
  buffer.dim(0).set_stride(image.layout.interleaved);
  buffer.dim(image.rank - 1).set_stride(1).set_bounds(0, image.layout.interleaved);
}

/// The Funcs, variables and arguments that stand for a pipeline's.
class Algorithm {
 public:
  /// Halide's adjoints read beyond the regions of the forward pass, so its Inputs then need boundary conditions.
  explicit Algorithm(const ir::Pipeline& pipeline, bool clamps_inputs = false) : clamps_inputs_(clamps_inputs) {
    for (const ir::PipelineInput& input : pipeline.inputs) {
      input.scalar ? declare_scalar(*input.scalar) : declare_input(*input.image);
    }
    for (const ir::Image* image : ir::ImageOrder(pipeline.outputs)) {
      if (image->kind == ir::Image::Kind::constant) {
        declare_constant(*image);
      } else if (image->kind != ir::Image::Kind::input) {
        define(*image);
      }
      images.push_back(image);
    }
    for (const ir::ImagePtr& output : pipeline.outputs) {
      outputs.push_back(func(output->id));
      for (const Halide::OutputImageParam& buffer : outputs.back().output_buffers()) declare_layout(buffer, *output);
    }
    for (const ir::Requirement& requirement : pipeline.requirements) declare_stride(*requirement.condition);
  }

  std::vector<Halide::Argument> arguments;
  std::vector<Halide::Func> outputs;
  std::vector<const ir::Image*> images;  // producers first

  Halide::Func func(uint64_t id) const {
    if (!funcs_.contains(id)) refuse({}, "this use of a Func that is no part of the algorithm");
    return funcs_.at(id);
  }
  Halide::ImageParam input(const ir::Image& image) const { return inputs_.at(image.id); }
  void add_func(const ir::Image& image, const Halide::Func& func) { funcs_.emplace(image.id, func); }

  Halide::Var var(const ir::VariablePtr& variable) { return {name(variable.get())}; }
  Halide::RVar rvar(const ir::VariablePtr& variable) {
    return axes_.try_emplace(variable.get(), name(variable.get())).first->second;
  }
  Halide::VarOrRVar loop(const ir::VariablePtr& variable) {
    if (variable->kind == ir::Variable::Kind::reduction) return rvar(variable);
    return var(variable);
  }
  std::vector<Halide::Var> vars(const std::vector<ir::VariablePtr>& variables) {
    std::vector<Halide::Var> all;
    for (const ir::VariablePtr& variable : variables) all.push_back(var(variable));
    return all;
  }

  Expr expr(const ir::NodePtr& node) {
    if (!exprs_.contains(node.get())) exprs_.emplace(node.get(), new_expr(*node));
    return exprs_.at(node.get());
  }

 private:
  /// In Halide a name is an identity, and in Weft only a label.
  std::string name(const void* object) {
    numbers_.add(object);
    return "n" + std::to_string(numbers_[object]);
  }

  void declare_scalar(const ir::Variable& scalar) {
    const Parameter parameter(translate(scalar.type), false, 0, name(&scalar));
    scalars_.emplace(&scalar, internal::Variable::make(parameter.type(), parameter.name(), parameter));
    arguments.emplace_back(parameter.name(), Halide::Argument::InputScalar, parameter.type(), 0,
                           Halide::ArgumentEstimates{});
  }

  void declare_input(const ir::Image& image) {
    const Halide::ImageParam input(translate(image.types[0]), image.rank, name(&image));
    declare_layout(input, image);
    inputs_.emplace(image.id, input);
    arguments.push_back(input);
    // A wrapper takes its Vars from this Func, so they are the ones that the schedule names.
    const Halide::Func reader(name(&image) + "_reader");
    const std::vector<Halide::Var> point = vars(image.variables);
    reader(point) = clamps_inputs_ ? Expr(Halide::BoundaryConditions::repeat_edge(input)(point)) : input(point);
    add_func(image, reader);
  }

  void declare_constant(const ir::Image& image) {
    std::vector<halide_dimension_t> shape;
    for (const weft_dim& dim : image.constant.dims)
      shape.emplace_back(dim.min, dim.extent, static_cast<int32_t>(dim.stride));
    const Halide::Buffer<> view(translate(image.types[0]), const_cast<void*>(image.constant.data), image.rank,
                                shape.data());
    const Halide::Func reader(name(&image));
    reader(Halide::_) = view.copy()(Halide::_);
    add_func(image, reader);
  }

  /// The one kind of requirement that Halide's addressing can use.
  void declare_stride(const ir::Node& condition) {
    if (condition.op != Op::eq || condition.operands[0]->op != Op::buffer_stride)
      refuse(condition.where, "this requirement");
    dimension(*condition.operands[0]).set_stride(Halide::cast<int32_t>(expr(condition.operands[1])));
  }

  void define(const ir::Image& image) {
    if (image.kind != ir::Image::Kind::func || image.extern_stage) {
      refuse(image.where, image.name + ", which is not a Func with definitions of its own");
    }
    defining_ = Halide::Func(name(&image));
    add_func(image, defining_);
    defining_(vars(image.variables)) = Halide::Tuple(exprs(image.definitions[0].values));
    for (const ir::Definition& update : std::span(image.definitions).subspan(1)) {
      if (update.domain) open_domain(update);
      defining_(exprs(update.indices)) = Halide::Tuple(exprs(update.values));
      // Or Halide prints a warning if the schedule leaves this update alone.
      defining_.update(defining_.num_update_definitions() - 1).unscheduled();
    }
  }

  /// A Halide RDom holds its predicates, so each update gets its own.
  void open_domain(const ir::Definition& update) {
    if (!update.stops.empty()) refuse(update.where, "`until`");
    exprs_.clear();
    const std::vector<ir::Axis>& axes = update.domain->axes;
    Halide::Region box;
    for (const ir::Axis& axis : axes) box.emplace_back(expr(axis.min), expr(axis.extent));
    Halide::RDom domain(box, name(update.domain.get()));
    for (int i = 0; i < std::ssize(axes); ++i) axes_.insert_or_assign(axes[i].variable.get(), domain[i]);
    for (const Expr& predicate : exprs(update.predicates)) domain.where(predicate);
  }

  std::vector<Expr> exprs(const std::vector<ir::NodePtr>& nodes) {
    std::vector<Expr> all;
    for (const ir::NodePtr& node : nodes) all.push_back(expr(node));
    return all;
  }

  Expr new_expr(const ir::Node& node) {
    if (is_clamped_coordinate(node)) {
      const std::vector<Expr> inner = exprs(node.operands[0]->operands);
      return clamp(likely(inner[0]), inner[1], expr(node.operands[1]));
    }
    switch (node.op) {
      case Op::variable: return value_of(node.variable);
      case Op::buffer_min: return dimension(node).min();
      case Op::buffer_extent: return dimension(node).extent();
      case Op::buffer_stride: return Halide::cast<int64_t>(dimension(node).stride());
      case Op::load: return load(func(node.image->id), node);
      case Op::load_self: return load(defining_, node);
      default: return operation(node, exprs(node.operands));
    }
  }

  Expr value_of(const ir::VariablePtr& variable) {
    if (variable->kind == ir::Variable::Kind::parameter) return scalars_.at(variable.get());
    if (variable->kind == ir::Variable::Kind::reduction) return rvar(variable);
    return var(variable);
  }

  internal::Dimension dimension(const ir::Node& node) {
    const auto d = static_cast<int>(node.bits);
    return node.image ? inputs_.at(node.image->id).dim(d) : func(node.output_id).output_buffer().dim(d);
  }

  Expr load(const Halide::Func& from, const ir::Node& node) {
    const Halide::FuncRef element = from(exprs(node.operands));
    return from.outputs() == 1 ? Expr(element) : Expr(element[static_cast<int>(node.bits)]);
  }

  bool clamps_inputs_;
  ir::Numbering numbers_;
  std::map<uint64_t, Halide::Func> funcs_;
  std::map<uint64_t, Halide::ImageParam> inputs_;
  std::map<const ir::Variable*, Expr> scalars_;
  std::map<const ir::Variable*, Halide::RVar> axes_;
  std::map<const ir::Node*, Expr> exprs_;
  Halide::Func defining_;
};

/// Gives one directive to Halide.
class Replay {
 public:
  Replay(Algorithm& algorithm, const ir::Image& image, const ir::Directive& directive)
      : algorithm_(algorithm), func_(algorithm.func(image.id)), directive_(directive) {}

  void operator()(const ir::Split& split) {
    stage().split(loop(split.old), loop(split.outer), loop(split.inner), expr(split.factor), translate(split.tail));
  }
  void operator()(const ir::Fuse& fuse) { stage().fuse(loop(fuse.inner), loop(fuse.outer), loop(fuse.fused)); }
  void operator()(const ir::Reorder& reorder) {
    std::vector<Halide::VarOrRVar> loops;
    for (const ir::VariablePtr& variable : reorder.innermost_first) loops.push_back(loop(variable));
    stage().reorder(loops);
  }
  void operator()(const ir::MarkLoop& mark) {
    switch (mark.kind) {
      case ir::LoopKind::serial: stage().serial(loop(mark.loop)); break;
      case ir::LoopKind::parallel: stage().parallel(loop(mark.loop)); break;
      case ir::LoopKind::vectorized: stage().vectorize(loop(mark.loop)); break;
      case ir::LoopKind::unrolled: stage().unroll(loop(mark.loop)); break;
      default: refuse(directive_.where, directive_.name);
    }
  }
  void operator()(const ir::Atomic& /*atomic*/) { stage().atomic(); }
  void operator()(const ir::RFactor& rfactor) {
    std::vector<std::pair<Halide::RVar, Halide::Var>> kept;
    for (const auto& [reduction, pure] : rfactor.kept) kept.emplace_back(algorithm_.rvar(reduction), var(pure));
    adopt(*rfactor.intermediate, stage().rfactor(kept));
  }
  void operator()(const ir::Wrap& wrap) {
    std::vector<Halide::Func> readers;
    for (const ir::FuncName& reader : wrap.readers) readers.push_back(algorithm_.func(reader.id));
    adopt(*wrap.wrapper, wrap.clone ? func_.clone_in(readers) : readers.empty() ? func_.in() : func_.in(readers));
  }

  void operator()(const ir::ComputeAt& at) { func_.compute_at(level(at.level)); }
  void operator()(const ir::StoreAt& at) { func_.store_at(level(at.level)); }
  void operator()(const ir::StoreIn& in) { func_.store_in(translate(in.memory)); }
  void operator()(const ir::FoldStorage& fold) { func_.fold_storage(var(fold.dimension), expr(fold.factor)); }
  void operator()(const ir::ReorderStorage& order) { func_.reorder_storage(algorithm_.vars(order.innermost_first)); }
  void operator()(const ir::AlignStorage& align) { func_.align_storage(var(align.dimension), expr(align.alignment)); }
  void operator()(const ir::Bound& bound) { func_.bound(var(bound.dimension), expr(bound.min), expr(bound.extent)); }
  void operator()(const ir::Async& /*async*/) { func_.async(); }

  void operator()(const auto& /*other*/) { refuse(directive_.where, directive_.name); }

 private:
  Halide::Stage stage() { return directive_.stage == 0 ? Halide::Stage(func_) : func_.update(directive_.stage - 1); }
  Halide::VarOrRVar loop(const ir::VariablePtr& variable) { return algorithm_.loop(variable); }
  Halide::Var var(const ir::VariablePtr& variable) { return algorithm_.var(variable); }
  Expr expr(const ir::NodePtr& node) { return algorithm_.expr(node); }

  Halide::LoopLevel level(const ir::Level& level) {
    if (level.kind == ir::Level::Kind::inlined) return Halide::LoopLevel::inlined();
    if (level.kind == ir::Level::Kind::root) return Halide::LoopLevel::root();
    return {algorithm_.func(level.func.id), loop(level.loop), level.stage};
  }

  void adopt(const ir::Image& placeholder, const Halide::Func& func) {
    algorithm_.add_func(placeholder, func);
    algorithm_.images.push_back(&placeholder);
  }

  Algorithm& algorithm_;
  Halide::Func func_;
  const ir::Directive& directive_;
};

bool is_placement(const ir::Directive& directive) {
  return std::holds_alternative<ir::ComputeAt>(directive.action) ||
         std::holds_alternative<ir::StoreAt>(directive.action);
}

/// Placements come last, since they may name a Func that another directive makes.
void replay_schedules(Algorithm& algorithm) {
  for (const bool placing : {false, true}) {
    for (size_t i = 0; i < algorithm.images.size(); ++i) {  // the list grows
      const ir::Image& image = *algorithm.images[i];
      for (const ir::Directive& directive : image.schedule) {
        if (is_placement(directive) == placing) std::visit(Replay(algorithm, image, directive), directive.action);
      }
    }
  }
}

Halide::Target target_for(const weft::Target& ours) {
  if (ours.is_host()) return Halide::get_host_target();
  if (ours.isa() != weft::Target::Isa::avx2) refuse({}, "a target other than the host or avx2");
  return Halide::Target("x86-64-linux-sse41-avx-avx2-f16c-fma");
}

Halide::Target target_for(const weft::Options& options) {
  if (options.checked) refuse({}, "a checked pipeline");
  Halide::Target target = target_for(weft::Target(options.target));
  target.set_features({Halide::Target::JIT, Halide::Target::UserContext});
  target.set_feature(Halide::Target::StrictFloat, options.float_mode == weft::FloatMode::strict);
  return target;
}

/// What compile_jit does, but with the arguments in the pipeline's order, and with the entry point at hand.
std::shared_ptr<const weft::Executable> compiled(Halide::Pipeline translated,
                                                 const std::vector<Halide::Argument>& arguments,
                                                 const ir::Pipeline& pipeline, const weft::Options& options) {
  const Halide::Module module = translated.compile_to_module(arguments, "entry", target_for(options));
  const auto code = std::make_shared<internal::JITModule>(module, module.get_function_by_name("entry"));
  Halide::JITHandlers handlers;
  handlers.custom_error = [](Halide::JITUserContext*, const char* message) { report_halide_error(message); };
  internal::JITSharedRuntime::set_default_handlers(handlers);
  // Older releases leave out a `const`.
  return make_halide_call(pipeline, reinterpret_cast<HalideEntry>(code->argv_function()), code);
}

}  // namespace

std::shared_ptr<const weft::Executable> HalideJit::compile(const ir::Pipeline& pipeline, const weft::Options& options) {
  try {
    Algorithm algorithm(pipeline);
    replay_schedules(algorithm);
    return compiled(Halide::Pipeline(algorithm.outputs), algorithm.arguments, pipeline, options);
  } catch (const Halide::Error& error) {
    ir::fail(weft::Errc::unsupported, pipeline.where, "Halide refuses " + pipeline.name + ": " + error.what());
  }
}

#if HALIDE_VERSION_MAJOR >= 15
std::shared_ptr<const weft::Executable> HalideJit::compile_adjoints(const ir::Pipeline& forward,
                                                                    const ir::Pipeline& backward,
                                                                    const std::string& autoscheduler,
                                                                    std::span<void* const> arguments) {
  const auto shape = [&](size_t argument) {
    const auto& buffer = *static_cast<const weft_buffer*>(arguments[argument]);
    Halide::Region box;
    for (const weft_dim& dim : std::span(buffer.dims, buffer.rank)) box.emplace_back(dim.min, dim.extent);
    return box;
  };
  try {
    ir::Pipeline with_adjoint = forward;
    with_adjoint.inputs = backward.inputs;
    Algorithm algorithm(with_adjoint, true);
    for (size_t i = 0; i < backward.inputs.size(); ++i)
      algorithm.input(*backward.inputs[i].image).set_estimates(shape(i));
    const Halide::ImageParam adjoint = algorithm.input(*backward.inputs.back().image);
    Halide::Region box;
    for (int d = 0; d < adjoint.dimensions(); ++d) box.emplace_back(adjoint.dim(d).min(), adjoint.dim(d).extent());
    const Halide::Derivative d = Halide::propagate_adjoints(
        algorithm.outputs[0], Halide::BoundaryConditions::constant_exterior(adjoint, 0.0F), box);
    std::vector<Halide::Func> outputs;
    for (size_t i = 0; i < forward.inputs.size(); ++i) {
      // An adjoint may be scattered to outside the Input, so it cannot be an output itself.
      const std::vector<Halide::Var> point = algorithm.vars(forward.inputs[i].image->variables);
      outputs.emplace_back()(point) = d(algorithm.func(forward.inputs[i].image->id))(point);
      outputs.back().set_estimates(shape(backward.inputs.size() + i));
    }
    std::string plugin = "autoschedule_" + autoscheduler;
    std::ranges::transform(plugin, plugin.begin(), [](unsigned char c) { return std::tolower(c); });
    Halide::load_plugin(plugin);
    const Halide::Pipeline pipeline(outputs);
    const std::string threads = std::to_string(std::thread::hardware_concurrency());
    pipeline.apply_autoscheduler(Halide::get_host_target(), {autoscheduler, {{"parallelism", threads}}});
    return compiled(pipeline, algorithm.arguments, backward, {});
  } catch (const Halide::Error& error) {
    throw weft::Error(weft::Errc::unsupported, error.what());
  }
}
#endif

std::string HalideJit::describe(const weft::Target& target) {
#ifdef HALIDE_VERSION_MAJOR
  const std::string version = std::to_string(HALIDE_VERSION_MAJOR) + "." + std::to_string(HALIDE_VERSION_MINOR) + "." +
                              std::to_string(HALIDE_VERSION_PATCH);
#else
  const std::string version = "too old to state its version";
#endif
  return version + ", target " + target_for(target).to_string();
}

}  // namespace bench
