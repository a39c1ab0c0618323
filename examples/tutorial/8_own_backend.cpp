// Lesson 8: a backend of one's own. This one turns a little of the language into C++ closures, and refuses the rest.
#include <weft/cpu.hpp>

#include <algorithm>
#include <functional>
#include <iostream>

using namespace weft;

namespace {

/// A value, given a call's arguments and a coordinate. It is unsigned here because Weft's integers wrap.
using Closure = std::function<uint32_t(void* const* arguments, uint32_t x)>;

void need(bool holds, const std::string& what) {
  if (!holds) throw Error(Errc::unsupported, "Closures handles only " + what);
}

Closure translate(const ir::Pipeline& pipeline, const ir::Node& node);

/// A Func is an ir::Image with definitions, and a log of directives. A backend may ignore those: they change no value.
Closure translate(const ir::Pipeline& pipeline, const ir::Image& func) {
  need(func.rank == 1 && func.types.size() == 1 && func.definitions.size() == 1, "pure Funcs of one Var");
  return translate(pipeline, *func.definitions[0].values[0]);
}

/// An expression is a graph of ir::Nodes, each with an operation, a type and operands.
Closure translate(const ir::Pipeline& pipeline, const ir::Node& node) {
  need(node.type == ir::Type::i32, "int32_t");
  const auto binary = [](const Closure& a, const Closure& b, auto operation) -> Closure {
    return [=](void* const* arguments, uint32_t x) { return operation(a(arguments, x), b(arguments, x)); };
  };
  const auto operand = [&](size_t i) { return translate(pipeline, *node.operands[i]); };

  switch (node.op) {
    case ir::Op::constant: return [value = static_cast<uint32_t>(node.bits)](void* const*, uint32_t) { return value; };
    case ir::Op::add: return binary(operand(0), operand(1), std::plus());
    case ir::Op::sub: return binary(operand(0), operand(1), std::minus());
    case ir::Op::mul: return binary(operand(0), operand(1), std::multiplies());
    case ir::Op::variable: {
      // A variable's address is its identity. If it is not one of the pipeline's Params, it is the Func's Var.
      const auto param = std::ranges::find(pipeline.inputs, node.variable, &ir::PipelineInput::scalar);
      if (param == pipeline.inputs.end()) return [](void* const*, uint32_t x) { return x; };
      return [i = param - pipeline.inputs.begin()](void* const* arguments, uint32_t) {
        return *static_cast<const uint32_t*>(arguments[i]);
      };
    }
    case ir::Op::load: {
      const Closure func = translate(pipeline, *node.image);
      return [func, index = operand(0)](void* const* arguments, uint32_t x) {
        return func(arguments, index(arguments, x));
      };
    }
    default: throw Error(Errc::unsupported, "Closures handles only +, - and *");
  }
}

/// What a Callable calls. The arguments are the inputs, and then the outputs; a Buffer comes as a weft_buffer.
class Program : public Executable {
 public:
  Program(Closure value, size_t output) : value_(std::move(value)), output_(output) {}

  Status run(weft_context* /*context*/, void* const* arguments) const override {
    const auto& out = *static_cast<const weft_buffer*>(arguments[output_]);
    if (out.device != nullptr) return {Errc::bad_argument, "Closures runs on the host"};
    for (int32_t i = 0; i < out.dims[0].extent; ++i) {
      static_cast<uint32_t*>(out.data)[i * out.dims[0].stride] = value_(arguments, out.dims[0].min + i);
    }
    return {};
  }

  /// No Input is ever read, so there is no region to report.
  Status required(void* const* /*arguments*/, weft_dim* const* /*regions*/) const override { return {}; }

 private:
  Closure value_;
  size_t output_;
};

/// A backend is a type with this one function. The result must not refer to the pipeline, which may change later.
struct Closures {
  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& /*options*/) {
    need(pipeline.outputs.size() == 1 && pipeline.requirements.empty(), "one output and no requirement");
    return std::make_shared<Program>(translate(pipeline, *pipeline.outputs[0]), pipeline.inputs.size());
  }
};
static_assert(IsBackend<Closures>);

}  // namespace

int main() {
  Var x{"x"};
  Param<int32_t> step{"step"};
  Func<int32_t, 1> square{"square"}, growth{"growth"};
  square(x) = x * x;
  growth(x) = square(x + step) - square(x);
  const Pipeline pipeline{"growth", inputs(step), outputs(growth)};

  // jit, realize and verify all take it, and its calls are typed like any other backend's.
  Buffer<int32_t, 1> result(10);
  jit<Closures>(pipeline)(2, result);
  std::cout << "7 x 7 - 5 x 5 = " << result(5) << '\n';
  const Verdict verdict = verify<Closures>(pipeline, 100000, Buffer<int32_t, 1>(50).translated(0, -20));
  std::cout << (verdict ? "It agrees with Interp, also where the squares wrap." : verdict.message) << '\n';
  return result(5) == 24 && verdict ? 0 : 1;
}
