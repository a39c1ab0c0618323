#include "script/evaluate.hpp"

#include <weft/kernel_abi.h>
#include <weft/loop.hpp>
#include "loop/support/large_stack.hpp"
#include "script/evaluation.hpp"

namespace weft::ir::loop {
namespace {

/// It enters through the runtime, as compiled code does, so arguments are checked and repacked in the same way.
class Evaluator : public Executable {
 public:
  Evaluator(Module module, const Options& options, Order order)
      : module_(std::move(module)),
        tapes_(module_),
        order_(order),
        location_(module_.where.text()),
        arguments_(argument_infos(module_)) {
    info_ = {WEFT_ABI_VERSION,
             options.strict_layout ? WEFT_STRICT_LAYOUT : 0,
             module_.name.c_str(),
             location_.c_str(),
             kernel,
             arguments_.data(),
             static_cast<int32_t>(arguments_.size())};
  }

  Status run(weft_context* context, void* const* arguments) const override {
    return enter([&] { return weft_rt_run(&info_, context, arguments); });
  }

  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return enter([&] { return weft_rt_required(&info_, arguments, regions); });
  }

 private:
  /// A kernel has no argument for its owner. It runs on the thread that enters the runtime.
  static inline thread_local const Evaluator* entering = nullptr;

  Status enter(const std::function<int32_t()>& call) const {
    Status status;
    try {
      detail::on_large_stack([&] {
        const Evaluator* const outer = std::exchange(entering, this);
        if (const int32_t code = call(); code != 0) status = {static_cast<Errc>(code), weft_last_error()};
        entering = outer;
      });
    } catch (const Error& error) {
      return {error.code(), error.what()};
    }
    return status;
  }

  static int32_t kernel(weft_frame* frame, void* const* arguments) {
    script::evaluate(entering->module_, entering->tapes_, entering->order_, frame, arguments);
    return weft_rt_unwind(frame);
  }

  Module module_;
  script::Tapes tapes_;
  Order order_;
  std::string location_;
  std::vector<weft_argument_info> arguments_;
  weft_pipeline_info info_{};
};

}  // namespace

std::shared_ptr<const Executable> make_evaluator(const Module& module, const Options& options, Order order) {
  std::shared_ptr<const Executable> evaluator;
  detail::on_large_stack([&] { evaluator = std::make_shared<const Evaluator>(module, options, order); });
  return evaluator;
}

}  // namespace weft::ir::loop
