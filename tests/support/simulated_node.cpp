#include "support/simulated_node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <stdexcept>

#include "analysis/comparison.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::test {
namespace {

constexpr std::uint64_t large = 64 * mib;

Node describe(const std::string& name, const Hardware& hardware) {
  Node node{.name = name, .kernel = "5.14.0", .driver = "570.86", .is_virtual = false};
  node.cpu = {hardware.cpu, hardware.numa_nodes, hardware.cores, "performance"};
  for (int id = 0; id < hardware.numa_nodes; ++id) node.numa.push_back({NumaId(id), {}, 256 * gib});
  for (int cpu = 0; cpu < hardware.cores; ++cpu) {
    node.numa[cpu * hardware.numa_nodes / hardware.cores].cpus.insert(cpu);
    node.job.cpus.insert(cpu);
  }
  node.gpus_installed = hardware.gpus;
  for (int index = 0; index < hardware.gpus; ++index) {
    node.gpus.push_back({.index = GpuIndex(index),
                         .model = hardware.gpu,
                         .uuid = fmt::format("GPU-{}-{}", name, index),
                         .pci = fmt::format("0000:{:02x}:00.0", 16 * index + 7),
                         .numa = NumaId(index * hardware.numa_nodes / hardware.gpus),
                         .host_link = "pcie",
                         .multiprocessors = 108,
                         .max_sm_mhz = 1400,
                         .power_limit_watts = 400,
                         .default_power_limit_watts = 400,
                         .persistence_mode = true,
                         .other_processes = 0,
                         .nvlinks_active = hardware.nvlinks,
                         .pcie = {hardware.pcie_gen, 16, hardware.pcie_gen, 16,
                                  fmt::format("0000:{:02x}:01.0", 16 * index)}});
  }
  node.links = {{"eth0", "ethernet", true, 1e10}, {"ib0", "infiniband", true, 2e11}};
  node.mounts = {{.label = "scratch", .path = "/scratch", .type = "lustre", .shared = true}};
  return node;
}

class CaseList {
 public:
  explicit CaseList(const Hardware& hardware)
      : hardware_(hardware), link_(0.82 * *pcie_line_rate(hardware.pcie_gen, 16)) {
    for (int gpu = 0; gpu < hardware.gpus; ++gpu) {
      add_copies(gpu);
      add_gpu(gpu);
    }
    add_node();
  }

  std::vector<SimulatedCase> cases;

 private:
  void add(std::string id, Unit unit, double value, const Facts& evidence = {}) {
    SimulatedCase& added =
        cases.emplace_back(SimulatedCase{{.id = std::move(id), .method = 1}, unit, value});
    added.record.evidence = {{"samples", 5}, {"spread", 0.004}};
    added.record.evidence.merge(evidence);
  }

  void add_copies(int gpu) {
    const Facts evidence{
        {"pcie_gen", hardware_.pcie_gen}, {"pcie_width", 16}, {"placement", "verified"}};
    const auto copy = [&](std::string_view way, const char* memory, const char* place,
                          std::uint64_t bytes, double rate, const char* variant = "") {
      const auto size = static_cast<double>(bytes);
      add(fmt::format("memcpy/{}/gpu:{}/memory:{}/numa:{}/bytes:{}{}", way, gpu, memory, place,
                      bytes, variant),
          Unit::bytes, size / (4e-6 + size / rate), evidence);
      cases.back().record.params.set("bytes", bytes);
    };
    const double pageable = std::min(0.7 * link_, 13e9);
    for (const char* way : {"h2d", "d2h"}) {
      for (const std::uint64_t bytes : {4 * kib, mib, large})
        copy(way, "pinned", "local", bytes, link_);
      copy(way, "pageable", "local", large, pageable);
      if (hardware_.numa_nodes > 1) copy(way, "pinned", "remote", large, 0.96 * link_);
      if (hardware_.gpus > 1) copy(way, "pageable", "local", large, pageable, "/neighbours:busy");
    }
    copy("duplex", "pinned", "local", large, 1.7 * link_);
    for (int to = 0; to < hardware_.gpus; ++to) {
      if (to == gpu) continue;
      add(fmt::format("memcpy/peer/gpu:{}/to:{}/bytes:{}", gpu, to, large), Unit::bytes,
          hardware_.nvlinks > 0 ? 22e9 * hardware_.nvlinks : 0.9 * link_);
      add(fmt::format("memcpy/peer_via_host/gpu:{}/to:{}/bytes:{}", gpu, to, large), Unit::bytes,
          0.8 * link_);
    }
  }

