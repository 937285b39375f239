#include <fmt/format.h>

#include <nodegauge/binding.hpp>
#include <nodegauge/compute.hpp>

#include "base/activity.hpp"
#include "base/statistics.hpp"
#include "measure/attempt.hpp"
#include "measure/bench.hpp"
#include "measure/lane.hpp"

namespace nodegauge {

Measurement measure_launch(Session& session, GpuIndex gpu) {
  return measure::attempt([&] {
    const NearGpu near(session, gpu);
    measure::Lane lane(session.bench().open(gpu));
    begin_step(fmt::format("launching kernels on gpu:{}", gpu.value));
    for (const Instant warm = after(Seconds(0.005)); Clock::now() < warm;) lane.ping();

    Measurement result;
    const Instant end = after(Seconds(0.02));
    while (result.seconds.size() < 100 || (result.seconds.size() < 1000 && Clock::now() < end)) {
      result.seconds.push_back(timed([&] { lane.ping(); }).count());
    }
    result.evidence.set("p99_seconds", quantile(result.seconds, 0.99));
    return result;
  });
}

}  // namespace nodegauge
