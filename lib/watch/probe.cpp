#include "watch/probe.hpp"

#include <algorithm>
#include <csignal>
#include <ctime>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "gpu/device.hpp"
#include "node/host.hpp"
#include "node/ports.hpp"

namespace nodegauge::watch {
namespace {

using Monitors = std::vector<std::unique_ptr<gpu::Monitor>>;

/// A healthy driver answers well within this, unless it is starting.
constexpr Seconds late{5};

/// NVML ignores CUDA_VISIBLE_DEVICES, and only CUDA knows how to read it. Asking makes no context.
std::optional<std::vector<gpu::Identity>> visible_to_cuda() {
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) return std::nullopt;
  try {
    return gpu::visible_gpus();
  } catch (const Error& error) {
    if (error.code() != errors::no_gpu) return std::nullopt;
    return std::vector<gpu::Identity>();
  }
}

std::vector<WatchedGpu> describe(const Monitors& monitors, const Node& node) {
  const auto visible = visible_to_cuda();
  std::vector<WatchedGpu> gpus;
  int spare_index = static_cast<int>(node.gpus.size());
  for (const auto& monitor : monitors) {
    const auto found = std::ranges::find_if(
        node.gpus, [&](const Gpu& gpu) { return PciAddress::parse(gpu.pci) == monitor->pci(); });
    WatchedGpu& gpu = gpus.emplace_back();
    gpu.facts = found != node.gpus.end()
                    ? *found
                    : Gpu{.index = GpuIndex(spare_index++), .pci = monitor->pci().text()};
    monitor->describe(gpu.facts);
    gpu.offered = !visible || std::ranges::count(*visible, monitor->pci(), &gpu::Identity::pci) > 0;
    for (const NumaNode& numa : node.numa) {
      if (numa.id == gpu.facts.numa) gpu.near_cpus = numa.cpus;
    }
  }
  return gpus;
}

GpuSample read_gpu(gpu::Monitor& monitor) {
  const auto activity = monitor.take_activity();
  const gpu::Usage usage = monitor.usage();
  // NVML's share covers only the last moment, and can miss every burst of a GPU that is starved.
  const bool missed = activity && usage.busy && *usage.busy < activity->multiprocessors;
  return {missed ? activity->multiprocessors : usage.busy,
          usage.memory_bytes,
          monitor.sm_mhz(),
          monitor.memory_mhz(),
          monitor.pstate(),
          monitor.watts(),
          monitor.celsius(),
          monitor.pcie_gen(),
          monitor.pcie_width(),
          monitor.throttling(),
          monitor.processes(),
          activity ? std::optional(activity->multiprocessors) : std::nullopt,
          activity ? activity->tensor : std::nullopt};
}

Component part_of(const WatchedGpu& gpu) { return {id_key::gpu, gpu.facts.index.value}; }

NodeState read_states(const Monitors& monitors, const std::vector<WatchedGpu>& gpus) {
  NodeState states;
  for (std::size_t i = 0; i < gpus.size(); ++i) states[part_of(gpus[i])] = monitors[i]->state();
  return states;
}

double monotonic_now() { return Seconds(Clock::now().time_since_epoch()).count(); }

}  // namespace

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&all, fault);
  sigprocmask(SIG_BLOCK, &all, nullptr);
}

void serve_probe() {
  block_all_signals();
  end_with_parent(SIGKILL);
  Channel<ProbeMessage, ProbeRequest> parent(Frames::to_parent());
  Node node;
  Monitors monitors;
  std::vector<WatchedGpu> gpus;
  try {
    node = node::describe_host(node::Topology());
    monitors = gpu::all_monitors();
    if (monitors.empty()) throw unavailable(errors::no_gpu, "the driver shows no GPU");
    std::ranges::sort(monitors, {}, [](const auto& monitor) { return monitor->pci(); });
    node.driver = monitors.front()->driver_version();
    gpus = describe(monitors, node);
  } catch (const Error& error) {
    node.no_gpus = {error.code(), error.what()};
    parent.send({.node = node, .error = error.what(), .cpu_seconds = own_cpu_seconds()});
    return;
  }
  for (const auto& monitor : monitors) monitor->watch_xids();
  const Health first{.before = read_states(monitors, gpus),
                     .before_at = monotonic_now(),
                     .ports_before = node::port_states(node.ports)};
  parent.send({.node = node, .health = first, .gpus = gpus, .cpu_seconds = own_cpu_seconds()});

  while (const auto request = parent.receive()) {
    ProbeMessage message;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      message.samples.push_back(read_gpu(*monitors[i]));
      for (const int xid : monitors[i]->take_xids()) message.health.add_xid(part_of(gpus[i]), xid);
    }
    if (request->with_state) {
      message.health.merge({.after = read_states(monitors, gpus),
                            .after_at = monotonic_now(),
                            .ports_after = node::port_states(node.ports)});
    }
    message.cpu_seconds = own_cpu_seconds();
    parent.send(message);
  }
}

GpuProbe::GpuProbe(const std::vector<std::string>& command) : asked_(Clock::now()) {
  try {
    FileDescriptor far_end;
    channel_.emplace(Frames::to_child(far_end));
    // Stuck in the driver, it must not keep the job's log or pipe open.
    const FileDescriptor sink = memory_file();
    child_.emplace(Command{.arguments = command,
                           .descriptors = {{0, sink.get()},
                                           {1, sink.get()},
                                           {2, sink.get()},
                                           {channel_descriptor, far_end.get()}}});
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

std::vector<GpuSample> GpuProbe::read(Seconds patience, ProbeRequest request) {
  const Instant deadline = after(patience);
  while (!failure_) {
    if (!asked_) {
      channel_->send(std::exchange(request, {}), deadline);
      asked_ = Clock::now();
    }
    auto message = channel_->receive(deadline);
    if (channel_->closed()) {
      const auto exit = child_->wait_until(after(Seconds(1)));
      failure_ = "the GPU sampler " + (exit ? exit->describe() : "stopped");
    }
    if (!message) break;
    const bool stale = since(*std::exchange(asked_, std::nullopt)) > std::max(late, 4 * patience);
    cpu_seconds_ = message->cpu_seconds;
    failure_ = message->error;
    if (!message->gpus.empty()) gpus_ = std::move(message->gpus);
    if (message->node) node_ = std::move(*message->node);
    health_.merge(message->health);
    if (!stale && !message->samples.empty() && !request.with_state)
      return std::move(message->samples);
  }
  return {};
}

std::optional<std::string> GpuProbe::trouble() const {
  if (failure_ || !asked_) return failure_;
  if (since(*asked_) > late) {
    return "the driver has not answered for " + format_seconds(since(*asked_).count());
  }
  if (gpus_.empty()) return "the driver had not started yet";
  return std::nullopt;
}

std::optional<pid_t> GpuProbe::stop() {
  if (!child_ || child_->kill()) return std::nullopt;
  return child_->id();
}

}  // namespace nodegauge::watch
