// For libFuzzer: any text is refused with its place, or gives a module that survives the round trip.
#include "loop/support/large_stack.hpp"
#include "script/compare.hpp"
#include "script/parse.hpp"
#include "script/print.hpp"

#include <cstdlib>
#include <iostream>

namespace {

using namespace weft::ir::loop;

void require(bool holds, const std::string& evidence) {
  if (holds) return;
  std::cerr << evidence << '\n';
  std::abort();
}

void try_text(std::string_view text) {
  Module module;
  try {
    module = parse(text);
  } catch (const weft::Error& error) {
    require(error.code() == weft::Errc::syntax || error.code() == weft::Errc::limit, error.what());
    return;
  }
  const std::string printed = print(module);
  const Module again = parse(printed);
  require(same_structure(module, again) && print(again) == printed, printed);
}

}  // namespace

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t*, size_t));

// The whole run shares one large stack, since a thread for each input would take most of the time.
int main(int argc, char** argv) {
  int status = 0;
  weft::detail::on_large_stack([&] {
    status = LLVMFuzzerRunDriver(&argc, &argv, [](const uint8_t* data, size_t size) {
      try_text({reinterpret_cast<const char*>(data), size});
      return 0;
    });
  });
  return status;
}
