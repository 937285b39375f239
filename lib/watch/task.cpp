#include "watch/task.hpp"

#include <algorithm>
#include <cmath>

#include "schema/case_id.hpp"
#include "schema/errors.hpp"

namespace nodegauge::watch {
namespace {

void add_load(results::Result& result, const Gpu& gpu, const GpuTally& tally) {
  constexpr int fewest_loaded = 3;
  constexpr int never_steady_for = 8;  // Samples. A working sensor's last digits always move.
  const std::string id = CaseId(family::job_load, {gpu.index.value}).text();
  const LoadTally& load = tally.load;
  if (load.samples < fewest_loaded || !(load.sm_mhz.value() > 0)) {
    result.record({id,
                   Status::skipped,
                   {},
                   errors::light_load,
                   load.samples < fewest_loaded ? "the job never kept the GPU busy enough"
                                                : "the driver does not tell them"});
    return;
  }
  const double mhz = std::round(load.sm_mhz.or_zero());
  const bool frozen = !tally.watts_changed && tally.samples >= never_steady_for;
  Facts seen{evidence::samples(load.samples), evidence::sm_mhz(mhz),
             evidence::celsius(load.celsius.stored()), evidence::watts(load.watts.stored())};
  if (load.watts.value()) evidence::power_reading.set(seen, frozen ? word::frozen : "average");
  evidence::throttled_power_cap.set(seen, load.power_cap.stored());
  evidence::throttled_thermal.set(seen, load.thermal.stored());
  evidence::throttled_power_brake.set(seen, load.power_brake.stored());
  evidence::throttled_hardware.set(seen, load.hardware.stored());
  result.record({.id = id, .method = 1, .evidence = std::move(seen)});
  result.rows.push_back({{"name", id},
                         {"run_name", id},
                         {"run_type", "iteration"},
                         {"time_unit", "s"},
                         {"real_time", load.seconds},
                         {"items_per_second", mhz * 1e6}});
}

}  // namespace

results::Result result_of(const Task& task, results::Result seen) {
  seen.profile = word::watch;
  seen.started = task.started;
  seen.complete = true;
  seen.node.name = task.node;
  std::vector<Gpu> own;
  std::set<Component> parts;
  for (std::size_t i = 0; i < task.tally.gpus.size(); ++i) {
    const Gpu& watched = task.gpus[i].facts;
    // A pre-flight asks CUDA too, and so knows more.
    const Gpu* checked = task.checked ? seen.node.find_gpu(watched.index) : nullptr;
    if (!task.owns(i) && checked == nullptr) continue;
    own.push_back(checked != nullptr ? *checked : watched);
    parts.insert({id_key::gpu, watched.index.value});
    if (task.tally.gpus[i].held) add_load(seen, watched, task.tally.gpus[i]);
  }
  if (task.checked && task.gpus.empty()) return seen;
  seen.node.gpus = std::move(own);
  const auto is_anothers = [&](const auto& entry) { return !parts.contains(entry.first); };
  std::erase_if(seen.health.before, is_anothers);
  std::erase_if(seen.health.after, is_anothers);
  std::erase_if(seen.health.xids, is_anothers);
  return seen;
}

}  // namespace nodegauge::watch
