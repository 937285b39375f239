#include "watch/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::watch {
namespace {

constexpr int fewest_samples = 3;
constexpr double fed_from = 0.75;       ///< Share of time with a kernel running.
constexpr double no_work_below = 0.01;  ///< The same. Making a context or a buffer shows as a blip.
constexpr double throttled_from = 0.1;  ///< Share of the time in which a GPU computed.
constexpr double lost_after = 3;        ///< Seconds.
constexpr double notable_bytes = 1e6;   ///< A second.

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

enum class Limit { cpu, io, neither };

struct Holdup {
  Limit limit;
  std::string evidence;
  std::string action;
};

/// What the job's processes were waiting for, from the surest sign to the weakest.
Holdup holdup_of(const HostLoad& load) {
  const double cores = load.cores.or_zero();
  const double capacity = load.capacity.or_zero();
  const double runnable = load.runnable.or_zero();
  const double blocked = load.blocked.or_zero();
  const double read = std::max(load.read_rate.or_zero(), load.storage_rate.or_zero());
  const double written = load.write_rate.or_zero();
  const std::string used = fmt::format("used {:.1f} of {:.3g} CPUs", cores, capacity);
  const std::string moved =
      written > read ? "wrote " + format_si(written, "B/s") : "read " + format_si(read, "B/s");
  const std::string faster_input = "Try a local disk, larger files or more readers.";

  if (load.throttled.value() >= 0.25 &&
      std::max(load.any_runnable.or_zero(), cores / capacity) >= 0.5) {
    return {Limit::cpu,
            fmt::format("ran out of its quota of {:.3g} CPUs in {} of periods",
                        load.quota.or_zero(), percent(load.throttled.or_zero())),
            "Ask for more CPUs."};
  }
  if (capacity > 0 && cores >= 0.85 * capacity) return {Limit::cpu, used, "Ask for more CPUs."};
  if (load.any_blocked.value() >= 0.2 && blocked >= 0.3 && blocked >= 0.5 * cores) {
    return {Limit::io, fmt::format("had {:.1f} threads blocked on I/O and {}", blocked, moved),
            faster_input};
  }
  if (load.any_runnable.value() >= 0.6 && runnable >= 1.5 * cores) {
    return {Limit::cpu, fmt::format("{}, with {:.1f} threads ready to run", used, runnable),
            "Give it CPUs of its own, or more of them."};
  }
  if (cores >= 0.6) return {Limit::cpu, used, "Spread that work over more workers."};
  if (std::max(read, written) >= notable_bytes) {
    return {Limit::io, fmt::format("{} and {}", moved, used), faster_input};
  }
  return {Limit::neither, fmt::format("{} and {}", used, moved),
          "Look for a wait on the network, a lock or another process."};
}

Remark judge_supply(const GpuTally& gpu, double job_seconds) {
  const Stretch& use = gpu.in_use;
  std::string busy =
      fmt::format("busy {} of {}", percent(use.busy.or_zero()), format_span(use.seconds));
  if (use.seconds < 0.75 * job_seconds) {
    busy += fmt::format(" (unused for the other {})", format_span(job_seconds - use.seconds));
  }
  if (use.busy.value() >= fed_from) return {.verdict = "well_fed", .evidence = "well fed: " + busy};

  if (gpu.longest_pause > 0) busy += ", with pauses of up to " + format_span(gpu.longest_pause);
  const auto [limit, evidence, action] = holdup_of(use.while_idle);
  const auto starved = [&, &seen = evidence, &remedy = action](const char* code,
                                                               const char* words) {
    return Remark{.verdict = code,
                  .evidence = fmt::format("{}: {}; meanwhile the job {}", words, busy, seen),
                  .action = remedy};
  };
  if (limit == Limit::cpu) return starved("starved_by_cpu", "starved by CPU");
  if (limit == Limit::io) return starved("starved_by_io", "starved by I/O");
  return starved("starved", "starved, by neither CPU nor storage");
}

/// A busy GPU at its default power limit is doing what it was built for, so that is not throttling.
std::optional<Remark> judge_clocks(const GpuTally& gpu, const Gpu& facts) {
  std::vector<std::pair<double, std::string>> reasons{
      {gpu.thermal.or_zero(),
       gpu.celsius.value() ? fmt::format("heat ({:.0f} C)", gpu.celsius.or_zero()) : "heat"},
      {gpu.power_brake.or_zero(), "the power brake"},
      {gpu.hardware.or_zero(), "a hardware slowdown"}};
  if (facts.power_limit_watts && facts.power_limit_watts < facts.default_power_limit_watts) {
    reasons.emplace_back(gpu.power_cap.or_zero(),
                         fmt::format("a power limit of {:.0f} W (default {:.0f} W)",
                                     *facts.power_limit_watts, *facts.default_power_limit_watts));
  }
  const auto& [share, reason] = *std::ranges::max_element(reasons);
  if (share < throttled_from) return std::nullopt;
  std::string evidence = fmt::format("throttled by {} for {} of its work", reason, percent(share));
  if (gpu.sm_mhz.value() && facts.max_sm_mhz) {
    evidence += fmt::format(", at {:.0f} of {} MHz", gpu.sm_mhz.or_zero(), *facts.max_sm_mhz);
  }
  return Remark{.verdict = "throttled", .evidence = evidence, .action = "Tell the administrators."};
}

std::optional<Remark> judge_placement(const GpuTally& gpu, const WatchedGpu& watched) {
  if (gpu.far.or_zero() < 0.5) return std::nullopt;
  return Remark{.verdict = "far_cores",
                .evidence = fmt::format(
                    "the job's cores were far from it: CPUs {}, while {} are near",
                    format_number_list(gpu.far_cpus), format_number_list(watched.near_cpus)),
                .action = "`nodegauge advise` gives the binding and what it gains."};
}

/// Only the width is judged: a healthy link lowers its speed whenever it has little to carry.
std::optional<Remark> judge_link(const GpuTally& gpu, const Gpu& facts) {
  const auto possible = std::min(facts.pcie.card_width, facts.pcie.slot_width);
  if (facts.host_link == "nvlink" || !(gpu.widest_link > 0 && gpu.widest_link < possible))
    return {};
  return Remark{.verdict = "narrow_link",
                .evidence = fmt::format("its PCIe link ran at x{:.0f} where x{} is possible",
                                        *gpu.widest_link, *possible),
                .action = "`nodegauge run --suite memcpy` measures the loss."};
}

Remark unknown(const std::string& why) {
  return {.verdict = "unknown", .evidence = "not judged: " + why};
}

std::vector<Remark> judge_gpu(const GpuTally& gpu, const WatchedGpu& watched, double job_seconds) {
  if (gpu.silent_seconds > 0 && gpu.samples == 0) return {unknown("the driver says nothing of it")};
  if (gpu.silent_seconds >= lost_after) {
    return {{.verdict = "gpu_lost",
             .evidence = "the driver has not answered for it in the last " +
                         format_span(gpu.silent_seconds),
             .action = "Tell the administrators."}};
  }
  if (gpu.samples < fewest_samples) return {unknown("too few samples")};
  if (!gpu.held) {
    return {{.verdict = "never_used",
             .evidence = "never used",
             .action = "Ask for fewer GPUs, or check that the program finds them."}};
  }
  if (!gpu.busy_while_held.value()) return {unknown("the driver does not say how busy it is")};
  if (gpu.busy_while_held.value() < no_work_below) {
    return {{.verdict = "no_work",
             .evidence = fmt::format(
                 "held {} for {} but did no work",
                 gpu.most_held_bytes > 0
                     ? format_bytes(static_cast<std::uint64_t>(gpu.most_held_bytes)) + " of memory"
                     : "memory",
                 format_span(gpu.held_seconds)),
             .action = "Check that the computation is sent to the GPU."}};
  }
  if (gpu.in_use.samples < fewest_samples) return {unknown("in use too briefly")};

  std::vector<Remark> remarks{judge_supply(gpu, job_seconds)};
  if (const auto throttled = judge_clocks(gpu, watched.facts)) {
    if (remarks[0].verdict == "well_fed") remarks.clear();
    remarks.push_back(*throttled);
  }
  for (const auto& remark : {judge_placement(gpu, watched), judge_link(gpu, watched.facts)}) {
    if (remark) remarks.push_back(*remark);
  }
  if (gpu.shared) {
    remarks.push_back(
        {.verdict = "shared", .evidence = "another job was on it too, and counts in its figures"});
  }
  return remarks;
}

Remark judge_host(const Tally& tally) {
  if (tally.samples < fewest_samples) return unknown("too few samples");
  const auto [limit, evidence, action] = holdup_of(tally.host);
  if (limit == Limit::cpu) return {{}, "cpu_bound", "bound by CPU: it " + evidence, action};
  if (limit == Limit::io) return {{}, "io_bound", "bound by I/O: it " + evidence, action};
  return {{}, "waiting", "mostly waiting: it " + evidence, action};
}

}  // namespace

