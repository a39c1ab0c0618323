// The time to open a bundle and make a first call, in a process that has done neither.
#include <weft/bundle.hpp>

#include <chrono>
#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: open_bundle LIBRARY\n", stderr);
    return 2;
  }
  using Picture = weft::Buffer<uint8_t, 2>;
  const Picture src(64, 64);
  const Picture out(64, 64);

  const auto start = std::chrono::steady_clock::now();
  const weft::Bundle bundle = weft::Bundle::open(argv[1]);
  bundle.get<void(weft::Buffer<const uint8_t, 2>, Picture)>("blur3")(src, out);
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  std::printf("opening a bundle of %zu pipelines and a first parallel call: %.2f ms\n", bundle.names().size(),
              elapsed.count());
}
