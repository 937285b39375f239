#include "fleet/slurm.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include <nodegauge/error.hpp>

#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "results/left_out.hpp"
#include "schema/errors.hpp"

namespace nodegauge::fleet {
namespace {

constexpr Seconds longest_answer{90};

bool is_one_of(std::string_view word, std::string_view choices) {
  const auto all = words(choices);
  return std::ranges::find(all, word) != all.end();
}

/// Or on its way there. A job would have it booted, which on a cloud cluster costs money.
bool is_powered_down(std::string_view state) {
  return state.find_first_of("~%!") != std::string_view::npos ||
         (state.starts_with("power") && contains(state, "down"));
}

/// `state` is a word and then marks, of which "*" means that the node does not respond.
NodeState::Kind kind_of(std::string_view state) {
  const auto word = state.substr(0, state.find_first_of("*~#!%$@^-+"));
  if (state.find('*') != std::string_view::npos ||
      is_one_of(word, "down drain drained draining fail failing future inval unknown")) {
    return NodeState::Kind::unavailable;
  }
  return word == "idle" || word == "powered_down" ? NodeState::Kind::idle : NodeState::Kind::busy;
}

JobState state_of(std::string_view state, std::string_view reason) {
  if (is_one_of(state, "PENDING CONFIGURING REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD")) {
    return {Phase::pending, std::string(reason)};
  }
  const std::string ended = fmt::format("ended as {}", state);
  if (state == "COMPLETED") return {Phase::succeeded, ended};
  if (is_one_of(state, "CANCELLED DEADLINE REVOKED OUT_OF_MEMORY"))
    return {Phase::withdrawn, ended};
  if (state == "PREEMPTED") return {Phase::preempted, ended};
  // On a node that has died, a job can stay COMPLETING for hours.
  if (is_one_of(state, "COMPLETING NODE_FAIL BOOT_FAIL")) return {Phase::lost, ended};
  if (is_one_of(state, "FAILED TIMEOUT SPECIAL_EXIT")) return {Phase::failed, ended};
  return {Phase::running, std::string(state)};
}

}  // namespace

std::string ask_slurm(Command command) {
  const std::string program = command.arguments.at(0);
  // These are a user's filters and formats, and would hide nodes and jobs from us.
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = split(*entry, '=').front();
    if (program != "sbatch" &&
        is_one_of(split(name, '_').front(), "SINFO SQUEUE SCANCEL SCONTROL")) {
      command.environment[std::string(name)] = std::nullopt;
    }
  }
  command.own_group = true;  // Ctrl-C must not cut a submission or a cancellation in half.
  const Seconds after_a_signal =
      program == "scancel" ? longest_answer : Seconds(program == "sbatch" ? 5 : 1);
  const auto [exit, out, err] = capture(std::move(command), longest_answer, after_a_signal);
  if (!exit)
    throw Error(errors::slurm,
                fmt::format("{} gave no answer in {} s", program, longest_answer.count()));
  if (exit->ok()) return out;
  std::vector<std::string> complaint;
  for (const std::string_view line : split(trim(err), '\n')) complaint.emplace_back(trim(line));
  throw Error(errors::slurm,
              trim(err).empty() ? program + " " + exit->describe() : join(complaint, "; "));
}

std::string state_of_job(const std::string& job) {
  return std::string(
      trim(ask_slurm({{"squeue", "--noheader", "--states=all", "--format=%T", "--jobs=" + job}})));
}

Status status_of_refusal(std::string_view complaint) {
  // Every breach of a policy ends with the words "job submit limit". A line before it says which.
  if (contains_any(complaint, {"MaxSubmit", "GrpSubmit"}) ||
      (contains(complaint, "job submit limit") &&
       !contains_any(complaint, {"error: QOS", "error: Assoc"})))
    return Status::skipped;
  return contains_any(complaint, {"timed out", "gave no answer", "Unable to contact", "Zero Bytes",
                                  "Communication", "temporarily"})
             ? Status::timed_out
             : Status::failed;
}

bool is_a_limit(std::string_view reason) {
  return reason.starts_with("QOS") || reason.starts_with("Assoc") || reason.starts_with("Max");
}

