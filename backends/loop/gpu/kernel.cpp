#include "loop/gpu/kernel.hpp"

#include <weft/ir/format.hpp>

namespace weft::ir::loop {
namespace {

/// Once lavapipe has cut one loop short, it ends every later one after its first iteration. A last loop shows that.
void check_that_loops_finished(GpuKernel& kernel) {
  const auto repeats = [](const Stmt& stmt) { return stmt.as<For>() || stmt.as<While>() || stmt.as<Accumulate>(); };
  if (!any_stmt(kernel.body, repeats)) return;
  kernel.checks_only_loops = kernel.checks().empty();
  const Expr two = fresh_variable("two", Type::u32);  // as a word, so that the driver cannot unroll the loop
  kernel.words.push_back({two, integer(Type::u32, 2)});
  const StoragePtr cell = make_storage("last_step", Storage::Kind::scratch, Type::i32, 1);
  kernel.arrays.push_back({cell, {}, KernelArray::Scope::thread, 1});
  const Expr first = cast(Type::index, zero(Type::i32));
  const Expr step = fresh_variable("step");
  const Expr last = fresh_variable("last", Type::i32);
  const std::string text = escape_braces(kernel.title()) +
                           ": lavapipe stops a thread's loops after 65,535 iterations in all. Spread the work over "
                           "more threads or kernels, or use a real GPU";
  kernel.body.push_back({For{step,
                             first,
                             cast(Type::index, cast(Type::i32, two)),
                             LoopKind::serial,
                             {{Store{cell, {first}, cast(Type::i32, step)}}}}});
  kernel.body.push_back({Let{last, load(cell, {first})}});
  kernel.body.push_back({Assert{ne(last, zero(Type::i32)), {Errc::limit, text}}});
}

void check_parameters(const GpuKernel& kernel, const DeviceTraits& device) {
  const int64_t bytes = 8 * (std::ssize(kernel.buffers()) + 1) + 4 * (std::ssize(kernel.words) + runtime_words);
  if (device.max_parameter_bytes == 0 || bytes <= device.max_parameter_bytes) return;
  kernel.refuse({},
                "its buffers and values take " + std::to_string(bytes) + " bytes of parameters, and the limit is " +
                    std::to_string(device.max_parameter_bytes) + ". Pass the values in a Buffer",
                Errc::limit);
}

/// A name that PTX takes, and that a profiler shows.
std::string symbol_for(int number, const std::string& stage) {
  constexpr size_t max_length = 40;
  std::string symbol = "weft_" + std::to_string(number) + "_";
  for (const char c : stage.substr(0, max_length)) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    symbol += is_plain ? c : '_';
  }
  return symbol;
}

void take_apart(const Launch& launch, GpuKernel& kernel) {
  using Scope = KernelArray::Scope;
  kernel.threads = launch.threads;
  kernel.words = launch.words;
  for (const auto& [flat, source] : launch.views) {
    kernel.arrays.push_back({.flat = flat, .source = source, .is_written = writes_to(launch.body, flat)});
  }
  for (const Stmt& stmt : launch.body) {
    if (const auto* allocation = stmt.as<Allocate>()) {
      kernel.arrays.push_back({.flat = allocation->storage,
                               .scope = allocation->memory == Memory::gpu_shared ? Scope::block : Scope::thread,
                               .count = constant_of(allocation->dimensions[0].extent).value_or(0)});
    } else {
      kernel.body.push_back(stmt);
    }
  }
}

}  // namespace

DeviceProgram::DeviceProgram(const Module& module, const DeviceTraits& device) {
  uses.add(module.body);
  std::ranges::copy_if(module.constants, std::back_inserter(constants),
                       [&](const Constant& constant) { return is_mirrored(constant.storage); });
  for_each_stmt(module.body, [&](const Stmt& stmt) {
    const auto* launch = stmt.as<Launch>();
    if (launch == nullptr) return;
    GpuKernel& kernel = kernels.emplace_back(stmt);
    kernel_of[launch] = &kernel;
    kernel.number = static_cast<int>(kernels.size()) - 1;
    kernel.symbol = symbol_for(kernel.number, kernel.stage);
    take_apart(*launch, kernel);
    if (device.may_cut_loops_short) check_that_loops_finished(kernel);
    check_parameters(kernel, device);
  });
}

int64_t GpuKernel::shared_bytes() const {
  int64_t bytes = 0;
  for (const KernelArray& array : arrays) {
    if (array.scope == KernelArray::Scope::block) bytes += shared_bytes_of(array.flat->type, array.count);
  }
  return bytes;
}

std::vector<const KernelArray*> GpuKernel::buffers() const {
  std::vector<const KernelArray*> found;
  for (const KernelArray& array : arrays) {
    if (array.scope == KernelArray::Scope::device) found.push_back(&array);
  }
  return found;
}

std::vector<const Assert*> GpuKernel::checks() const {
  std::vector<const Assert*> found;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const auto* check = stmt.as<Assert>()) found.push_back(check);
  });
  return found;
}

}  // namespace weft::ir::loop
