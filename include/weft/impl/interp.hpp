// A call under Interp: checks the arguments, computes every output, and only then writes.
#pragma once

#include <weft/impl/linkage.hpp>
#include <weft/interp.hpp>
#include <weft/interp/argument_checks.hpp>
#include <weft/interp/machine.hpp>
#include <weft/interp/regions.hpp>
#include <weft/ir/float_modes.hpp>
#include <weft/target.hpp>

namespace weft {
namespace detail::interp {

class Interpreted final : public Executable {
 public:
  /// The pipeline has been through ir::with_float_modes.
  Interpreted(const ir::Pipeline& pipeline, const Options& options)
      : program_(Translator(pipeline, options).translate()) {}

  Status run(weft_context* context, void* const* arguments) const override {
    return guarded([&] { compute(context, Arguments(arguments)); });
  }

  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return guarded([&] {
      ArgumentChecks(program_, Arguments(arguments)).check_shapes(true);
      Executor machine(program_, Arguments(arguments), nullptr);
      check_requirements(machine);
      RegionFinder(program_, Arguments(arguments)).report(regions);
    });
  }

 private:
  template <class Body>
  Status guarded(Body body) const {
    const DefaultFloatEnvironment environment;
    try {
      body();
      return {};
    } catch (const Error& error) {
      return {error.code(), error.what()};
    } catch (const std::bad_alloc&) {
      return {Errc::out_of_memory, program_.name + ": there is no memory for the values that Interp remembers"};
    }
  }

  void check_requirements(Executor& machine) const {
    for (const Requirement& requirement : program_.requirements) {
      if (machine.demand(requirement.array, {}, 0) == 0) throw Error(Errc::requirement_failed, requirement.message);
    }
  }

  void compute(weft_context* context, Arguments arguments) const {
    const ArgumentChecks checks(program_, arguments);
    checks.check_shapes(false);
    checks.check_data();
    Executor machine(program_, arguments, context);
    machine.check_not_cancelled();
    check_requirements(machine);
    // Everything is computed before anything is written, so a failure changes nothing and outputs may overlap inputs.
    for (const bool is_writing : {false, true}) {
      for (const size_t output : program_.outputs) visit_output(machine, arguments, output, is_writing);
    }
  }

  void visit_output(Executor& machine, Arguments arguments, size_t index, bool is_writing) const {
    const Array& output = program_.arrays[index];
    for (size_t element = 0; element < output.types.size(); ++element) {
      const weft_buffer& buffer = arguments.buffer(output.argument + element);
      for_each_point(dims_of(buffer), [&](const Point& point) {
        const uint64_t bits = machine.demand(index, point, element);
        if (is_writing) ir::store_bits(output.types[element], address_of(buffer, point), bits);
      });
    }
  }

  Program program_;
};

}  // namespace detail::interp

WEFT_DEFINITION std::shared_ptr<const Executable> Interp::compile(const ir::Pipeline& pipeline,
                                                                  const Options& options) {
  return std::make_shared<detail::interp::Interpreted>(
      ir::with_float_modes(pipeline, options.float_mode, float_unit(options)), options);
}

WEFT_DEFINITION ir::FloatUnit Interp::float_unit(const Options& options) { return {Target(options.target).has_fma()}; }

}  // namespace weft
