#include "fleet/network_tests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "fleet/ranks.hpp"
#include "measure/attempt.hpp"
#include "measure/network/connection.hpp"
#include "measure/staging.hpp"

namespace nodegauge::fleet {
namespace {

using Order = RankCommand::Kind;

/// It reaches the ranks as a double.
std::uint64_t pattern_seed() { return random_seed() >> 12U; }

Measurement figure_in(const RankReply& reply) {
  return {.unit = Unit::bytes,
          .work = reply.work,
          .seconds = reply.seconds,
          .params = reply.params,
          .evidence = reply.evidence};
}

/// Runs a test, and makes what it throws its result.
template <class Test>
Measurement outcome_of(const Test& test) {
  Measurement result;
  measure::survives(result, [&] { result = test(); });
  throw_if_interrupted();
  return result;
}

void start_ranks(Ranks& ranks, const NetworkOptions& options) {
  ranks.ask({{.kind = Order::start, .force = options.force, .gpus = options.gpus}}, "starting",
            3 * options.patience);
}

/// A node that comes late to a sum makes the others wait, so the quickest shows its true time.
double time_sums(Ranks& ranks, int steps, const NetworkOptions& options) {
  double quickest = INFINITY;
  for (const RankReply& reply : ranks.ask({{.kind = Order::sum, .steps = steps}}, "summing",
                                          options.patience + options.duration))
    quickest = std::min(quickest, reply.seconds.at(0));
  return quickest;
}

/// `id` gets its keys as soon as they are known.
Measurement all_reduce(Ranks& ranks, bool rdma, const NetworkOptions& options, CaseId& id) {
  const Seconds slow = 3 * options.patience + Seconds(ranks.nodes().size());
  const auto found = ranks.ask({{.kind = Order::count_gpus}}, "starting the driver", slow);
  const int each = std::ranges::min(found, {}, &RankReply::gpus).gpus;
  // Enough to fill eight adapters, and over sockets little enough to end on a slow link.
  const std::uint64_t bytes = measure::shrink_to_fit(
      (rdma ? 512 : 32) * mib, std::ranges::min(found, {}, &RankReply::room).room);
  const double gpus = each * static_cast<double>(found.size());
  id = CaseId(family::nodes_all_reduce, {static_cast<int>(gpus), bytes});

  ranks.ask({{.kind = Order::open_gpus, .gpus_each = each}}, "making contexts", slow);
  const gpu::GroupId group =
      ranks.ask({{.kind = Order::name_group, .to = ranks.nodes().front()}}, "starting NCCL", slow)
          .front()
          .group;
  ranks.ask({{.kind = Order::join,
              .seed = pattern_seed(),
              .group = group,
              .nodes = ranks.nodes(),
              .bytes = bytes}},
            "joining the NCCL group", 2 * slow);
  const Seconds sample = options.duration / measure::network::network_samples;
  const auto steps =
      static_cast<int>(std::clamp(sample.count() / time_sums(ranks, 1, options), 2.0, 200.0));
  // Bus bandwidth, as nccl-tests has it.
  Measurement result{.unit = Unit::bytes,
                     .work = static_cast<double>(bytes) * 2 * (gpus - 1) / gpus,
                     .params = {param::bytes(bytes)}};
  while (std::ssize(result.seconds) < measure::network::network_samples)
    result.seconds.push_back(time_sums(ranks, steps, options));
  for (const RankReply& reply :
       ranks.ask({{.kind = Order::verify}}, "checking the sum", options.patience)) {
    if (evidence::nccl_transport.in(result.evidence) != word::sockets)
      result.evidence = reply.evidence;
  }
  if (evidence::nccl_transport.in(result.evidence) == word::nvlink_domain)
    param::over_nvlink.set(result.params, true);
  evidence::rdma_works.set(result.evidence, rdma);
  return result;
}

class PairTester {
 public:
  PairTester(Command step, const std::string& first, const std::string& second,
             const NetworkOptions& options)
      : step_(std::move(step)), nodes_{first, second}, options_(options) {}

  std::vector<NodeCase> run() && {
    const Measurement met = outcome_of([&] {
      start_ranks(ranks_.emplace(step_, nodes_), options_);
      for (const std::string& node : nodes_)
        offers_.push_back(ask({.kind = Order::describe, .to = node}, "listing its ports"));
      return Measurement{};
    });
    if (!met.ok()) return {{nodes_[0], CaseId(family::meeting, {nodes_[1]}), met}};
    for (const auto ports : {&RankReply::infiniband, &RankReply::roce}) {
      for (const auto& [ours, theirs] : matched_ports(offers_[0].*ports, offers_[1].*ports))
        test_port({ours, theirs});
    }
    const bool rdma = std::ranges::any_of(cases_, [](const NodeCase& c) { return c.result.ok(); });
    for (int from = 0; from < 2 && !rdma && !ranks_->lost(); ++from) {
      if (!add(from, CaseId(family::pair_tcp, {nodes_[1 - from]}), [&] { return tcp(from); }))
        break;
    }
    if (ranks_->lost()) return std::move(cases_);
    CaseId id(family::nodes_all_reduce, {});
    Measurement sums = outcome_of([&] { return all_reduce(*ranks_, rdma, options_, id); });
    cases_.push_back({nodes_[0], id.add(id_key::peer, nodes_[1]), std::move(sums)});
    return std::move(cases_);
  }

 private:
  RankReply ask(const RankCommand& command, std::string_view what) {
    return ranks_->ask({command}, what, options_.patience + command.duration).front();
  }

