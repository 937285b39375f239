#include <cmath>

#include <nodegauge/compute.hpp>

#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/memcpy/copy.hpp"

namespace nodegauge {

Measurement measure_gpu_memory(Session& session, GpuIndex gpu) {
  return measure::attempt([&] {
    // Several times the largest L2 cache.
    CopyRequest request{.gpu = gpu, .direction = Direction::device, .bytes = gib};
    const Measurement reference = measure::copy(session, request);
    request.engine = CopyEngine::kernel;
    Measurement result = measure::copy(session, request);
    result.evidence.set("share_of_copy",
                        std::round(1000 * *result.rate() / *reference.rate()) / 1000);
    result.evidence.set("memory_mhz", session.bench().monitor(gpu).memory_mhz());
    result.work *= 2;
    return result;
  });
}

}  // namespace nodegauge
