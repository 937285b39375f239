#include "measure/scaling/rank_pool.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/activity.hpp"
#include "gpu/nccl_setting.hpp"
#include "measure/worker_program.hpp"
#include "schema/errors.hpp"

namespace nodegauge::measure::scaling {

class RankPool::Member {
 public:
  Member(GpuIndex gpu, bool thread) : gpu_(gpu) {
    if (thread) {
      std::packaged_task<void()> serve(
          [end = std::move(far_end_)]() mutable { serve_commands(Frames(std::move(end))); });
      thread_done_ = serve.get_future();
      thread_ = std::thread(std::move(serve));
    } else {
      // What NCCL prints must not end up in JSON on standard output.
      process_.emplace(Command{.arguments = {worker_program(), "scaling"},
                               .descriptors = {{1, 2}, {channel_descriptor, far_end_.get()}}});
      far_end_ = {};
    }
  }

  /// A process that is still there is killed. A thread that is stuck can only be left.
  ~Member() {
    if (thread_.joinable()) thread_.detach();
  }

  int socket() const { return channel_.descriptor(); }
  bool owes_reply() const { return owes_reply_; }

  void give(const WorkerCommand& order) {
    owes_reply_ = order.kind != WorkerCommand::Kind::quit;
    channel_.send(order);  // If it has died, `take` says so.
  }

