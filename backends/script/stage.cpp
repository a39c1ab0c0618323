// script::stage: checks a script against its arguments, and records it as an extern stage.
#include <weft/ir/define.hpp>

#include "loop/support/large_stack.hpp"
#include "script/evaluate.hpp"
#include "script/state.hpp"

namespace weft::detail {
namespace {

namespace loop = ir::loop;

class EvaluatedStage : public ir::ScriptStage {
 public:
  explicit EvaluatedStage(const script::Module& script)
      : script_(make_script(with_rings_checked(script), script.state().is_parsed)),
        evaluator_(loop::make_evaluator(module(), {}, loop::Order::written)) {}

  Status run(weft_context* context, void* const* arguments) const override {
    return evaluator_->run(context, arguments);
  }
  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return evaluator_->required(arguments, regions);
  }
  const loop::Module& module() const final { return script_.state().module; }
  bool needs_checks() const override { return script_.state().is_parsed; }

 private:
  script::Module script_;
  std::shared_ptr<const Executable> evaluator_;
};

/// A stage's arguments are parts of other storage, whose layout lowering has yet to choose.
void check_spliceable(const loop::Module& module) {
  for_each_stmt(module.body, [&](const loop::Stmt& stmt) {
    if (stmt.as<loop::CallStage>() != nullptr) {
      ir::fail(Errc::bad_definition, stmt.where,
               "a script that is a stage cannot use call_stage; make that a stage of its own");
    }
    if (has_flat_views(stmt)) {
      ir::fail(Errc::bad_definition, stmt.where,
               "a script that is a stage cannot hold a flattened kernel; lower it no further than \"threads\"");
    }
    for_each_expr(stmt, [&](const loop::Expr& root) {
      for_each_node(root, [&](const loop::Expr& e) {
        if (e->op == ir::Op::buffer_stride || e->op == ir::Op::device_stride || e->op == ir::Op::device_offset)
          ir::fail(Errc::bad_definition, stmt.where, "a script that is a stage cannot read a stride");
      });
    });
  });
}

class StageMaker {
 public:
  StageMaker(const script::Module& module, const ir::Location& where) : module_(module), where_(where) {}

  ir::ExternStage make(const ir::Image& func, std::vector<ScriptArgument> arguments) const {
    const std::vector<Parameter> parameters = module_.parameters();
    if (parameters.size() != arguments.size() + func.types.size()) {
      refuse("it takes " + describe(parameters) + ", but is given " + std::to_string(arguments.size()) +
             " arguments and " + std::to_string(func.types.size()) + " outputs");
    }
    ir::ForeignFunction function{
        .symbol = module_.name(), .where = where_, .script = std::make_shared<const EvaluatedStage>(module_)};
    ir::ExternStage stage;
    for (size_t i = 0; i < parameters.size(); ++i) {
      function.parameters.push_back(parameters[i].role == Role::scalar ? parameters[i].type : ir::Type::pointer);
      if (i < arguments.size()) {
        stage.arguments.push_back(argument(parameters[i], std::move(arguments[i])));
      } else {
        check_type(parameters[i], {Role::output, func.types[i - arguments.size()], func.rank});
      }
    }
    stage.function = std::make_shared<const ir::ForeignFunction>(std::move(function));
    return stage;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    ir::fail(Errc::bad_definition, where_, "the script " + module_.name() + " cannot be this stage: " + why);
  }

  void check_type(const Parameter& parameter, const ArgumentType& given) const {
    if (given != parameter.argument_type()) {
      refuse("its argument " + parameter.name + " is " + describe(parameter.argument_type()) + ", not " +
             describe(given));
    }
  }

  ir::ExternStage::Argument argument(const Parameter& parameter, ScriptArgument given) const {
    ir::ExternStage::Argument& result = given.argument;
    if (result.scalar) {
      if (given.is_plain_number && parameter.role == Role::scalar)
        result.scalar = as_type(result.scalar, parameter.type);
      check_type(parameter, {Role::scalar, result.scalar->type, 0});
      return result;
    }
    if (result.image->types.size() != 1) refuse("its argument " + parameter.name + " is given a tuple");
    check_type(parameter, {Role::input, result.image->types[0], result.image->rank});
    for (auto d = static_cast<int>(result.first.size()); d < result.image->rank; ++d) add_whole_dimension(result, d);
    return result;
  }

  /// A number takes any float type, and any integer type that holds it.
  static ir::NodePtr as_type(const ir::NodePtr& number, ir::Type type) {
    const ir::scalar::Wide value = ir::scalar::to_wide(number->type, number->bits);
    const bool fits = is_integer(number->type) && is_integer(type) && value >= ir::scalar::lowest(type) &&
                      value <= ir::scalar::highest(type);
    return fits || (is_float(type) && number->type != ir::Type::boolean) ? ir::convert(type, number) : number;
  }

  void add_whole_dimension(ir::ExternStage::Argument& argument, int d) const {
    const ir::Image& image = *argument.image;
    if (image.kind == ir::Image::Kind::constant) {
      const weft_dim& dim = image.constant.dims[static_cast<size_t>(d)];
      argument.first.push_back(ir::number(ir::Type::i32, dim.min));
      argument.last.push_back(ir::number(ir::Type::i32, int64_t{dim.min} + dim.extent - 1));
      return;
    }
    if (image.kind != ir::Image::Kind::input)
      refuse("the Func " + image.name + " has no bounds, so pass reads(" + image.name + ", {first...}, {last...})");
    const ir::NodePtr min = ir::buffer_field(ir::Op::buffer_min, argument.image, d, where_);
    const ir::NodePtr extent = ir::buffer_field(ir::Op::buffer_extent, argument.image, d, where_);
    argument.first.push_back(min);
    argument.last.push_back(ir::apply(ir::Op::add, min, ir::apply(ir::Op::sub, extent, 1)));
  }

  const script::Module& module_;
  ir::Location where_;
};

}  // namespace

void define_script_stage(ir::Image& func, const script::Module& module, std::vector<ir::NodePtr> box,
                         std::vector<ScriptArgument> arguments, const ir::Location& where) {
  on_large_stack([&] { check_spliceable(module.state().module); });
  for (const ir::NodePtr& bound : box) ir::check_uniform(bound, Errc::bad_definition, "the box of " + func.name, where);
  ir::ExternStage stage = StageMaker(module, where).make(func, std::move(arguments));
  stage.box = box;
  ir::define_extern(func, ir::fresh_dimensions(func.rank, where), std::move(stage), where);
  for (size_t d = 0; d < func.variables.size(); ++d) {
    func.schedule.push_back({ir::Bound{func.variables[d], box[2 * d], box[(2 * d) + 1]}, "script::stage", where});
  }
}

}  // namespace weft::detail
