#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include <nodegauge/compute.hpp>

#include "base/activity.hpp"
#include "base/statistics.hpp"
#include "measure/attempt.hpp"
#include "measure/bench.hpp"
#include "measure/burn.hpp"

namespace nodegauge {
namespace measure {
namespace {

constexpr std::uint32_t rounds = 32768;  // 1.5 to 3 ms at 1.4 GHz.
constexpr Seconds window_length{0.05};

/// The launches between two events, and what NVML said while they ran.
struct Window {
  double seconds_per_launch = 0;
  std::optional<int> sm_mhz;
  std::optional<double> watts;
  std::optional<int> celsius;
  std::optional<gpu::Throttling> throttling;
};

/// Two of these take turns, so that one is queued while the host deals with the other.
class Batch {
 public:
  explicit Batch(Lane& lane)
      : lane_(lane),
        start_(lane.device().make_event()),
        end_(lane.device().make_event()),
        fetched_(lane.device().make_event()),
        burn_(lane, rounds) {}

  double flops() const { return burn_.flops(); }

  void queue(int launches) {
    launches_ = launches;
    lane_.stream().record(*start_);
    for (int i = 0; i < launches; ++i) burn_.launch();
    lane_.stream().record(*end_);
    burn_.fetch();
    lane_.stream().record(*fetched_);
  }

  /// Waits, checks the result, and returns the time of one launch.
  Seconds collect() {
    for (const Instant late = after(gpu::stall_limit() / 5); !fetched_->done();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (Clock::now() > late) lane_.stream().finish();  // Which knows a hang when it sees one.
    }
    burn_.check();
    return end_->since(*start_) / launches_;
  }

 private:
  Lane& lane_;
  std::unique_ptr<gpu::Event> start_;
  std::unique_ptr<gpu::Event> end_;
  std::unique_ptr<gpu::Event> fetched_;
  Burn burn_;
  int launches_ = 0;
};

template <class T>
std::vector<double> known(std::span<const Window> windows, std::optional<T> Window::* member) {
  std::vector<double> values;
  for (const Window& window : windows) {
    if (window.*member) values.push_back(*(window.*member));
  }
  return values;
}

std::vector<double> times_of(std::span<const Window> windows) {
  std::vector<double> times;
  for (const Window& window : windows) times.push_back(window.seconds_per_launch);
  return times;
}

std::optional<double> middle(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(std::round(median(values)));
}

Value throttled_shares(std::span<const Window> windows) {
  const auto asked =
      std::ranges::count_if(windows, [](const Window& w) { return w.throttling.has_value(); });
  if (asked == 0) return {};
  const auto share = [&](bool gpu::Throttling::* reason) {
    const auto seen = std::ranges::count_if(
        windows, [&](const Window& w) { return w.throttling && *w.throttling.*reason; });
    return std::round(100 * static_cast<double>(seen) / static_cast<double>(asked)) / 100;
  };
  return Facts{{"power_cap", share(&gpu::Throttling::power_cap)},
               {"thermal", share(&gpu::Throttling::thermal)},
               {"power_brake", share(&gpu::Throttling::power_brake)},
               {"hardware", share(&gpu::Throttling::hardware)}};
}

/// FP32 results per clock and multiprocessor, by compute capability.
int fp32_lanes(const gpu::Identity& gpu) {
  return gpu.major == 7 || (gpu.minor == 0 && (gpu.major == 6 || gpu.major == 8)) ? 64 : 128;
}

Measurement summarise(std::span<const Window> windows, double flops, const gpu::Identity& gpu) {
  const std::size_t part =
      std::clamp<std::size_t>(windows.size() / 5, std::min<std::size_t>(3, windows.size()), 40);
  const auto last = windows.last(part);
  // The same work on every card, whatever the size of its launches.
  constexpr double work = 1e12;
  Measurement result{.unit = Unit::items, .work = work, .seconds = times_of(last)};
  for (double& seconds : result.seconds) seconds *= work / flops;

  const auto mhz = middle(known(last, &Window::sm_mhz));
  const auto heat = known(windows, &Window::celsius);
  result.evidence = {{"start_items_per_second", flops / median(times_of(windows.first(part)))},
                     {"sm_mhz", mhz},
                     {"start_sm_mhz", middle(known(windows.first(part), &Window::sm_mhz))},
                     {"watts", middle(known(last, &Window::watts))},
                     {"celsius", middle(known(last, &Window::celsius))},
                     {"throttled", throttled_shares(windows)}};
  if (!heat.empty()) result.evidence.set("max_celsius", std::ranges::max(heat));
  if (mhz) {
    const double peak = *mhz * 1e6 * gpu.multiprocessors * fp32_lanes(gpu) * gpu::flops_per_churn;
    result.evidence.set("share_of_peak", std::round(1000 * result.rate().value() / peak) / 1000);
  }
  return result;
}

Measurement load(Lane& lane, const gpu::Monitor& monitor, Instant end) {
  const std::array errors_before{monitor.memory_errors(false), monitor.memory_errors(true)};
  std::array batches{Batch(lane), Batch(lane)};
  batches[0].queue(1);
  Seconds launch = batches[0].collect();
  const auto launches = [&] {
    return static_cast<int>(std::clamp(window_length / launch, 1.0, 100.0));
  };

  std::vector<Window> windows;
  batches[0].queue(launches());
  for (bool more = true; more;) {
    throw_if_interrupted();
    Batch& running = batches.at(windows.size() % 2);
    more = windows.size() < 2 || after(window_length) < end;
    if (more) batches.at((windows.size() + 1) % 2).queue(launches());
    windows.push_back(
        {0, monitor.sm_mhz(), monitor.watts(), monitor.celsius(), monitor.throttling()});
    launch = running.collect();
    windows.back().seconds_per_launch = launch.count();
  }

  Measurement result = summarise(windows, batches[0].flops(), lane.device().identity());
  for (const bool corrected : {false, true}) {
    const auto before = errors_before.at(corrected ? 1 : 0);
    const auto now = monitor.memory_errors(corrected);
    if (!before || now < before) continue;
    result.evidence.set(corrected ? "new_corrected_errors" : "new_memory_errors", *now - *before);
  }
  return result;
}

}  // namespace
}  // namespace measure

std::vector<Measurement> measure_sustained(Session& session, const std::vector<GpuIndex>& gpus,
                                           Seconds duration) {
  using namespace measure;
  if (!(duration > Seconds(0) && duration <= Seconds(3600))) {
    throw UsageError("a sustained load must last more than no time, and at most an hour");
  }
  Bench& bench = session.bench();
  return attempt_all(gpus.size(), [&] {
    std::vector<Measurement> results(gpus.size());
    std::vector<std::optional<Lane>> lanes(gpus.size());
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      survives(results[i], [&] { lanes[i].emplace(bench.open(gpus[i])); });
    }
    begin_step("loading the GPUs with arithmetic", duration);
    const Instant end = after(duration);
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      if (!results[i].ok()) continue;
      threads.emplace_back([&, i, &monitor = bench.monitor(gpus[i])] {
        survives(results[i], [&] {
          results[i] = load(*lanes[i], monitor, end);
          results[i].params.set("seconds", duration.count());
        });
      });
    }
    threads.clear();
    return results;
  });
}

}  // namespace nodegauge