  void add_gpu(int gpu) {
    const Facts calm{{"power_cap", 0}, {"thermal", 0}, {"power_brake", 0}, {"hardware", 0}};
    add(fmt::format("memcpy/device/gpu:{}/bytes:{}", gpu, large), Unit::bytes, 6.5e11);
    add(fmt::format("compute/sustained/gpu:{}", gpu), Unit::items, 1.9e13,
        {{"sm_mhz", 1400}, {"watts", 310}, {"celsius", 61}, {"throttled", calm}});
    add(fmt::format("compute/memory/gpu:{}", gpu), Unit::bytes, 1.35e12);
    add(fmt::format("compute/launch/gpu:{}", gpu), Unit::none, 5e-6);
    for (const int idle : {0, 10, 100, 2000}) {
      add(fmt::format("wake/idle/gpu:{}/idle_ms:{}", gpu, idle), Unit::none,
          1e-4 + 1e-5 * std::log1p(idle), {{"pstate", 0}});
    }
    add(fmt::format("wake/cold_start/gpu:{}", gpu), Unit::none, 0.35);
  }

  void add_node() {
    for (int count = 1; count <= hardware_.gpus; count *= 2) {
      const double times = count * (count > 1 ? 0.97 : 1);
      add(fmt::format("scaling/transfer/gpus:{}", count), Unit::bytes, link_ * times);
      add(fmt::format("scaling/compute/gpus:{}", count), Unit::items, 1.9e13 * times);
      add(fmt::format("scaling/host/gpus:{}", count), Unit::items, 600 * times);
      add(fmt::format("scaling/step/gpus:{}", count), Unit::items, 400 * times);
      if (count > 1) add(fmt::format("scaling/all_reduce/gpus:{}", count), Unit::bytes, 2e11);
    }
    const Facts read{{"cache", "cold"}, {"link", "ib0"}, {"transport", "rdma"}};
    for (const int readers : {1, 4}) {
      add(fmt::format("storage/sequential/path:scratch/readers:{}", readers), Unit::bytes,
          1.1e9 * readers, read);
      add(fmt::format("storage/random/path:scratch/readers:{}", readers), Unit::bytes,
          2e8 * readers, read);
      add(fmt::format("storage/small_files/path:scratch/readers:{}", readers), Unit::items,
          900 * readers, read);
    }
    for (int id = 0; id < hardware_.numa_nodes; ++id)
      add(fmt::format("host/memory/numa:{}", id), Unit::bytes, 1.4e11);
    for (const int workers : {1, hardware_.cores}) {
      add(fmt::format("host/cores/workers:{}", workers), Unit::items, 1e9 * workers,
          {{"cpu_mhz", 3000}, {"throttled", 0}});
    }
  }

  Hardware hardware_;
  double link_;
};

void change_speed(double& value, Unit unit, double factor) {
  value *= unit == Unit::none ? 1 / factor : factor;
}

}  // namespace

