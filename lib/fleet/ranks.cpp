#include "fleet/ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "analysis/host_list.hpp"
#include "base/activity.hpp"
#include "base/text.hpp"
#include "schema/errors.hpp"

namespace nodegauge::fleet {

Ranks::Ranks(Command step, std::vector<std::string> nodes) : nodes_(std::move(nodes)) {
  step.descriptors = {{0, far_end_.get()}, {1, far_end_.get()}, {2, complaints_.get()}};
  srun_.emplace(step);
  far_end_ = {};
}

Ranks::~Ranks() {
  channel_.stop_sending();
  // Workers take a while to free their GPUs. On SIGINT srun lets them, and on SIGTERM it does not.
  if (srun_->wait_until(after(Seconds(lost_ || interruption() != 0 ? 0.5 : 15)))) return;
  for (const int signal : {SIGINT, SIGTERM}) {
    srun_->signal(signal);
    if (srun_->wait_until(after(Seconds(3)))) return;
  }
}

std::string Ranks::complaint() const {
  constexpr std::size_t longest = 200;
  const std::string text =
      read_file(fmt::format("/proc/self/fd/{}", complaints_.get())).value_or("");
  // srun also remarks on what is harmless.
  for (const std::string_view line : split(text, '\n')) {
    if (contains(line, "error") || contains(line, "nodegauge") || contains(line, "option"))
      return std::string(trim(line).substr(0, longest));
  }
  return {};
}

std::vector<RankReply> Ranks::ask(std::vector<RankCommand> commands, std::string_view what,
                                  Seconds patience) {
  const Instant end = after(patience);
  std::vector<RankReply> replies;
  std::map<std::string, std::size_t> awaited;
  ++asked_;
  for (RankCommand& command : commands) {
    command.number = asked_;
    for (const std::string& node : command.to.empty() ? nodes_ : std::vector{command.to})
      awaited.emplace(node, awaited.size());
    channel_.send(command, end);
  }
  replies.resize(awaited.size());
  while (!awaited.empty()) {
    throw_if_interrupted();
    const auto reply = channel_.receive(std::min(end, after(Seconds(0.2))));
    if (reply && reply->number == asked_ && awaited.contains(reply->node)) {
      if (reply->status != Status::ok)
        throw Error(reply->error, fmt::format("on {}, {}", reply->node, reply->reason),
                    reply->status);
      replies[awaited.extract(reply->node).mapped()] = *reply;
    } else if (!reply && (channel_.closed() || Clock::now() >= end)) {
      lost_ = true;
      std::vector<std::string> silent;
      silent.reserve(awaited.size());
      for (const auto& [node, place] : awaited) silent.push_back(node);
      const std::string said = complaint().empty() ? "" : "; " + complaint();
      if (channel_.closed())
        throw Error(errors::slurm, fmt::format("the job step ended while {}{}", what, said));
      throw Error(errors::no_progress,
                  fmt::format("{} did not answer in {:.0f} s while {}{}",
                              analysis::fold_hosts(silent), patience.count(), what, said),
                  Status::timed_out);
    }
  }
  return replies;
}

}  // namespace nodegauge::fleet
