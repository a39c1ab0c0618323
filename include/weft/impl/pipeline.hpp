// Records and checks pipelines.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/impl/values.hpp>
#include <weft/ir/validate.hpp>
#include <weft/jit.hpp>

namespace weft {

WEFT_DEFINITION AnyPipeline::AnyPipeline(std::string_view name, const std::vector<AnyInput>& inputs,
                                         const std::vector<AnyOutput>& outputs, ir::Location where)
    : recorded_{.name = std::string(name), .where = where} {
  for (const AnyInput& input : inputs) recorded_.inputs.push_back(input.input());
  for (const AnyOutput& output : outputs) recorded_.outputs.push_back(output.func());
}

WEFT_DEFINITION AnyPipeline& AnyPipeline::require(const Expr<bool>& condition, std::string message,
                                                  ir::Location where) {
  const std::string what = "a requirement of the pipeline " + name();
  ir::check_uniform(detail::checked(condition.node(), where), Errc::bad_definition, what, where);
  for (const ir::NodePtr& node : ir::NodeOrder({&condition.node(), 1})) {
    if (node->op != ir::Op::load) continue;
    ir::fail(Errc::bad_definition, where,
             what + " reads " + node->image->name + ", but may use only Params and shapes: use require() in a Func");
  }
  recorded_.requirements.push_back({condition.node(), std::move(message), where});
  return *this;
}

namespace detail {

WEFT_DEFINITION const ir::Pipeline& validated(const AnyPipeline& pipeline, bool is_realized) {
  ir::validate(pipeline.ir(), is_realized ? ir::Caller::realize : ir::Caller::compile);
  return pipeline.ir();
}

WEFT_DEFINITION std::shared_ptr<const Compiled> package(const ir::Pipeline& pipeline,
                                                        std::shared_ptr<const Executable> executable) {
  if (!executable) ir::fail(Errc::internal, pipeline.where, "the backend gave no code for " + pipeline.name);
  return std::make_shared<Compiled>(Compiled{pipeline.name, parameters_of(pipeline), std::move(executable)});
}

}  // namespace detail
}  // namespace weft
