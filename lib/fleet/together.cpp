#include "fleet/together.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "fleet/survey.hpp"
#include "results/json.hpp"

// A reader prints a line of JSON when it is reading, one with its count after the second mark, and
// one when it has ended. It stops when its input is closed.

namespace nodegauge::fleet {
namespace {

constexpr Seconds time_to_start{300};  ///< Every node first writes its scratch files.
constexpr Seconds time_to_answer{30};
constexpr Seconds settling{0.5};
/// How far a node's own time between the marks may be from ours.
constexpr double skew_allowed = 0.1;

bool readable(int descriptor, int milliseconds) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return poll(&wanted, 1, milliseconds) == 1;
}

/// All that the readers have said.
class Readers {
 public:
  Readers(Command step, const Names& nodes) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw system_failure("cannot start srun");
    }
    socket_ = FileDescriptor(ends[0]);
    const FileDescriptor theirs(ends[1]);
    step.descriptors = {{0, theirs.get()}, {1, theirs.get()}, {2, complaints_.get()}};
    srun_.emplace(step);
    for (const std::string& node : nodes) said_[node] = {};
  }

  const std::map<std::string, Facts>& said() const { return said_; }
  void mark() { send(socket_.get(), "\n", 1, MSG_NOSIGNAL); }

  /// Listens until each of `nodes` has said `key` or has ended.
  void await(const Names& nodes, std::string_view key, Seconds patience) {
    const auto done = [&](const std::string& node) {
      return said_[node][key].known() || said_[node]["ended"].known();
    };
    for (const Instant end = after(patience);
         Clock::now() < end && !std::ranges::all_of(nodes, done) && listen();) {
      throw_if_interrupted();
    }
  }

  /// Returns what srun complained of.
  std::string stop() {
    shutdown(socket_.get(), SHUT_WR);
    const Instant end = after(time_to_answer);
    for (bool open = true; open && Clock::now() < end;) open = listen();
    const auto exit = srun_->wait_until(end);
    if (exit && exit->ok()) return {};
    srun_->signal(SIGTERM);
    srun_->wait_until(after(Seconds(5)));
    lseek(complaints_.get(), 0, SEEK_SET);
    return std::string(split(read_all(complaints_.get()).value_or(""), '\n').front());
  }

 private:
  /// False at the end of the output.
  bool listen() {
    if (!readable(socket_.get(), 100)) return true;
    std::array<char, 4096> block{};
    const ssize_t count = read(socket_.get(), block.data(), block.size());
    if (count <= 0) return false;
    partial_.append(block.data(), count);
    auto lines = split(partial_, '\n');
    const std::string rest(lines.back());
    lines.pop_back();
    for (const std::string_view line : lines) {
      try {
        const Value message = results::parse_json(line);
        const auto node = said_.find(message["node"].text().value_or(""));
        if (node != said_.end()) node->second.merge(message.facts());
      } catch (const UsageError&) {
        continue;  // A site's task prolog may print too.
      }
    }
    partial_ = rest;
    return true;
  }

  FileDescriptor socket_;
  FileDescriptor complaints_ = memory_file();
  std::optional<Process> srun_;
  std::string partial_;
  std::map<std::string, Facts> said_;
};

NodeRead read_from(const Facts& said, bool on_time, double window) {
  NodeRead read{.cache = said["cache"].text().value_or("unknown")};
  if (const auto error = said["error"].text()) {
    read.trouble = *error;
  } else if (!on_time) {
    read.trouble = "it did not start reading";
  } else if (!said["bytes"].known()) {
    read.trouble = "it stopped answering";
  } else if (std::abs(said["seconds"].number().value_or(0) - window) > skew_allowed * window) {
    read.trouble = "it did not keep to the common window";
  } else {
    read.bytes = said["bytes"].number().value_or(0);
  }
  return read;
}

}  // namespace

std::optional<double> JointRead::total() const {
  std::optional<double> rate;
  for (const auto& [name, node] : nodes) {
    if (node.trouble.empty()) rate = rate.value_or(0) + node.bytes / seconds;
  }
  return rate;
}