  /// Returns whether it gave a figure.
  template <class Test>
  bool add(int node, const CaseId& id, const Test& test) {
    return cases_.emplace_back(NodeCase{nodes_[node], id, outcome_of(test)}).result.ok();
  }

  /// Returns what the slower end allows.
  std::optional<double> connect(const std::array<std::string, 2>& ports) {
    const auto ends = ranks_->ask({{.kind = Order::open_port, .to = nodes_[0], .port = ports[0]},
                                   {.kind = Order::open_port, .to = nodes_[1], .port = ports[1]}},
                                  "opening " + ports[0], options_.patience);
    ranks_->ask({{.kind = Order::connect, .to = nodes_[0], .contact = ends[1].contact},
                 {.kind = Order::connect, .to = nodes_[1], .contact = ends[0].contact}},
                "connecting " + ports[0], options_.patience);
    return std::min(evidence::line_rate.in(ends[0].evidence),
                    evidence::line_rate.in(ends[1].evidence));
  }

  /// A write that fails ends the connection, so the other way is then not tried.
  void test_port(const std::array<std::string, 2>& ports) {
    std::optional<double> line_rate;
    for (int from = 0; from < 2 && !ranks_->lost(); ++from) {
      const int to = 1 - from;
      const bool worked =
          add(from, CaseId(family::pair_write, {ports[from], usual_write_bytes, nodes_[to]}), [&] {
            if (from == 0) line_rate = connect(ports);
            const std::uint64_t seed = pattern_seed();
            const RankReply written = ask({.kind = Order::write,
                                           .to = nodes_[from],
                                           .seed = seed,
                                           .duration = options_.duration},
                                          "writing through " + ports[from]);
            ask({.kind = Order::check, .to = nodes_[to], .seed = seed}, "checking what arrived");
            return figure_in(written);
          });
      evidence::peer_port.set(cases_.back().result.evidence, ports[to]);
      if (!worked) return;
      evidence::line_rate.set(cases_.back().result.evidence, line_rate);
    }
  }

  Measurement tcp(int from) {
    const int to = 1 - from;
    const auto ends =
        matched_addresses(offers_[0].addresses, offers_[1].addresses, options_.interface);
    const node::IpAddress& source = from == 0 ? ends.first : ends.second;
    const std::string& target = (from == 0 ? ends.second : ends.first).address;
    const int port =
        ask({.kind = Order::listen, .to = nodes_[to], .address = target}, "listening").tcp_port;
    RankCommand receive{.kind = Order::receive,
                        .to = nodes_[to],
                        .address = target,
                        .tcp_port = port,
                        .token = options_.token,
                        .seed = pattern_seed(),
                        .duration = 2 * options_.duration};
    RankCommand send = receive;
    send.kind = Order::send;
    send.to = nodes_[from];
    Measurement result = figure_in(
        ranks_->ask({receive, send}, "sending over TCP", options_.patience + 2 * receive.duration)
            .front());
    evidence::interface.set(result.evidence, source.interface);
    return result;
  }

  Command step_;
  std::vector<std::string> nodes_;
  const NetworkOptions& options_;
  std::optional<Ranks> ranks_;
  std::vector<RankReply> offers_;
  std::vector<NodeCase> cases_;
};

}  // namespace

std::vector<NodeCase> test_pair(Command step, const std::string& first, const std::string& second,
                                const NetworkOptions& options) {
  return PairTester(std::move(step), first, second, options).run();
}

NodeCase test_together(Command step, const std::vector<std::string>& nodes, bool rdma,
                       const NetworkOptions& options) {
  CaseId id(family::nodes_all_reduce, {});
  Measurement sums = outcome_of([&] {
    Ranks ranks(std::move(step), nodes);
    start_ranks(ranks, options);
    return all_reduce(ranks, rdma, options, id);
  });
  return {nodes.front(), id.add(id_key::nodes, nodes.size()), std::move(sums)};
}

std::vector<std::pair<std::string, std::string>> matched_ports(
    const std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  std::vector<std::pair<std::string, std::string>> matched;
  for (const std::string& port : ours) {
    if (std::ranges::count(theirs, port) > 0) matched.emplace_back(port, port);
  }
  if (!matched.empty()) return matched;
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i)
    matched.emplace_back(ours[i], theirs[i]);
  return matched;
}

std::pair<node::IpAddress, node::IpAddress> matched_addresses(std::vector<node::IpAddress> ours,
                                                              std::vector<node::IpAddress> theirs,
                                                              const std::string& interface) {
  using node::IpAddress;
  std::multiset<std::string> seen;
  for (const auto* list : {&ours, &theirs}) {
    for (const IpAddress& each : *list) seen.insert(each.address);
  }
  const auto is_of_no_use = [&](const IpAddress& each) {
    return seen.count(each.address) > 1 || (!interface.empty() && each.interface != interface);
  };
  std::erase_if(ours, is_of_no_use);
  std::erase_if(theirs, is_of_no_use);
  if (ours.empty() != theirs.empty()) {
    throw Error(errors::tcp, fmt::format("one of the two has no IP address{} that is up",
                                         interface.empty() ? "" : " on " + interface));
  }
  for (const IpAddress& own : ours) {
    const auto other = std::ranges::find(theirs, own.subnet, &IpAddress::subnet);
    if (other != theirs.end()) return {own, *other};
  }
  for (const IpAddress& own : ours) {
    for (const IpAddress& other : theirs) {
      if (contains(own.address, ":") == contains(other.address, ":")) return {own, other};
    }
  }
  throw unavailable(errors::unsupported,
                    fmt::format("neither of two nodes has an IP address of its own{}",
                                interface.empty() ? "" : " on " + interface));
}

}  // namespace nodegauge::fleet
