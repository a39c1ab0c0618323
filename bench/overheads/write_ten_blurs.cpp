// Writes the objects of the bundle that open_bundle opens.
#include <weft/aot.hpp>

#include "blur.hpp"

int main(int argc, char** argv) {
  for (int i = 0; i < 10; ++i) {
    weft::aot::write<weft::Cpu>(box_blur("blur" + std::to_string(i), i + 1), {.directory = argc > 1 ? argv[1] : "."});
  }
}
