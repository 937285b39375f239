#include "measure/scaling/crew.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/activity.hpp"
#include "measure/worker_program.hpp"

namespace nodegauge::measure::scaling {

class Crew::Member {
 public:
  Member(GpuIndex gpu, bool thread) : gpu_(gpu) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw system_failure("cannot make a socket for a worker");
    }
    socket_ = FileDescriptor(ends[0]);
    FileDescriptor theirs(ends[1]);
    if (thread) {
      std::packaged_task<void()> serve(
          [socket = std::move(theirs)] { serve_orders(socket.get()); });
      thread_done_ = serve.get_future();
      thread_ = std::thread(std::move(serve));
    } else {
      // What NCCL prints must not end up in JSON on standard output.
      process_.emplace(Command{.arguments = {worker_program(), "scaling"},
                               .descriptors = {{1, 2}, {worker_descriptor, theirs.get()}}});
    }
  }

  /// A process that is still there is killed. A thread that is stuck can only be left.
  ~Member() {
    if (thread_.joinable()) thread_.detach();
  }

  int socket() const { return socket_.get(); }
  bool owes_reply() const { return owes_reply_; }

  void give(const Order& order) {
    owes_reply_ = order.kind != Order::Kind::quit;
    send_packet(socket(), &order, sizeof order);  // If it has died, `take` says so.
  }

  Reply take() {
    Reply reply;
    if (receive_packet(socket(), &reply, sizeof reply)) {
      owes_reply_ = !reply.final;
      return reply;
    }
    const auto exit = process_ ? process_->wait_until(after(Seconds(2))) : std::nullopt;
    throw failure("worker_died", exit ? exit->describe() : "stopped answering", Status::failed);
  }

  Error failure(const std::string& code, std::string_view what, Status status) const {
    return {code, fmt::format("the worker on gpu:{} {}", gpu_.value, what), status};
  }

  void await_end(Instant deadline) {
    if (process_) process_->wait_until(deadline);
    if (thread_.joinable() && thread_done_.wait_until(deadline) == std::future_status::ready)
      thread_.join();
  }

 private:
  GpuIndex gpu_;
  FileDescriptor socket_;
  std::optional<Process> process_;
  std::thread thread_;
  std::future<void> thread_done_;
  bool owes_reply_ = false;
};

Crew::Crew() = default;
Crew::~Crew() { dismiss(); }

void Crew::dismiss() {
  // One that is in the middle of something gets a moment. The others get time to free their GPU.
  const Instant soon = after(Seconds(threads_ ? 2 : 0.2));
  const Instant late = after(Seconds(10));
  std::vector<Instant> deadlines;
  for (const auto& [place, member] : members_) {
    deadlines.push_back(member->owes_reply() ? soon : late);
    member->give({.kind = Order::Kind::quit});
  }
  auto deadline = deadlines.begin();
  for (const auto& [place, member] : members_) member->await_end(*deadline++);
  members_.clear();
  team_.clear();
  connected_.clear();
}

void Crew::assemble(Bench& bench, const ScalingRequest& request) {
  if (threads_ != request.threads) dismiss();
  threads_ = request.threads;
  bench.close_all_but({});  // In exclusive-process mode, a context of ours would lock them out.
  for (const GpuIndex gpu : request.gpus) {
    const auto own =
        std::ranges::count_if(members_, [&](const auto& m) { return m.first.first == gpu; });
    bench.require_idle(gpu, threads_ ? 0 : static_cast<int>(own));
    if (!threads_ && request.workers_per_gpu > 1 && bench.identity(gpu).exclusive_process) {
      throw unavailable(
          "unsupported",
          fmt::format("gpu:{} is in exclusive-process mode, so it takes one worker", gpu.value));
    }
  }

  team_.clear();
  std::vector<Member*> fresh;
  std::vector<Order> orders;
  for (const GpuIndex gpu : request.gpus) {
    for (int number = 0; number < request.workers_per_gpu; ++number) {
      const std::pair place(gpu, number);
      if (!members_.contains(place)) {
        fresh.push_back(
            members_.emplace(place, std::make_unique<Member>(gpu, threads_)).first->second.get());
        orders.push_back({.kind = Order::Kind::open,
                          .pci = bench.identity(gpu).pci,
                          .numa = bench.facts(gpu).numa.value_or(NumaId(-1)).value});
      }
      team_.push_back(members_.at(place).get());
    }
  }
  ask(fresh, [&](int i) { return orders.at(i); }, "making its context", true);
}

int Crew::connect() {
  if (connected_ == team_) return nccl_version_;
  const auto name = [](int) { return Order{.kind = Order::Kind::name_group}; };
  const gpu::GroupId group = ask({team_.front()}, name, "starting NCCL", true).front().group;
  const auto join = [&](int rank) {
    return Order{
        .kind = Order::Kind::join, .group = group, .rank = rank, .ranks = static_cast<int>(size())};
  };
  nccl_version_ = ask(team_, join, "joining the NCCL group", true).front().nccl_version;
  connected_ = team_;
  return nccl_version_;
}

std::vector<Reply> Crew::ask(const std::function<Order(int)>& order_for, std::string_view what,
                             bool slow) {
  return ask(team_, order_for, what, slow);
}

std::vector<Reply> Crew::ask(const std::vector<Member*>& members,
                             const std::function<Order(int)>& order_for, std::string_view what,
                             bool slow) {
  // A little longer than a worker waits for its GPU, so that its own account comes first.
  const Seconds patience = gpu::stall_limit() * (slow ? 5 : 1.3);
  const std::string step = fmt::format("waiting for each worker to finish {}", what);
  slow ? begin_slow_step(step) : begin_step(step);
  std::vector<pollfd> sockets;
  for (Member* member : members) {
    member->give(order_for(static_cast<int>(sockets.size())));
    sockets.push_back({.fd = member->socket(), .events = POLLIN});
  }

  std::vector<Reply> replies(members.size());
  std::vector<Instant> heard(members.size(), Clock::now());
  std::optional<Error> hang;  // May be only the echo of another rank's silence, so it waits.
  while (std::ranges::any_of(members, &Member::owes_reply)) {
    throw_if_interrupted();
    if (poll(sockets.data(), sockets.size(), 50) < 0) continue;
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (sockets[i].revents == 0) {
        if (!members[i]->owes_reply() || since(heard[i]) < patience) continue;
        throw members[i]->failure(
            "no_progress", fmt::format("made no progress for {:.0f} s {}", patience.count(), what),
            Status::timed_out);
      }
      const Reply& reply = replies[i] = members[i]->take();
      heard[i] = Clock::now();
      if (!reply.final) begin_step(step);
      if (reply.status == Status::ok) continue;
      const Error error = members[i]->failure(
          reply.error.data(), fmt::format("stopped: {}", reply.reason.data()), reply.status);
      if (reply.status != Status::timed_out) throw Error(error);
      if (!hang) hang = error;
    }
  }
  if (hang) throw Error(*hang);
  return replies;
}

}  // namespace nodegauge::measure::scaling
