// One node's side of the tests between nodes.

#include <algorithm>
#include <csignal>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/network/connection.hpp"
#include "measure/network/nccl_log.hpp"
#include "measure/network/protocol.hpp"
#include "measure/network/tcp.hpp"
#include "measure/scaling/rank_pool.hpp"
#include "node/binding.hpp"
#include "node/locality.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::network {
namespace {

using scaling::WorkerCommand;

/// This node's GPUs in an all-reduce, with a worker on each.
class GpuTeam {
 public:
  GpuTeam(SessionState& state, const std::vector<GpuIndex>& gpus) {
    pool_.assemble(state, {.gpus = gpus});
  }

  gpu::GroupId name_group() { return pool_.name_group(); }

  void join(const RankCommand& command, const std::string& node) {
    const auto each = static_cast<int>(pool_.size());
    first_rank_ =
        each * static_cast<int>(std::ranges::find(command.nodes, node) - command.nodes.begin());
    ranks_ = each * static_cast<int>(command.nodes.size());
    version_ = pool_.join(command.group, first_rank_, ranks_);
    // NCCL connects its ranks only in the first all-reduce, whose result must not pass for the
    // last.
    prepare(command.bytes, command.seed + 1);
    pool_.run_steps(1, true);
    prepare(command.bytes, command.seed);
  }

  double sum(int steps) { return std::ranges::max(pool_.run_steps(steps).times); }

  Facts verify() {
    pool_.ask([](int) { return WorkerCommand{.kind = WorkerCommand::Kind::verify}; },
              "checking its result");
    Facts facts = log_.transport();
    evidence::nccl_version.set(facts, version_);
    return facts;
  }

 private:
  void prepare(std::uint64_t bytes, std::uint64_t seed) {
    const auto order = [&](int place) {
      return WorkerCommand{
          .kind = WorkerCommand::Kind::prepare,
          .rank = first_rank_ + place,
          .ranks = ranks_,
          .workload = {.stage = Stage::all_reduce, .all_reduce = true, .bytes = bytes},
          .seed = seed};
    };
    pool_.ask(order, "preparing its buffers");
  }

  NcclLog log_;
  scaling::RankPool pool_;
  int first_rank_ = 0;
  int ranks_ = 0;
  int version_ = 0;
};

class Rank {
 public:
  explicit Rank(std::string node) : node_(std::move(node)) {}

  void follow(const RankCommand& command, RankReply& reply) {
    using enum RankCommand::Kind;
    // It listens from one command to the next, and no longer.
    std::optional<TcpListener> listener = std::exchange(listener_, std::nullopt);
    switch (command.kind) {
      case start:
        session_.emplace(SessionOptions{.force = command.force});
        chosen_gpus_ = command.gpus;
        return;
      case describe:
        return describe_node(reply);
      case open_port:
        connection_.emplace(state(), usable_port(state(), command.port), usual_write_bytes);
        reply.contact = connection_->endpoint().contact();
        reply.evidence = connection_->evidence();
        return;
      case connect:
        return connection_.value().connect(command.contact);
      case write:
        return time_writes(command, reply);
      case check:
        return connection_.value().check(command.seed);
      case listen:
        reply.tcp_port = listener_.emplace(command.address).port();
        return;
      case receive:
        return answer(
            std::move(listener.value()).receive(command.token, command.seed, command.duration),
            reply);
      case send:
        return send_over_tcp(command.address, command.tcp_port, command.token, command.seed);
      case count_gpus:
        return find_gpus(reply);
      case open_gpus:
        connection_.reset();
        gpus_.resize(command.gpus_each);
        team_.emplace(state(), gpus_);
        return;
      case name_group:
        reply.group = team_.value().name_group();
        return;
      case join:
        return team_.value().join(command, node_);
      case sum:
        reply.seconds = {team_.value().sum(command.steps)};
        return;
      case verify:
        reply.evidence = team_.value().verify();
        return;
    }
  }

 private:
  SessionState& state() { return session_.value().state(); }

  static void answer(const Measurement& result, RankReply& reply) {
    reply.work = result.work;
    reply.seconds = result.seconds;
    reply.params = result.params;
    reply.evidence = result.evidence;
  }

  void describe_node(RankReply& reply) {
    for (const Port& port : state().host().ports) {
      if (!port.active()) continue;
      if (port.link_layer == word::infiniband) reply.infiniband.push_back(port.name);
      if (port.link_layer == word::ethernet) reply.roce.push_back(port.name);
    }
    reply.addresses = node::ip_addresses();
  }

  void time_writes(const RankCommand& command, RankReply& reply) {
    Connection& connection = connection_.value();
    const node::ThreadScope near(state().topology(),
                                 node::job_cpus_near(state().host(), connection.port().numa));
    Measurement result{.work = usual_write_bytes, .params = {param::bytes(usual_write_bytes)}};
    WriteStream stream(connection);
    for (int sample = 0; sample <= network_samples; ++sample) {
      // The first is a warm-up, and only what the last wrote may pass the check.
      connection.fill(command.seed + network_samples - sample);
      stream.begin(command.duration / network_samples);
      while (stream.advance()) continue;
      if (sample > 0) result.seconds.push_back(stream.seconds_per_write());
    }
    result.evidence = connection.evidence();
    answer(result, reply);
  }

  void find_gpus(RankReply& reply) {
    const Node& node = state().node();
    if (node.gpus.empty()) throw Error(node.no_gpus.error, node.no_gpus.reason, Status::skipped);
    reply.room = 1024 * gib;
    for (const Gpu& gpu : node.gpus) {
      if (!chosen_gpus_.empty() && std::ranges::count(chosen_gpus_, gpu.index.value) == 0) continue;
      if (gpu.mig == true)
        throw unavailable(errors::unsupported, "NCCL does not join MIG instances");
      state().require_idle(gpu.index);
      gpus_.push_back(gpu.index);
      reply.room = std::min(reply.room, state().identity(gpu.index).memory_bytes / 4);
    }
    if (gpus_.empty()) throw unavailable(errors::not_in_job, "the job has none of --gpus");
    reply.gpus = static_cast<int>(gpus_.size());
  }

  std::string node_;
  std::optional<Session> session_;
  std::vector<int> chosen_gpus_;
  std::vector<GpuIndex> gpus_;
  std::optional<Connection> connection_;
  std::optional<TcpListener> listener_;
  std::optional<GpuTeam> team_;
};

}  // namespace

int serve_rank() {
  constexpr std::size_t longest_reason = 600;
  std::signal(SIGPIPE, SIG_IGN);
  catch_interruptions(true);
  const std::string node = environment("SLURMD_NODENAME").value_or("");
  Channel<RankReply, RankCommand> parent(Frames::on_standard_streams());
  Rank rank(node);
  while (!parent.closed() && interruption() == 0) {
    const auto command = parent.receive(after(Seconds(0.2)));
    if (!command || (!command->to.empty() && command->to != node)) continue;
    RankReply reply{node, command->number};
    Measurement outcome;
    survives(outcome, [&] { rank.follow(*command, reply); });
    reply.status = outcome.status;
    reply.error = outcome.error;
    reply.reason = outcome.reason.substr(0, longest_reason);
    if (!parent.send(reply)) break;
  }
  return 0;
}

}  // namespace nodegauge::measure::network
