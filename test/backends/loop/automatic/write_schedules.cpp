// usage: write_schedules DIRECTORY
#include "algorithms.hpp"

#include <fstream>

int main(int argc, char** argv) {
  using namespace weft;
  using namespace weft::test;
  if (argc != 2) return 2;
  const auto write = [&](const AnyPipeline& pipeline) {
    return !(std::ofstream(argv[1] + ("/" + pipeline.name()) + ".inc") << schedule_source(pipeline)).flush().fail();
  };
  const auto planned = [](const AnyPipeline& pipeline) { return autoschedule<Cpu>(pipeline, for_avx2); };
  const ByHand by_hand;
  by_hand.schedule();
  const bool has_written = write(planned(Filters().pipeline())) && write(planned(Product().pipeline())) &&
                           write(planned(Histogram().pipeline())) && write(by_hand.pipeline());
  return has_written ? 0 : 1;
}