JointRead read_together(Command step, const Names& nodes, Seconds window) {
  Readers readers(std::move(step), nodes);
  JointRead read;
  Names reading;
  try {
    readers.await(nodes, "reading", time_to_start);
    for (const auto& [node, said] : readers.said()) {
      if (said["reading"].known()) reading.insert(node);
    }
    if (!reading.empty()) {
      sleep_until(after(settling));
      readers.mark();
      read.seconds = timed([&] { sleep_until(after(window)); }).count();
      readers.mark();
      readers.await(reading, "bytes", time_to_answer);
    }
  } catch (const Error&) {
    readers.stop();
    throw;
  }
  read.complaint = readers.stop();
  for (const auto& [node, said] : readers.said()) {
    read.nodes[node] = read_from(said, reading.contains(node), read.seconds);
  }
  return read;
}

void serve_reader(const std::string& node,
                  const std::function<Measurement(const ReadProgress&)>& read) {
  const auto tell = [&](Facts message) {
    message.set("node", node);
    write_all(STDOUT_FILENO, results::to_json(message, results::Layout::one_line));
  };
  bool announced = false;
  std::optional<std::pair<Instant, std::uint64_t>> first_mark;
  const ReadProgress progress = [&](std::uint64_t bytes) {
    if (!std::exchange(announced, true)) tell({{"reading", true}});
    if (!readable(STDIN_FILENO, 0)) return true;
    if (char mark = 0; ::read(STDIN_FILENO, &mark, 1) != 1) return false;
    if (first_mark) {
      tell({{"bytes", bytes - first_mark->second}, {"seconds", since(first_mark->first).count()}});
    }
    first_mark = {Clock::now(), bytes};
    return true;
  };
  Facts last{{"ended", true}};
  try {
    const Measurement result = read(progress);
    last.set("cache", result.evidence["cache"]);
    if (!result.ok()) last.set("error", result.reason);
  } catch (const Error& error) {
    last.set("error", error.what());
  }
  tell(last);
}

std::string joint_text(const std::string& path, const JointRead& read) {
  std::multimap<double, std::string> by_rate;
  std::map<std::string, Names> remarks;
  for (const auto& [name, node] : read.nodes) {
    if (!node.trouble.empty()) {
      remarks["left out, as " + node.trouble].insert(name);
      continue;
    }
    by_rate.emplace(node.bytes / read.seconds, name);
    if (node.cache == "warm") remarks["read from memory and not from storage"].insert(name);
    if (node.cache == "unknown") remarks["could not prove its reads cold"].insert(name);
  }
  std::string text = printable(path) + " from all nodes at once: ";
  if (by_rate.empty()) {
    text += "no figure\n";
  } else {
    const auto one = [](const auto& entry) {
      return fmt::format("{} ({})", format_si(entry.first, "B/s"), entry.second);
    };
    text +=
        fmt::format("{} in total on {} of {} nodes over {}\n  each node: from {} to {}\n",
                    format_si(*read.total(), "B/s"), by_rate.size(), read.nodes.size(),
                    format_seconds(read.seconds), one(*by_rate.begin()), one(*by_rate.rbegin()));
  }
  for (const auto& [remark, nodes] : remarks) {
    text += fmt::format("  {}: {}\n", fold(nodes), printable(remark));
  }
  if (!read.complaint.empty()) text += fmt::format("  {}\n", printable(read.complaint));
  return text;
}

Facts joint_facts(const std::string& path, const JointRead& read) {
  std::vector<Facts::Entry> nodes;
  nodes.reserve(read.nodes.size());
  for (const auto& [name, node] : read.nodes) {
    nodes.emplace_back(name, node.trouble.empty()
                                 ? Facts{{"bytes", node.bytes}, {"cache", node.cache}}
                                 : Facts{{"reason", node.trouble}});
  }
  Facts facts{{"path", path}, {"seconds", read.seconds}};
  facts.set("bytes_per_second", read.total());
  facts.set("nodes", Facts(std::move(nodes)));
  return facts;
}

}  // namespace nodegauge::fleet
