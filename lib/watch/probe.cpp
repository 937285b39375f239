#include "watch/probe.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "gpu/device.hpp"
#include "node/host.hpp"
#include "results/json.hpp"
#include "results/node_json.hpp"

// The child first sends the node or an error, then a sample for each byte that it receives. Each
// message is one packet of JSON.

namespace nodegauge::watch {
namespace {

using Monitors = std::vector<std::unique_ptr<gpu::Monitor>>;

/// A healthy driver answers well within this, unless it is starting.
constexpr Seconds late{5};

void tell(Facts message) {
  message.set("cpu_seconds", own_cpu_seconds());
  write_all(STDIN_FILENO, results::to_json(message, results::Layout::one_line));
}

/// NVML ignores CUDA_VISIBLE_DEVICES, and only CUDA knows how to read it. Asking makes no context.
Value hidden_from_cuda(const Monitors& monitors) {
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) return {};
  std::vector<gpu::Identity> visible;
  try {
    visible = gpu::visible_gpus();
  } catch (const Error& error) {
    if (error.code() != "no_gpu") return {};
  }
  Value::List hidden;
  for (const auto& monitor : monitors) {
    hidden.emplace_back(std::ranges::find(visible, monitor->pci(), &gpu::Identity::pci) ==
                        visible.end());
  }
  return hidden;
}

Node describe(const Monitors& monitors) {
  Node node = node::describe_host(node::Topology());
  const std::vector<Gpu> installed = std::exchange(node.gpus, {});
  int spare_index = static_cast<int>(installed.size());
  for (const auto& monitor : monitors) {
    const auto found = std::ranges::find_if(
        installed, [&](const Gpu& gpu) { return PciAddress::parse(gpu.pci) == monitor->pci(); });
    node.gpus.push_back(found != installed.end()
                            ? *found
                            : Gpu{.index = GpuIndex(spare_index++), .pci = monitor->pci().text()});
    monitor->describe(node.gpus.back());
  }
  return node;
}

Value read_gpu(const gpu::Monitor& monitor) {
  const gpu::Usage usage = monitor.usage();
  Facts facts{{"busy", usage.busy},
              {"memory_bytes", usage.memory_bytes},
              {"sm_mhz", monitor.sm_mhz()},
              {"memory_mhz", monitor.memory_mhz()},
              {"pstate", monitor.pstate()},
              {"watts", monitor.watts()},
              {"celsius", monitor.celsius()},
              {"pcie_gen", monitor.pcie_gen()},
              {"pcie_width", monitor.pcie_width()}};
  if (const auto held = monitor.throttling()) {
    facts.set("throttling",
              Value::List{held->power_cap, held->thermal, held->power_brake, held->hardware});
  }
  if (const auto processes = monitor.processes()) {
    Value::List list;
    for (const auto& [pid, bytes] : *processes)
      list.emplace_back(Facts{{"pid", pid}, {"bytes", bytes}});
    facts.set("processes", std::move(list));
  }
  return facts;
}

GpuSample sample_from(const Value& value) {
  GpuSample sample{.busy = value["busy"].number(),
                   .memory_bytes = value["memory_bytes"].number(),
                   .sm_mhz = value["sm_mhz"].number(),
                   .memory_mhz = value["memory_mhz"].number(),
                   .pstate = value["pstate"].number(),
                   .watts = value["watts"].number(),
                   .celsius = value["celsius"].number(),
                   .pcie_gen = value["pcie_gen"].number(),
                   .pcie_width = value["pcie_width"].number()};
  if (const Value::List& held = value["throttling"].list(); held.size() == 4) {
    sample.throttling = {*held[0].flag(), *held[1].flag(), *held[2].flag(), *held[3].flag()};
  }
  if (value["processes"].is_list()) sample.processes.emplace();
  for (const Value& process : value["processes"].list()) {
    sample.processes->push_back(
        {static_cast<int>(process["pid"].integer().value_or(0)), process["bytes"].integer()});
  }
  return sample;
}

std::vector<WatchedGpu> gpus_from(const Value& message) {
  const Node node = results::node_from(message["node"]);
  const Value::List& hidden = message["hidden"].list();
  std::vector<WatchedGpu> gpus;
  for (std::size_t i = 0; i < node.gpus.size(); ++i) {
    WatchedGpu& gpu = gpus.emplace_back(node.gpus[i], CpuSet{});
    gpu.offered = i >= hidden.size() || hidden[i].flag() != true;
    for (const NumaNode& numa : node.numa) {
      if (numa.id == gpu.facts.numa) gpu.near_cpus = numa.cpus;
    }
  }
  return gpus;
}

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
  Monitors monitors;
  try {
    monitors = gpu::all_monitors();
    if (monitors.empty()) throw unavailable("no_gpu", "the driver shows no GPU");
    std::ranges::sort(monitors, {}, [](const auto& monitor) { return monitor->pci(); });
    tell({{"node", results::to_value(describe(monitors))}, {"hidden", hidden_from_cuda(monitors)}});
  } catch (const Error& error) {
    tell({{"error", error.what()}});
    return;
  }
  for (char request = 0; ::read(STDIN_FILENO, &request, 1) == 1;) {
    Value::List samples;
    for (const auto& monitor : monitors) samples.push_back(read_gpu(*monitor));
    tell({{"samples", std::move(samples)}});
  }
}

GpuProbe::GpuProbe(const std::vector<std::string>& command) : asked_(Clock::now()) {
  try {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw system_failure("cannot start the GPU sampler");
    }
    socket_ = FileDescriptor(ends[0]);
    const FileDescriptor theirs(ends[1]);
    // Stuck in the driver, it must not keep the job's log or pipe open.
    const FileDescriptor sink = memory_file();
    child_.emplace(Command{.arguments = command,
                           .descriptors = {{0, theirs.get()}, {1, sink.get()}, {2, sink.get()}}});
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

std::optional<Value> GpuProbe::receive(Instant deadline) {
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  if (poll(&readable, 1, static_cast<int>(std::max(-since(deadline).count() * 1e3, 0.0))) != 1) {
    return std::nullopt;
  }
  const ssize_t size = recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  if (size <= 0) {
    const auto exit = child_->wait_until(after(Seconds(1)));
    failure_ = "the GPU sampler " + (exit ? exit->describe() : "stopped");
    return std::nullopt;
  }
  std::string text(size, '\0');
  recv(socket_.get(), text.data(), text.size(), 0);
  Value message = results::parse_json(text);
  cpu_seconds_ = message["cpu_seconds"].number().value_or(0);
  return message;
}

std::vector<GpuSample> GpuProbe::read(Seconds patience) {
  const Instant deadline = after(patience);
  while (!failure_) {
    if (!asked_) {
      send(socket_.get(), "?", 1, MSG_NOSIGNAL);
      asked_ = Clock::now();
    }
    const auto message = receive(deadline);
    if (!message) break;
    const bool stale = since(*std::exchange(asked_, std::nullopt)) > std::max(late, 4 * patience);
    failure_ = (*message)["error"].text();
    if ((*message)["node"].known()) gpus_ = gpus_from(*message);
    if (stale || !(*message)["samples"].known()) continue;
    std::vector<GpuSample> samples;
    for (const Value& value : (*message)["samples"].list()) samples.push_back(sample_from(value));
    return samples;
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
