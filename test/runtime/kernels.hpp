// Lambdas that stand in for generated code.
#pragma once

#include <weft/kernel_abi.h>

#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <vector>

namespace weft::test {

using Kernel = std::function<int32_t(weft_frame*, void* const*)>;

struct TestPipeline {
  std::vector<weft_argument_info> declared = {};
  bool strict_layout = false;
  const weft_gpu_program* gpu = nullptr;

  int32_t run(const Kernel& kernel, std::vector<void*> arguments = {}, weft_context* context = nullptr) const {
    return with_info(kernel, arguments,
                     [&](const weft_pipeline_info& info) { return weft_rt_run(&info, context, arguments.data()); });
  }

  int32_t required(const Kernel& kernel, std::vector<void*> arguments, std::vector<weft_dim*> regions) const {
    regions.push_back(nullptr);
    return with_info(kernel, arguments, [&](const weft_pipeline_info& info) {
      return weft_rt_required(&info, arguments.data(), regions.data());
    });
  }

 private:
  /// The kernel travels as one more scalar, after the others.
  int32_t with_info(const Kernel& kernel, std::vector<void*>& arguments,
                    const std::function<int32_t(const weft_pipeline_info&)>& use) const {
    static thread_local size_t position = 0;
    position = arguments.size();
    arguments.push_back(const_cast<Kernel*>(&kernel));
    std::vector<weft_argument_info> all = declared;
    all.push_back({"kernel", WEFT_SCALAR_ARGUMENT, WEFT_POINTER});
    const weft_kernel entry = [](weft_frame* frame, void* const* given) {
      return (*static_cast<const Kernel*>(given[position]))(frame, given);
    };
    return use(
        {WEFT_ABI_VERSION, strict_layout, "p", "user.cpp:7", entry, all.data(), static_cast<int32_t>(all.size()), gpu});
  }
};

inline int32_t run(const std::function<int32_t(weft_frame*)>& kernel, weft_context* context = nullptr) {
  return TestPipeline().run([&](weft_frame* frame, void* const*) { return kernel(frame); }, {}, context);
}

/// Stops a part at the first iteration that fails.
inline int32_t parallel_for(weft_frame* frame, int64_t begin, int64_t end,
                            const std::function<int32_t(weft_frame*, int64_t)>& body) {
  const weft_loop_body part = [](weft_frame* inner, int64_t first, int64_t last, const void* closure) {
    for (int64_t i = first; i < last; ++i) {
      if ((*static_cast<decltype(&body)>(closure))(inner, i) != WEFT_OK) return weft_rt_unwind(inner);
    }
    return 0;
  };
  return weft_rt_parallel_for(frame, begin, end, part, &body);
}

/// The body is copied as bytes, as generated closures are.
template <class Body>
weft_token spawn(weft_frame* frame, const std::vector<weft_token>& after, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body>);
  const weft_task_body task = [](weft_frame* inner, const void* closure) {
    (*static_cast<const Body*>(closure))(inner);
    return 0;
  };
  weft_token token = 0;
  weft_rt_spawn(frame, task, &body, sizeof body, after.data(), static_cast<int32_t>(after.size()), &token);
  return token;
}

inline int32_t fail_with(weft_frame* frame, const char* message) {
  return weft_rt_fail(frame, WEFT_REQUIREMENT_FAILED, message, "", nullptr);
}

inline void check_failure(int32_t status, weft_status code, const std::string& words) {
  const std::string message = weft_last_error();
  CAPTURE(message);
  CAPTURE(words);
  CHECK(status == code);
  CHECK(message.find(words) != std::string::npos);
}

}  // namespace weft::test
