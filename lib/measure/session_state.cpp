#include "measure/session_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/job_limits.hpp"
#include "base/text.hpp"
#include "node/host.hpp"
#include "node/ports.hpp"
#include "node/system_files.hpp"

namespace nodegauge {

Session::Session(SessionOptions options)
    : state_(std::make_unique<measure::SessionState>(options)) {}
Session::~Session() = default;
const Node& Session::node() { return state_->node(); }

namespace measure {
namespace {

void add_identity(Gpu& facts, const gpu::Identity& identity) {
  facts.pci = identity.pci.text();
  facts.model = identity.model;
  facts.uuid = "GPU-" + identity.uuid;
  facts.compute_capability = fmt::format("{}.{}", identity.major, identity.minor);
  facts.memory_bytes = identity.memory_bytes;
  facts.multiprocessors = identity.multiprocessors;
  facts.exclusive_process = identity.exclusive_process;
  facts.mps = identity.mps;
  // A limit that only the control daemon was given is not shown to its clients.
  const auto percent =
      parse_number<double>(environment("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE").value_or(""));
  if (identity.mps && percent > 0 && percent < 100) facts.mps_share = *percent / 100;
}

/// Nothing documents whether CUDA gives a MIG instance's share of the bus or the card's whole.
void add_memory_bus(Gpu& facts, const gpu::Identity& identity) {
  if (facts.mig == true || identity.model.find(" MIG ") != std::string::npos) return;
  if (identity.memory_bus_bits > 0) facts.memory_bus_bits = identity.memory_bus_bits;
  if (identity.max_memory_mhz > 0) facts.max_memory_mhz = identity.max_memory_mhz;
}

double monotonic_seconds() {
  return std::round(Seconds(Clock::now().time_since_epoch()).count() * 1000) / 1000;
}

}  // namespace

Error gpu_busy(GpuIndex index, std::string_view signs) {
  return unavailable(
      errors::gpu_busy,
      fmt::format("another process is computing on gpu:{}{}; --force measures it anyway",
                  index.value,
                  signs.empty() ? "" : fmt::format(" (none is listed, but {})", signs)));
}

SessionState::SessionState(SessionOptions options) : options_(options) {}
SessionState::~SessionState() = default;

const node::Topology& SessionState::topology() {
  if (!topology_) {
    begin_slow_step("reading the topology");
    topology_.emplace();
  }
  return *topology_;
}

const Node& SessionState::host() {
  if (!host_) host_ = node::describe_host(topology());
  return *host_;
}

const Node& SessionState::node() {
  if (node_) return *node_;
  Node described = host();
  try {
    add_gpus(described);
  } catch (const Error& error) {
    throw_if_interrupted();
    visible_.clear();
    described.gpus.clear();
    const Error cause = allowing_for_limits(error);
    described.no_gpus = {cause.code(), cause.what()};
  }
  if (described.driver.empty()) {
    described.driver = node::read_system("/sys/module/nvidia/version").value_or("");
  }
  visible_is_final_ = true;
  return node_.emplace(std::move(described));
}

void SessionState::expect(std::vector<Gpu> gpus) {
  std::erase_if(gpus, [](const Gpu& gpu) { return gpu.uuid.empty(); });
  expected_ = std::move(gpus);
}

void SessionState::add_gpus(Node& node) {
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
  // A card's first MIG instance has the card's number, and the others follow the last card's.
  auto further = static_cast<int>(installed.size());
  settled_ = after(usage_lag);
  for (const auto& [pci, card] : installed) {
    std::vector<gpu::Identity> instances;
    std::ranges::copy_if(identities, std::back_inserter(instances),
                         [&at = pci](const gpu::Identity& each) { return each.pci == at; });
    std::ranges::sort(instances, {}, &gpu::Identity::uuid);
    for (const gpu::Identity& identity : instances) {
      Gpu facts = card;
      facts.index = GpuIndex(&identity == instances.data() ? place : further++);
      if (!expected_.empty()) {
        const auto earlier = std::ranges::find_if(expected_, [&](const Gpu& gpu) {
          return gpu.pci == identity.pci.text() &&
                 (instances.size() == 1 || gpu.uuid.ends_with(identity.uuid));
        });
        if (earlier == expected_.end()) continue;
        facts.index = earlier->index;
      }
      add_gpu(node, std::move(facts), identity);
    }
    ++place;
  }
  std::ranges::sort(node.gpus, {}, &Gpu::index);
}

void SessionState::add_gpu(Node& node, Gpu facts, const gpu::Identity& identity) {
  begin_slow_step(fmt::format("asking NVML about gpu:{}", facts.index.value));
  auto monitor = gpu::open_monitor(identity.pci, identity.uuid);
  monitor->watch_xids();
  add_identity(facts, identity);
  facts.host_link = node::host_link_of(node.cpu, facts.model);
  monitor->describe(facts);
  add_memory_bus(facts, identity);
  if (!facts.max_sm_mhz) facts.max_sm_mhz = identity.max_sm_mhz;
  // Only a desktop's use comes and goes. Waiting out a job's other ranks would cost a pre-flight
  // most of its time, and `require_idle` looks again before any case.
  const Instant settled = monitor->drives_display() == true ? settled_ : Instant{};
  facts.other_processes = find_tenants(identity, *monitor, settled).processes;
  node.driver = monitor->driver_version();
  visible_.emplace(facts.index, Visible{identity, std::move(monitor)});
  node.gpus.push_back(std::move(facts));
}

const SessionState::Visible& SessionState::visible(GpuIndex index) {
  const NoGpus& none = node().no_gpus;
  if (const auto found = visible_.find(index); found != visible_.end()) return found->second;
  if (none.error != errors::job_limit &&
      std::ranges::find(expected_, index, &Gpu::index) != expected_.end()) {
    throw Error(errors::gpu_lost,
                fmt::format("gpu:{} has gone since the run began{}{}", index.value,
                            none.reason.empty() ? "" : ": ", none.reason));
  }
  if (!none.error.empty()) throw Error(none.error, none.reason, Status::skipped);
  throw unavailable(errors::not_in_job, fmt::format("this job may not use gpu:{}", index.value));
}

const Gpu& SessionState::facts(GpuIndex index) {
  visible(index);
  return *node().find_gpu(index);
}

const gpu::Identity& SessionState::identity(GpuIndex index) { return visible(index).identity; }

const gpu::Monitor& SessionState::monitor(GpuIndex index) { return *visible(index).monitor; }

NodeState SessionState::gpu_states() const {
  if (node_ && expected_.empty() &&
      (node_->no_gpus.error == errors::driver_failed ||
       node_->no_gpus.error == errors::gpu_memory_errors)) {
    return states_without_cuda();
  }
  NodeState states;
  for (const auto& [index, gpu] : visible_) {
    states[{id_key::gpu, index.value}] = gpu.monitor->state();
  }
  for (const Gpu& gpu : expected_) {
    if (visible_.contains(gpu.index)) continue;
    // One lost GPU can keep CUDA from showing any, so only NVML can tell which it is.
    PartState state = gpu::open_monitor(PciAddress::parse(gpu.pci).value())->state();
    const Reading lost{.absence = Absence::lost};
    if (node_ && !state.answered()) state = {lost, lost, lost, lost};
    states[{id_key::gpu, gpu.index.value}] = state;
  }
  return states;
}

NodeState SessionState::states_without_cuda() const {
  std::set<PciAddress> cards;
  for (const Gpu& gpu : host_->gpus) cards.insert(PciAddress::parse(gpu.pci).value());
  std::vector<std::unique_ptr<gpu::Monitor>> shown;  // They also keep NVML started.
  try {
    shown = gpu::all_monitors();
  } catch (const Error&) {
    return {};
  }
  for (const auto& monitor : shown) cards.insert(monitor->pci());
  NodeState states;
  for (int index = 0; const PciAddress& pci : cards) {
    const PartState state = gpu::open_monitor(pci)->state();
    if (state.answered() || state.lost()) states[{id_key::gpu, index}] = state;
    ++index;
  }
  return states;
}

Health SessionState::health_before() const {
  const double began = monotonic_seconds();
  Health health{.before = gpu_states()};
  if (!health.before.empty()) health.before_at = began;
  if (host_) health.ports_before = node::port_states(host_->ports);
  health.merge({.xids = take_xids()});
  return health;
}

Health SessionState::health_after() const {
  Health health{.after = gpu_states()};
  if (!health.after.empty()) health.after_at = monotonic_seconds();
  if (host_) health.ports_after = node::port_states(host_->ports);
  health.merge({.xids = take_xids()});
  return health;
}

Xids SessionState::take_xids() const {
  Xids xids;
  if (!visible_is_final_) return xids;
  for (const auto& [index, gpu] : visible_) {
    std::vector<int> taken = gpu.monitor->take_xids();
    if (!taken.empty()) xids[{id_key::gpu, index.value}] = std::move(taken);
  }
  return xids;
}

Tenants SessionState::tenants(GpuIndex index, int own_workers) {
  const Visible& gpu = visible(index);
  if (options_.force) return {};
  begin_slow_step(fmt::format("asking NVML who uses gpu:{}", index.value));
  return find_tenants(gpu.identity, *gpu.monitor, settled_, own_workers);
}

bool SessionState::is_idle(GpuIndex index) { return tenants(index, 0).processes <= 0; }

void SessionState::require_idle(GpuIndex index, int own_workers) {
  const Tenants others = tenants(index, own_workers);
  if (others.processes > 0) throw gpu_busy(index, others.signs);
}

std::shared_ptr<gpu::Device> SessionState::open(GpuIndex index) {
  dismiss_workers();
  if (gpu::work_has_hung(identity(index))) {
    throw unavailable(
        errors::gpu_hung,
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

void SessionState::release_all_but(const std::vector<GpuIndex>& kept) {
  for (auto entry = open_.begin(); entry != open_.end();) {
    const bool wanted = std::ranges::find(kept, entry->first) != kept.end();
    // In exclusive-process mode, a context of ours would lock our workers out.
    if (wanted || (keeps_contexts_ && !identity(entry->first).exclusive_process)) {
      if (!wanted) entry->second.kept.clear();
      ++entry;
    } else {
      entry = open_.erase(entry);
      settled_ = after(usage_lag);
    }
  }
}

void SessionState::close_all() {
  dismiss_workers();
  if (!open_.empty()) settled_ = after(usage_lag);
  open_.clear();
}

void SessionState::dismiss_workers() {
  if (workers_.empty()) return;
  workers_.clear();
  settled_ = after(usage_lag);
}

}  // namespace measure
}  // namespace nodegauge