double random_factor(double spread, std::mt19937_64& random) {
  const auto uniform = [&] { return (static_cast<double>(random() >> 11) + 0.5) * 0x1p-53; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return std::exp(spread * radius * std::cos(2 * std::numbers::pi * uniform()));
}

bool matches(const std::string& id, const std::string& pattern) {
  const std::string closed = "/" + id + "/";
  return std::ranges::all_of(words(pattern), [&](std::string_view word) {
    return closed.find(fmt::format("/{}/", word)) != std::string::npos;
  });
}

SimulatedNode::SimulatedNode(const std::string& name, const Hardware& hardware)
    : node(describe(name, hardware)), cases(CaseList(hardware).cases) {}

std::vector<SimulatedCase*> SimulatedNode::matching(const std::string& pattern) {
  std::vector<SimulatedCase*> found;
  for (SimulatedCase& each : cases) {
    if (matches(each.record.id, pattern)) found.push_back(&each);
  }
  if (found.empty()) throw std::logic_error("no case matches " + pattern);
  return found;
}

SimulatedNode& SimulatedNode::slow(const std::string& pattern, double factor,
                                   const Facts& evidence) {
  for (SimulatedCase* each : matching(pattern)) {
    change_speed(each->value, each->unit, factor);
    each->record.evidence.merge(evidence);
  }
  return *this;
}

SimulatedNode& SimulatedNode::end(const std::string& pattern, Status status,
                                  const std::string& error) {
  for (SimulatedCase* each : matching(pattern)) {
    each->record = {
        .id = each->record.id, .status = status, .error = error, .reason = "simulated " + error};
  }
  return *this;
}

SimulatedNode& SimulatedNode::drop(const std::string& pattern) {
  std::erase_if(cases, [&](const SimulatedCase& each) { return matches(each.record.id, pattern); });
  return *this;
}

SimulatedNode& SimulatedNode::scatter(double spread, std::mt19937_64& random) {
  for (SimulatedCase& each : cases) each.value *= random_factor(spread, random);
  return *this;
}

SimulatedNode& SimulatedNode::share(int gpu) {
  const Gpu kept = node.gpus.at(gpu);
  for (int other = 0; other < std::ssize(node.gpus); ++other) {
    if (other != gpu) drop(fmt::format("gpu:{}", other)).drop(fmt::format("to:{}", other));
    if (other > 0) drop(fmt::format("gpus:{}", other + 1));
  }
  node.gpus = {kept};
  for (const NumaNode& numa : node.numa) {
    if (numa.id != kept.numa) drop(fmt::format("host/memory numa:{}", numa.id.value));
    if (numa.id == kept.numa) node.job.cpus = {numa.cpus.begin(), std::next(numa.cpus.begin(), 6)};
  }
  return drop("neighbours:busy")
      .drop(fmt::format("workers:{}", *node.cpu.cores))
      .slow("host/memory", 0.35);
}

results::Result SimulatedNode::result(const std::string& time_unit) const {
  static const std::map<std::string, double> per_second{
      {"ns", 1e9}, {"us", 1e6}, {"ms", 1e3}, {"s", 1}};
  results::Result made{.version = "0.1.0",
                       .profile = "standard",
                       .run_id = node.job.id + started,
                       .started = started,
                       .complete = complete,
                       .node = node};
  for (const SimulatedCase& each : cases) {
    made.cases.push_back(each.record);
    if (each.record.status != Status::ok) continue;
    const std::string name = each.record.id + "/iterations:1/manual_time";
    const double time =
        (each.unit == Unit::none ? each.value : 1e6 / each.value) * per_second.at(time_unit);
    Facts& row = made.rows.emplace_back(Facts{{"name", name},
                                              {"family_index", made.rows.size()},
                                              {"per_family_instance_index", 0},
                                              {"run_name", name},
                                              {"run_type", "iteration"},
                                              {"repetitions", 1},
                                              {"repetition_index", 0},
                                              {"threads", 1},
                                              {"iterations", 1},
                                              {"real_time", time},
                                              {"cpu_time", time},
                                              {"time_unit", time_unit}});
    if (each.unit != Unit::none)
      row.set(each.unit == Unit::bytes ? "bytes_per_second" : "items_per_second", each.value);
  }
  return made;
}

std::string SimulatedNode::json(const std::string& time_unit) const {
  return to_json(results::to_value(result(time_unit)));
}

std::vector<SimulatedNode> simulated_fleet(int nodes, const Hardware& hardware, double spread,
                                           std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<SimulatedNode> fleet;
  for (int number = 1; number <= nodes; ++number) {
    fleet.emplace_back(fmt::format("gpu{:03}", number), hardware).scatter(spread, random);
  }
  return fleet;
}

Trial simulated_trial(int nodes, double spread, int every, double factor, std::uint64_t seed) {
  static const results::Result healthy = SimulatedNode("", {.gpus = 8}).result();
  std::mt19937_64 random(seed);
  Trial trial{results::runs_from(healthy)};
  trial.runs.runs.resize(nodes, results::Run(trial.runs.runs.front()));
  for (int number = 0; number < nodes; ++number) {
    results::Run& run = trial.runs.runs[number];
    run.node.name = fmt::format("gpu{:05}", number + 1);
    std::string& component = trial.slowed.emplace_back();
    std::string pattern;
    if (factor < 1 && number % every == 0) {
      const std::uint64_t part = random() % 3;
      component =
          part == 0 ? fmt::format("numa:{}", random() % 2) : fmt::format("gpu:{}", random() % 8);
      pattern = component + (part == 0   ? " host/memory"
                             : part == 1 ? " memory:pinned"
                                         : " compute/sustained");
    }
    for (results::PackedCase& each : run.cases) {
      each.value *= random_factor(spread, random);
      if (!pattern.empty() && matches(results::CaseResult(run, each).id(), pattern))
        each.value *= factor;
    }
  }
  return trial;
}

void Rates::add(Trial trial) {
  const Verdict verdict = analysis::compare(std::move(trial.runs)).verdict;
  std::vector<Severity> worst(trial.slowed.size(), Severity::info);
  std::vector<bool> found(trial.slowed.size());
  for (const Finding& finding : verdict.findings) {
    const int number = std::stoi(finding.node.substr(3)) - 1;
    worst[number] = std::max(worst[number], finding.severity);
    if (finding.severity > Severity::info && finding.component == trial.slowed[number])
      found[number] = true;
  }
  for (std::size_t number = 0; number < worst.size(); ++number) {
    const bool is_healthy = trial.slowed[number].empty();
    ++(is_healthy ? healthy : slowed);
    healthy_failed += is_healthy && worst[number] == Severity::fail ? 1 : 0;
    healthy_warned += is_healthy && worst[number] == Severity::warn ? 1 : 0;
    slowed_found += found[number] ? 1 : 0;
  }
}

}  // namespace nodegauge::test
