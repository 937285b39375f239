// gpu-job ROUNDS SECONDS COMMAND: a small training loop. It holds memory on its first GPU, and in
// each round computes there for SECONDS and then waits for the shell command, its loader.

#include <algorithm>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "gpu/device.hpp"

int main(int argc, char** argv) {
  using namespace nodegauge;
  return guarded_main("gpu-job", [&] {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const auto gpus = gpu::visible_gpus();
    const auto device = gpu::open_device(*std::ranges::min_element(gpus, {}, &gpu::Identity::pci));
    const auto memory = device->allocate(gpu::MemoryKind::device, 4 * mib);
    const auto stream = device->make_stream();
    const auto readings = static_cast<std::uint32_t>(std::stod(arguments.at(1)) * 100);
    for (int round = std::stoi(arguments.at(0)); round > 0; --round) {
      if (readings > 0) stream->launch(gpu::ClockArgs{memory->address(), readings, 10'000'000});
      stream->finish();
      Process({{"bash", "-c", arguments.at(2)}}).wait_until(Instant::max());
    }
    return 0;
  });
}