  /// What it has said, without waiting.
  std::optional<WorkerReply> take() {
    auto reply = channel_.receive(Clock::now());
    if (reply) owes_reply_ = !reply->final;
    if (!channel_.closed()) return reply;
    const auto exit = process_ ? process_->wait_until(after(Seconds(2))) : std::nullopt;
    const Error died =
        failure(errors::worker_died, exit ? exit->describe() : "stopped answering", Status::failed);
    throw exit.value_or(Exit{}).error(errors::worker_died, died.what());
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
  FileDescriptor far_end_;
  Channel<WorkerCommand, WorkerReply> channel_{Frames::to_child(far_end_)};
  std::optional<Process> process_;
  std::thread thread_;
  std::future<void> thread_done_;
  bool owes_reply_ = false;
};

RankPool::RankPool() = default;
RankPool::~RankPool() { dismiss(); }

void RankPool::dismiss() {
  // One that is in the middle of something gets a moment. The others get time to free their GPU.
  const Instant soon = after(Seconds(threads_ ? 2 : 0.2));
  const Instant late = after(Seconds(10));
  std::vector<Instant> deadlines;
  for (const auto& [place, member] : members_) {
    deadlines.push_back(member->owes_reply() ? soon : late);
    member->give({.kind = WorkerCommand::Kind::quit});
  }
  auto deadline = deadlines.begin();
  for (const auto& [place, member] : members_) member->await_end(*deadline++);
  members_.clear();
  team_.clear();
  connected_.clear();
}

void RankPool::assemble(SessionState& state, const ScalingRequest& request) {
  if (threads_ != request.threads) dismiss();
  threads_ = request.threads;
  for (const GpuIndex gpu : request.gpus) {
    const auto own =
        std::ranges::count_if(members_, [&](const auto& m) { return m.first.first == gpu; });
    state.require_idle(gpu, threads_ ? 0 : static_cast<int>(own));
    if (!threads_ && request.workers_per_gpu > 1 && state.identity(gpu).exclusive_process) {
      throw unavailable(
          errors::unsupported,
          fmt::format("gpu:{} is in exclusive-process mode, so it takes one worker", gpu.value));
    }
  }

  team_.clear();
  std::vector<Member*> fresh;
  std::vector<WorkerCommand> orders;
  for (const GpuIndex gpu : request.gpus) {
    for (int number = 0; number < request.workers_per_gpu; ++number) {
      const std::pair place(gpu, number);
      if (!members_.contains(place)) {
        fresh.push_back(
            members_.emplace(place, std::make_unique<Member>(gpu, threads_)).first->second.get());
        orders.push_back({.kind = WorkerCommand::Kind::open,
                          .uuid = state.identity(gpu).uuid,
                          .numa = state.facts(gpu).numa});
      }
      team_.push_back(members_.at(place).get());
    }
  }
  ask(fresh, [&](int i) { return orders.at(i); }, "making its context", true);
}

int RankPool::connect() {
  if (connected_ == team_) return nccl_version_;
  nccl_version_ = join(name_group(), 0, static_cast<int>(size()));
  connected_ = team_;
  return nccl_version_;
}

gpu::GroupId RankPool::name_group() {
  const auto name = [](int) { return WorkerCommand{.kind = WorkerCommand::Kind::name_group}; };
  return ask({team_.front()}, name, "starting NCCL", true).front().group;
}

int RankPool::join(const gpu::GroupId& group, int first_rank, int ranks) {
  const auto order = [&](int place) {
    return WorkerCommand{.kind = WorkerCommand::Kind::join,
                         .group = group,
                         .rank = first_rank + place,
                         .ranks = ranks};
  };
  try {
    return ask(team_, order, "joining the NCCL group", true).front().nccl_version;
  } catch (const Error& error) {
    // On an interface over which they cannot reach each other, the ranks wait without a word.
    const std::string settings = gpu::nccl_network_settings();
    if (error.code() != errors::no_progress || settings.empty()) throw;
    throw unavailable(errors::nccl_setup,
                      fmt::format("NCCL's ranks did not meet with {}; {}", settings, error.what()));
  }
}

Round RankPool::run_steps(int steps, bool slow) {
  const Instant start = after(Seconds(0.002 + 2e-4 * static_cast<double>(size())));
  const auto order = [&](int) {
    return WorkerCommand{.kind = WorkerCommand::Kind::run, .steps = steps, .start = start};
  };
  Round round;
  for (const WorkerReply& reply : ask(order, "its steps", slow)) {
    round.times.push_back(Seconds(reply.finish - start).count() / steps);
    round.cpu_wait = std::max(round.cpu_wait, reply.cpu_wait);
  }
  return round;
}

std::vector<WorkerReply> RankPool::ask(const std::function<WorkerCommand(int)>& order_for,
                                       std::string_view what, bool slow) {
  return ask(team_, order_for, what, slow);
}

std::vector<WorkerReply> RankPool::ask(const std::vector<Member*>& members,
                                       const std::function<WorkerCommand(int)>& order_for,
                                       std::string_view what, bool slow) {
  // A little longer than a worker waits for its GPU, so that its own account comes first.
  const Seconds patience = gpu::stall_limit() * (slow ? 5 : 1.3);
  const std::string step = fmt::format("waiting for each worker to finish {}", what);
  slow ? begin_slow_step(step) : begin_step(step);
  std::vector<pollfd> sockets;
  for (Member* member : members) {
    member->give(order_for(static_cast<int>(sockets.size())));
    sockets.push_back({.fd = member->socket(), .events = POLLIN});
  }

  std::vector<WorkerReply> replies(members.size());
  std::vector<Instant> heard(members.size(), Clock::now());
  std::optional<Error> hang;  // May be only the echo of another rank's silence, so it waits.
  while (std::ranges::any_of(members, &Member::owes_reply)) {
    throw_if_interrupted();
    poll(sockets.data(), sockets.size(), 50);
    for (std::size_t i = 0; i < members.size(); ++i) {
      while (const auto reply = members[i]->take()) {
        replies[i] = *reply;
        heard[i] = Clock::now();
        if (!reply->final) begin_step(step);
        if (reply->status == Status::ok) continue;
        if (reply->error == errors::nccl_setup)
          throw unavailable(errors::nccl_setup, reply->reason);
        const Error error =
            members[i]->failure(reply->error, "stopped: " + reply->reason, reply->status);
        if (reply->status != Status::timed_out) throw Error(error);
        if (!hang) hang = error;
      }
      if (!members[i]->owes_reply() || since(heard[i]) < patience) continue;
      throw members[i]->failure(
          errors::no_progress,
          fmt::format("made no progress for {:.0f} s {}", patience.count(), what),
          Status::timed_out);
    }
  }
  if (hang) throw Error(*hang);
  return replies;
}

}  // namespace nodegauge::measure::scaling