std::string format_span(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  if (seconds < 180) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::vector<Remark> judge(const Tally& tally, const std::vector<WatchedGpu>& gpus) {
  const auto surely_ours = [&](std::size_t i) {
    return tally.gpus[i].held || (gpus[i].offered && !tally.gpus[i].taken);
  };
  bool has_any = false;
  for (std::size_t i = 0; i < tally.gpus.size(); ++i) has_any |= surely_ours(i);
  std::vector<Remark> remarks;
  for (std::size_t i = 0; i < tally.gpus.size(); ++i) {
    // Beside a GPU that is the job's, one that may be somebody else's is not worth a line.
    if (has_any && !surely_ours(i)) continue;
    for (Remark& remark : judge_gpu(tally.gpus[i], gpus[i], tally.seconds)) {
      remark.gpu = gpus[i].facts.index;
      remarks.push_back(std::move(remark));
    }
  }
  if (!std::ranges::any_of(tally.gpus, &GpuTally::worked)) remarks.push_back(judge_host(tally));
  return remarks;
}

std::vector<std::string> usage_lines(const Tally& tally) {
  std::string used = fmt::format("{} of CPU time in up to {} process{} at once",
                                 format_span(tally.used.cpu_seconds), tally.most_processes,
                                 tally.most_processes == 1 ? "" : "es");
  if (tally.most_processes == 0) used = format_span(tally.used.cpu_seconds) + " of CPU time";
  used += tally.reads_known ? fmt::format("; read {}, fetched {} from storage, wrote {}",
                                          format_si(tally.used.read_bytes, "B"),
                                          format_si(tally.used.storage_bytes, "B"),
                                          format_si(tally.used.written_bytes, "B"))
                            : "; the kernel does not show its reads to this user";
  std::vector<std::string> lines{used};
  const auto traffic = [](const LinkSample& link) { return link.received_bytes + link.sent_bytes; };
  const auto link = std::ranges::max_element(tally.links, {}, traffic);
  if (link != tally.links.end() && traffic(*link) >= notable_bytes * tally.seconds) {
    lines.push_back(fmt::format("the node's busiest link, {}, received {} and sent {}", link->name,
                                format_si(link->received_bytes / tally.seconds, "B/s"),
                                format_si(link->sent_bytes / tally.seconds, "B/s")));
  }
  return lines;
}

std::vector<std::string> remark_lines(const std::vector<Remark>& remarks) {
  std::vector<std::string> lines;
  std::set<std::pair<bool, std::string>> said;
  for (const Remark& first : remarks) {
    if (!said.emplace(first.gpu.has_value(), first.verdict).second) continue;
    std::set<int> gpus;
    bool same_figures = true;
    for (const Remark& other : remarks) {
      if (!first.gpu || !other.gpu || other.verdict != first.verdict) continue;
      gpus.insert(other.gpu->value);
      same_figures &= other.evidence == first.evidence;
    }
    const std::string line = fmt::format(
        "{}: {}{}. {}", first.gpu ? "gpu:" + format_number_list(gpus) : "job", first.evidence,
        same_figures ? "" : fmt::format(" (figures of gpu:{})", first.gpu->value), first.action);
    lines.emplace_back(trim(line));
  }
  return lines;
}

}  // namespace nodegauge::watch
