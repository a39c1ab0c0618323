// No user program is known to make the compiler fail, so these tests provoke it from inside.
#include "backends/cpu/support.hpp"
#include "driver/generate.hpp"
#include "loop/support/guard.hpp"
#include "native/link.hpp"
#include "native/llvm_errors.hpp"

#include <llvm/Support/ErrorHandling.h>

namespace weft::test {
namespace {

using namespace ir;

/// out[0] = value
native::Variant storing(const loop::Expr& value) {
  const loop::StoragePtr out = loop::make_storage("out", loop::Storage::Kind::output, Type::i32, 1);
  loop::Module module{.name = "store", .arguments = {{.storage = out}}};
  module.body.push_back({loop::Store{out, {loop::index(0)}, value}});
  return {module, native::LlvmTarget("host")};
}

std::vector<std::string> objects_of(const native::Variant& variant) {
  driver::Dump dump(variant.module.name);
  return driver::generate_for_jit(variant, {}, dump);
}

void check_still_compiles() {
  int32_t result = 0;
  weft_dim dim{0, 1, 1};
  weft_buffer out = weft_wrap(&result, WEFT_I32, 1, &dim);
  void* const argument = &out;
  CHECK(native::link(objects_of(storing(loop::integer(Type::i32, 42))), {})->run(nullptr, &argument).ok());
  CHECK(result == 42);
}

TEST_CASE("a fatal error in LLVM is an internal error that names the pass") {
  check_error(Errc::internal, "in the pass \"codegen\": LLVM gave up: cannot select", [] {
    const native::CatchFatalErrors catching;
    ir::run_pass("codegen", [] { llvm::report_fatal_error("cannot select"); });
  });
  check_error(Errc::out_of_memory, "in the pass \"optimize\"", [] {
    const native::CatchFatalErrors catching;
    ir::run_pass("optimize", [] { llvm::report_bad_alloc_error("no memory"); });
  });
  check_still_compiles();
}

TEST_CASE("MLIR's verifier stops ill-typed code") {
  const loop::Expr wrong = loop::real(Type::f32, 1.5);
  check_error(Errc::internal, "in the pass \"emit\"", [&] { objects_of(storing(wrong)); });
  check_still_compiles();
}

TEST_CASE("an object that does not load is an internal error") {
  check_error(Errc::internal, "in the pass \"link\"",
              [] { native::link(std::vector<std::string>{"not an object"}, {}); });
}

TEST_CASE("a pass keeps the errors that are about the user's program") {
  check_error(Errc::bad_schedule, "no such loop",
              [] { ir::run_pass("loops", [] { throw Error(Errc::bad_schedule, "no such loop"); }); });
  check_error(Errc::internal, "in the pass \"fold\": vector",
              [] { ir::run_pass("fold", [] { throw std::out_of_range("vector"); }); });
}

}  // namespace
}  // namespace weft::test
