#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/errors.hpp"
#include "measure/attempt.hpp"
#include "measure/scaling/step.hpp"
#include "node/locality.hpp"

namespace nodegauge::measure::scaling {
namespace {

class Worker {
 public:
  explicit Worker(int socket) : socket_(socket) {}

  void follow(const Order& order, Reply& reply) {
    switch (order.kind) {
      case Order::Kind::open:
        return open(order);
      case Order::Kind::name_group:
        reply.group = gpu::make_group_id();
        return;
      case Order::Kind::join:
        communicator_.reset();
        communicator_ = gpu::join_group(lane_->device(), order.group, order.rank, order.ranks);
        reply.nccl_version = communicator_->nccl_version();
        return;
      case Order::Kind::prepare:
        prepare(order);
        reply.bound = thread_->bound();
        return;
      case Order::Kind::run:
        reply.finish = run(order);
        return;
      case Order::Kind::verify:
        return step_->verify();
      case Order::Kind::quit:
        return;
    }
  }

 private:
  void open(const Order& order) {
    try {
      topology_.emplace();
    } catch (const UsageError& error) {
      throw Error("system", error.what());
    }
    if (order.numa >= 0) numa_ = NumaId(order.numa);
    const auto gpus = gpu::visible_gpus();
    const auto found = std::ranges::find(gpus, order.pci, &gpu::Identity::pci);
    if (found == gpus.end()) throw Error("gpu_lost", "the driver no longer shows the GPU");
    lane_.emplace(gpu::open_device(*found));
  }

  void prepare(const Order& order) {
    const Workload& workload = order.workload;
    if (!step_ || std::pair(workload.bind, workload.bytes) != layout_) {
      const Node& node = topology_->describe();
      layout_ = {workload.bind, workload.bytes};
      thread_.emplace(*topology_, workload.bind ? node::job_cpus_near(node, numa_) : CpuSet{});
      step_.emplace(*topology_, *lane_,
                    workload.bind ? node::usable_local_memory(node, numa_) : std::nullopt,
                    workload.bytes);
    }
    step_->prepare(workload, order.seed, order.rank, order.ranks, communicator_.get());
  }

  Instant run(const Order& order) {
    constexpr Seconds heartbeat{0.25};
    // Spinning for the last moment keeps the CPU's own waking out of the sample.
    std::this_thread::sleep_until(after(Seconds(-5e-4), order.start));
    while (Clock::now() < order.start) std::this_thread::yield();
    Instant spoke = order.start;
    for (int number = 0; number < order.steps; ++number) {
      step_->take(number, order.steps);
      if (since(spoke) < heartbeat) continue;
      const Reply alive{.final = false};
      if (!send_packet(socket_, &alive, sizeof alive))
        throw Error("interrupted", "nobody is listening");
      spoke = Clock::now();
    }
    return Clock::now();
  }

  int socket_;
  std::optional<node::Topology> topology_;
  std::optional<NumaId> numa_;
  std::optional<Lane> lane_;
  std::optional<node::ThreadScope> thread_;
  std::pair<bool, std::uint64_t> layout_;
  std::optional<DataParallelStep> step_;
  std::unique_ptr<gpu::Communicator> communicator_;
};

}  // namespace

void serve_orders(int socket) {
  Worker worker(socket);
  for (Order order;
       receive_packet(socket, &order, sizeof order) && order.kind != Order::Kind::quit;) {
    Reply reply;
    Measurement outcome;
    survives(outcome, [&] { worker.follow(order, reply); });
    reply.status = outcome.status;
    outcome.error.copy(reply.error.data(), reply.error.size() - 1);
    outcome.reason.copy(reply.reason.data(), reply.reason.size() - 1);
    if (!send_packet(socket, &reply, sizeof reply)) return;
  }
}

int serve_scaling() {
  // Its parent decides when it ends. If that dies, it ends at once, even from inside the driver.
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
  std::thread([] {
    pollfd socket{.fd = worker_descriptor};
    while (poll(&socket, 1, -1) <= 0) continue;
    _exit(exit_unable);
  }).detach();
  serve_orders(worker_descriptor);
  return 0;
}

}  // namespace nodegauge::measure::scaling