std::optional<std::uint64_t> parse_job_id(std::string_view answer) {
  constexpr std::string_view in_words = "Submitted batch job ";
  for (std::string_view line : split(answer, '\n')) {
    if (line.starts_with(in_words)) line = split(line.substr(in_words.size()), ' ').front();
    if (const auto id = parse_number<std::uint64_t>(split(line, ';').front())) return id;
  }
  return std::nullopt;
}

std::map<std::string, int> parse_held_gpus(std::string_view details) {
  std::map<std::string, int> gpus;
  // "Nodes=n[1-2] CPU_IDs=0-63 Mem=0 GRES=gpu:a100:4(IDX:0-3)"
  for (const std::string_view line : split(details, '\n')) {
    const auto fields = words(line);
    if (fields.size() < 2 || !fields[0].starts_with("Nodes=") ||
        !fields.back().starts_with("GRES="))
      continue;
    const auto value = [](std::string_view field) { return field.substr(field.find('=') + 1); };
    for (const std::string& node : analysis::unfold_hosts(value(fields[0])))
      gpus[node] = count_gpus(value(fields.back()));
  }
  return gpus;
}

std::map<std::string, int> gpus_held_by(const std::string& job) {
  try {
    return parse_held_gpus(ask_slurm({{"scontrol", "--details", "show", "job", job}}));
  } catch (const Error&) {
    return {};  // Steps then get the job's own request, which is right for most.
  }
}

std::string shell_line(const std::vector<std::string>& arguments) {
  std::vector<std::string> quoted;
  for (const std::string& argument : arguments) {
    const bool plain = !argument.empty() && std::ranges::all_of(argument, [](const char& c) {
      return is_label({&c, 1}) || std::string_view("/=:,+%@").find(c) != std::string_view::npos;
    });
    std::string& text = quoted.emplace_back(plain ? "" : "'");
    for (const char c : argument) text += c == '\'' ? "'\\''" : std::string(1, c);
    if (!plain) text += '\'';
  }
  return join(quoted, " ");
}

std::optional<std::string> find_flag(const std::vector<std::string>& arguments,
                                     std::string_view flags) {
  for (const std::string& argument : arguments) {
    for (const std::string_view flag : words(flags)) {
      if (flag.size() == 2 ? argument.starts_with(flag) : split(argument, '=').front() == flag)
        return std::string(flag);
    }
  }
  return std::nullopt;
}

int count_gpus(std::string_view resources) {
  int count = 0;
  for (const std::string_view resource : split(resources, ',')) {
    const auto fields = split(resource.substr(0, resource.find('(')), ':');
    if (fields.front() == "gpu") count += parse_number<std::uint8_t>(fields.back()).value_or(1);
  }
  return count;
}

std::map<std::string, NodeState> parse_nodes(std::string_view listing, bool default_only,
                                             bool power_up) {
  std::map<std::string, NodeState> nodes;
  for (const std::string_view line : split(listing, '\n')) {
    const auto fields = split(trim(line), '|');
    if (fields.size() != 4 || !is_label(fields[0])) continue;
    const std::string name(fields[0]);
    const bool is_default = fields[1].ends_with('*');
    if (!is_default && (default_only || nodes.contains(name))) continue;
    std::string state(fields[2]);
    if (const auto mark = state.find('*'); mark != std::string::npos) {
      state = state.substr(0, mark) + " and not responding";
    }
    NodeState::Kind kind = kind_of(fields[2]);
    if (kind != NodeState::Kind::unavailable && is_powered_down(state) && !power_up) {
      kind = NodeState::Kind::unavailable;
      state = results::powered_down;
    }
    nodes[name] = {.kind = kind,
                   .words = state,
                   .partition = std::string(fields[1].substr(0, fields[1].size() - is_default)),
                   .gpus = count_gpus(fields[3])};
  }
  return nodes;
}

std::vector<QueuedJob> parse_jobs(std::string_view listing) {
  std::vector<QueuedJob> jobs;
  for (const std::string_view line : split(listing, '\n')) {
    const auto fields = split(trim(line), '|');
    const auto id = parse_number<std::uint64_t>(fields[0]);
    if (fields.size() < 4 || !id) continue;
    jobs.push_back({.id = *id,
                    .node = std::string(fields[1]),
                    .state = state_of(fields[2], fields[3]),
                    .clearing_up = fields[2] == "COMPLETING"});
  }
  return jobs;
}

}  // namespace nodegauge::fleet
