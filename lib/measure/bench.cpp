#include "measure/bench.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "node/host.hpp"
#include "node/system_files.hpp"

namespace nodegauge {

Session::Session(SessionOptions options) : bench_(std::make_unique<measure::Bench>(options)) {}
Session::~Session() = default;
const Node& Session::node() { return bench_->node(); }

namespace measure {
namespace {

/// NVML's process ids are the host's, which a container cannot match to its own, so count instead.
std::optional<int> other_processes(const gpu::Identity& identity, const gpu::Monitor& monitor) {
  const auto processes = monitor.processes();
  if (!processes) return std::nullopt;
  return std::max(0, static_cast<int>(processes->size()) - (gpu::has_context(identity) ? 1 : 0));
}

void add_identity(Gpu& facts, const gpu::Identity& identity) {
  facts.pci = identity.pci.text();
  facts.model = identity.model;
  facts.uuid = "GPU-" + identity.uuid;
  facts.compute_capability = fmt::format("{}.{}", identity.major, identity.minor);
  facts.memory_bytes = identity.memory_bytes;
  facts.multiprocessors = identity.multiprocessors;
  facts.exclusive_process = identity.exclusive_process;
}

}  // namespace

Error gpu_busy(GpuIndex index) {
  return unavailable(
      "gpu_busy", fmt::format("another process is computing on gpu:{}; --force measures it anyway",
                              index.value));
}

Bench::Bench(SessionOptions options) : options_(options) {}
Bench::~Bench() = default;

const node::Topology& Bench::topology() {
  if (!topology_) {
    begin_step("reading the topology");
    topology_.emplace();
  }
  return *topology_;
}

const Node& Bench::host() {
  if (!host_) host_ = node::describe_host(topology());
  return *host_;
}

const Node& Bench::node() {
  if (node_) return *node_;
  Node described = host();
  try {
    add_gpus(described);
  } catch (const Error& error) {
    throw_if_interrupted();
    visible_.clear();
    described.gpus.clear();
    described.no_gpus = {error.code(), error.what()};
  }
  if (described.driver.empty()) {
    described.driver = node::read_system("/sys/module/nvidia/version").value_or("");
  }
  return node_.emplace(std::move(described));
}

void Bench::expect(std::vector<Gpu> gpus) {
  std::erase_if(gpus, [](const Gpu& gpu) { return gpu.uuid.empty(); });
  expected_ = std::move(gpus);
}

void Bench::add_gpus(Node& node) {
  begin_slow_step("starting the NVIDIA driver");
  const std::vector<gpu::Identity> identities = gpu::visible_gpus();

  // A sandbox can hide the PCI bus, so the driver's GPUs count as installed too.
  std::map<PciAddress, Gpu> installed;
  for (const Gpu& gpu : node.gpus) installed.emplace(PciAddress::parse(gpu.pci).value(), gpu);
  for (const gpu::Identity& identity : identities) {
    Gpu unlisted;
    if (node.numa.size() == 1) unlisted.numa = node.numa[0].id;
    if (installed.try_emplace(identity.pci, unlisted).second) node.gpus_installed.reset();
  }

  node.gpus.clear();
  int place = 0;
  for (auto& [pci, facts] : installed) {
    facts.index = GpuIndex(place++);
    const auto identity = std::ranges::find(identities, pci, &gpu::Identity::pci);
    if (identity == identities.end()) continue;
    if (!expected_.empty()) {
      const auto earlier = std::ranges::find(expected_, pci.text(), &Gpu::pci);
      if (earlier == expected_.end()) continue;
      facts.index = earlier->index;
    }
    begin_slow_step(fmt::format("asking NVML about gpu:{}", facts.index.value));
    auto monitor = gpu::open_monitor(pci, identity->uuid);
    add_identity(facts, *identity);
    facts.host_link = node::host_link_of(node.cpu, facts.model);
    monitor->describe(facts);
    if (!facts.max_sm_mhz) facts.max_sm_mhz = identity->max_sm_mhz;
    facts.other_processes = other_processes(*identity, *monitor);
    node.driver = monitor->driver_version();
    node.gpus.push_back(facts);
    visible_.emplace(facts.index, Visible{*identity, std::move(monitor)});
  }
}

const Bench::Visible& Bench::visible(GpuIndex index) {
  const NoGpus& none = node().no_gpus;
  if (const auto found = visible_.find(index); found != visible_.end()) return found->second;
  if (std::ranges::find(expected_, index, &Gpu::index) != expected_.end()) {
    throw Error("gpu_lost", fmt::format("gpu:{} has gone since the run began{}{}", index.value,
                                        none.reason.empty() ? "" : ": ", none.reason));
  }
  if (!none.error.empty()) throw unavailable(none.error, none.reason);
  throw unavailable("not_in_job", fmt::format("this job may not use gpu:{}", index.value));
}

const Gpu& Bench::facts(GpuIndex index) {
  visible(index);
  return *node().find_gpu(index);
}

const gpu::Identity& Bench::identity(GpuIndex index) { return visible(index).identity; }

const gpu::Monitor& Bench::monitor(GpuIndex index) { return *visible(index).monitor; }

bool Bench::is_idle(GpuIndex index, int own_workers) {
  const Visible& gpu = visible(index);
  if (options_.force) return true;
  begin_slow_step(fmt::format("asking NVML who uses gpu:{}", index.value));
  return other_processes(gpu.identity, *gpu.monitor) <= own_workers;
}

void Bench::require_idle(GpuIndex index, int own_workers) {
  if (!is_idle(index, own_workers)) throw gpu_busy(index);
}

std::shared_ptr<gpu::Device> Bench::open(GpuIndex index) {
  dismiss_workers();
  if (gpu::work_has_hung(identity(index))) {
    throw unavailable(
        "gpu_hung",
        fmt::format("earlier work on gpu:{} has hung; `nodegauge run` would go on in a new process",
                    index.value));
  }
  require_idle(index);
  if (!open_.contains(index)) {
    begin_slow_step(fmt::format("making a context on gpu:{}", index.value));
    open_.emplace(index, Open{.device = gpu::open_device(identity(index))});
  }
  return open_.at(index).device;
}

void Bench::close_all_but(const std::vector<GpuIndex>& kept) {
  std::erase_if(
      open_, [&](const auto& entry) { return std::ranges::find(kept, entry.first) == kept.end(); });
}

}  // namespace measure
}  // namespace nodegauge
