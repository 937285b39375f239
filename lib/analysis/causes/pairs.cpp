// From the tests of pairs to a node, a port, or only a path.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/causes/table.hpp"
#include "analysis/common_ends.hpp"
#include "analysis/fleet_context.hpp"
#include "analysis/gaps.hpp"
#include "analysis/host_list.hpp"

namespace nodegauge::analysis {
namespace {

using Tests = std::vector<PairTest*>;
/// A node and one of its ports, or none for the whole of it.
using End = std::pair<std::string_view, std::string_view>;

bool touches(const PairTest& test, const End& end) {
  const auto& [node, port] = end;
  return (test.node == node && (port.empty() || test.info->port == port)) ||
         (test.peer() == node && (port.empty() || test.peer_port() == port));
}

/// Closes some tests, and returns those that were bad. The one that shows most comes first.
template <class Which>
Tests take_tests(FleetContext& context, const Which& which) {
  Tests bad;
  for (PairTest& test : context.pairs) {
    if (test.explained || !which(test)) continue;
    test.explained = true;
    if (test.bad()) bad.push_back(&test);
  }
  std::ranges::stable_sort(bad, [](const auto* a, const auto* b) { return shows_more(*a, *b); });
  return bad;
}

/// A fault that makes a port's tests bad also spoils what runs over all of the node's ports.
Tests take_tests_of(FleetContext& context, const End& end) {
  return take_tests(context, [&](const PairTest& test) {
    return touches(test, end) ||
           (test.info->port.empty() && test.bad() && touches(test, {end.first, ""}));
  });
}

void list_under(const Tests& tests, Finding& finding) {
  for (PairTest* test : tests) {
    if (test->reading) test->reading->shown = finding.severity;
    if (finding.peer.empty()) test->blamed = finding.node == test->node ? test->node : test->peer();
    const std::string& id = test->info->id.text();
    if (std::ranges::count(finding.cases, id) == 0) finding.cases.push_back(id);
  }
}

/// Adds a finding, which `tests` complete. Failed pairs keep the causes of failed cases.
void report_pairs(FleetContext& context, Finding finding, const Cause& cause, const Tests& tests) {
  const PairTest& lead = *tests.front();
  const bool by_outcome = &cause == &cause::network_slow || &cause == &cause::path_slow;
  finding.cause = !by_outcome || lead.outcome == PairOutcome::slow ? cause.id
                  : lead.outcome == PairOutcome::wrong_data        ? cause::data_mismatch.id
                                                                   : cause::unfinished.id;
  finding.action = cause.remedy;
  if (lead.reading && lead.reading->loss) {
    finding.ratio = std::round(lead.reading->ratio * 1e4) / 1e4;
    finding.reference = lead.reading->basis->source;
  }
  list_under(tests, finding);
  context.findings.push_back(std::move(finding));
}

/// The finding is kept with the first of the two that has a run of its own.
Finding about_path(const FleetContext& context, const PairTest& test) {
  auto [node, peer] = test.ends();
  if (context.fleet.find_node(node) == nullptr) std::swap(node, peer);
  return {.node = std::string(node),
          .component = Component(id_key::peer, peer).text(),
          .severity = Severity::warn,
          .peer = std::string(peer)};
}

/// Whether no one node has a part in all of some tests.
bool are_widespread(const Tests& tests) {
  const auto is_in_all = [&](std::string_view node) {
    return std::ranges::all_of(tests, [&](const PairTest* t) { return touches(*t, {node, ""}); });
  };
  return !is_in_all(tests.front()->node) && !is_in_all(tests.front()->peer());
}

/// A test that works for no pair says nothing of any node. Where other ports work, this one is on
/// no common fabric, as one that is cabled to a storage server is not.
void find_network_unusable(FleetContext& context) {
  std::map<std::pair<std::string_view, std::string_view>, Tests> by_kind;
  std::set<std::string_view> working;
  for (PairTest& test : context.pairs) {
    if (!test.figure.run().between_nodes()) continue;
    by_kind[{test.info->id.family_name(), test.info->port}].push_back(&test);
    if (test.reading) working.insert({test.info->id.family_name(), family::meeting.name});
  }
  const auto ran = [](const PairTest* test) {
    return test->reading || test->outcome == PairOutcome::wrong_data;
  };
  for (const auto& [kind, tests] : by_kind) {
    const auto& [family, port] = kind;
    if (std::ranges::any_of(tests, ran) || !are_widespread(tests) ||
        (port.empty() && working.contains(family)))
      continue;
    std::set<std::string, decltype(&host_before)> nodes(host_before);
    for (PairTest* test : tests) {
      nodes.insert({std::string(test->node), test->info->peer});
      test->explained = true;
      if (working.contains(family)) test->outcome = PairOutcome::good;
    }
    const PairTest& first = *tests.front();
    if (working.contains(family)) {
      context.unchecked.push_back({fmt::format("port:{} between nodes", port),
                                   "no pair could use it: " + why(first.figure),
                                   {nodes.begin(), nodes.end()}});
    } else if (std::ranges::none_of(context.findings, [&](const Finding& found) {
                 return found.cause == cause::network_unusable.id &&
                        CaseId(found.cases.front()).family_name() == first.info->id.family_name();
               })) {
      Finding finding = about_path(context, first);
      finding.evidence =
          fmt::format("it worked for no pair of {} nodes; {}.", nodes.size(), first.describe());
      report_pairs(context, std::move(finding), cause::network_unusable, tests);
    }
  }
}

void find_nccl_on_sockets(FleetContext& context) {
  const auto fell_back = [](const PairTest& test) {
    return test.reading && test.figure.text(evidence::nccl_transport) == word::sockets;
  };
  std::map<std::string_view, Tests> by_node;
  std::set<std::string_view> with_rdma;
  for (PairTest& test : context.pairs) {
    if (!test.reading || !test.info->is(family::nodes_all_reduce)) continue;
    for (const std::string_view end : {test.node, test.peer()}) {
      by_node[end].push_back(&test);
      if (test.figure.flag(evidence::rdma_works) == true) with_rdma.insert(end);
    }
  }
  for (const auto& [node, tests] : by_node) {
    if (!with_rdma.contains(node) ||
        !std::ranges::all_of(tests, [&](const PairTest* test) { return fell_back(*test); }))
      continue;
    report_pairs(
        context,
        {.node = std::string(node),
         .component = Component().text(),
         .severity = Severity::warn,
         .evidence = fmt::format("NCCL used TCP sockets with every partner, though RDMA works; {}.",
                                 tests.front()->describe())},
        cause::nccl_on_sockets, tests);
    for (PairTest* test : tests) test->explained = true;
  }
}

/// One fault gives one finding, so what a node's own run has found accounts for its pairs.
void leave_to_node_rules(FleetContext& context) {
  std::set<std::string_view> in_bad_pairs;
  for (const PairTest& test : context.pairs) {
    if (test.open()) in_bad_pairs.insert({test.node, test.peer()});
  }
  for (Finding& finding : context.findings) {
    const Cause* cause = find_cause(finding.cause);
    const Component part = Component::parse(finding.component).value_or(Component());
    if (finding.severity != Severity::fail || !in_bad_pairs.contains(finding.node)) continue;
    if (part.is(id_key::port)) {
      const std::string port = part.text().substr(part.text().find(':') + 1);
      list_under(take_tests_of(context, {finding.node, port}), finding);
    } else if (part.is(id_key::gpu) || cause->area == area::gpu || cause->area == area::links) {
      const auto uses_its_gpus = [&](const PairTest& test) {
        return touches(test, {finding.node, ""}) &&
               (test.info->kind == Kind::collective || test.info->is(family::nodes_all_reduce));
      };
      list_under(take_tests(context, uses_its_gpus), finding);
    }
  }
}

/// The ports, or else the nodes, that the open tests have in common.
std::vector<std::pair<End, CommonEnd>> common_in(const FleetContext& context, bool of_ports) {
  std::map<End, std::size_t> places;
  std::vector<End> ends;
  const auto place_of = [&](std::string_view node, std::string_view port) {
    const auto [place, added] = places.try_emplace({node, of_ports ? port : ""}, ends.size());
    if (added) ends.push_back(place->first);
    return place->second;
  };
  std::map<std::pair<std::size_t, std::size_t>, bool> bad;
  for (const PairTest& test : context.pairs) {
    if (test.explained || (of_ports && test.info->port.empty())) continue;
    const std::size_t own = place_of(test.node, test.info->port);
    const std::size_t other = place_of(test.peer(), test.peer_port());
    if (own != other) bad[std::minmax(own, other)] |= test.bad();
  }
  std::vector<Edge> edges;
  edges.reserve(bad.size());
  for (const auto& [pair, is_bad] : bad) edges.push_back({pair.first, pair.second, is_bad});
  std::vector<std::pair<End, CommonEnd>> found;
  for (const CommonEnd& common : common_ends(ends.size(), std::move(edges)))
    found.emplace_back(ends[common.end], common);
  return found;
}

void blame(FleetContext& context, const Component& part, const std::string& what,
           std::string_view node, const CommonEnd& common, Tests tests) {
  if (tests.empty()) return;
  // Most of its pairs say what is wrong with it, unless one gave wrong data.
  const auto count = [&](const auto& test) { return 2 * std::ranges::count_if(tests, test); };
  const auto is_slow = [](const PairTest* test) { return test->outcome == PairOutcome::slow; };
  if (tests.front()->outcome != PairOutcome::wrong_data && count(is_slow) > std::ssize(tests))
    std::ranges::stable_partition(tests, is_slow);
  const PairTest& lead = *tests.front();
  const bool grave = !lead.reading || lead.reading->loss == Severity::fail;
  report_pairs(
      context,
      {.node = std::string(node),
       .component = part.text(),
       .severity = grave ? Severity::fail : Severity::warn,
       .evidence = fmt::format("{} with {} of {} partners, which are well with others; {}.",
                               what + (is_slow(&lead) ? " slow" : " broken"), common.bad,
                               common.partners, lead.describe())},
      cause::network_slow, tests);
}

void find_network_slow(FleetContext& context) {
  if (std::ranges::none_of(context.pairs, &PairTest::open)) return;
  leave_to_node_rules(context);
  std::map<std::string_view, std::set<std::string_view>> tested;
  for (const PairTest& test : context.pairs) {
    if (test.explained || test.info->port.empty()) continue;
    tested[test.node].insert(test.info->port);
    tested[test.peer()].insert(test.peer_port());
  }
  std::map<std::string_view, std::vector<std::pair<End, CommonEnd>>> by_node;
  for (const auto& port : common_in(context, true)) by_node[port.first.first].push_back(port);
  for (const auto& [node, ports] : by_node) {
    if (ports.size() > 1 && ports.size() == tested[node].size()) {
      blame(context, {}, fmt::format("all {} of its ports are", ports.size()), node,
            ports.front().second, take_tests_of(context, {node, ""}));
      continue;
    }
    for (const auto& [end, common] : ports) {
      blame(context, {id_key::port, end.second}, "the port is", node, common,
            take_tests_of(context, end));
    }
  }
  for (const auto& [end, common] : common_in(context, false))
    blame(context, {}, "its network is", end.first, common, take_tests_of(context, end));
}

void find_path_slow(FleetContext& context) {
  std::map<std::pair<std::string_view, std::string_view>, Tests> by_pair;
  for (PairTest* test : take_tests(context, [](const PairTest& each) { return each.bad(); }))
    by_pair[test->ends()].push_back(test);
  for (const auto& [ends, tests] : by_pair) {
    Finding finding = about_path(context, *tests.front());
    finding.evidence = tests.front()->describe() + ". Neither node is shown to be at fault.";
    report_pairs(context, std::move(finding), cause::path_slow, tests);
  }
}

}  // namespace

const Cause cause::network_unusable{
    .id = "network_unusable",
    .area = area::network,
    .remedy =
        "Look at what all nodes share: the job's settings, the firewall, the subnet manager, or "
        "RoCE's routes and NCCL_IB_GID_INDEX.",
    .fleet_rule = find_network_unusable,
    .spoils_advice = false};

const Cause cause::nccl_on_sockets{
    .id = "nccl_on_sockets",
    .area = area::network,
    .remedy =
        "Look for NCCL_IB_DISABLE, NCCL_NET and NCCL_IB_HCA in the environment and in "
        "/etc/nccl.conf; NCCL_DEBUG=INFO says why it found no adapter.",
    .fleet_rule = find_nccl_on_sockets,
    .spoils_advice = false};

const Cause cause::network_slow{
    .id = "network_slow",
    .area = area::network,
    .remedy =
        "Keep jobs on several nodes off it, and have its adapter, its cable and the switch's port "
        "checked. If it shares its switch with other such nodes, start with that switch's uplinks.",
    .fleet_rule = find_network_slow,
    .spoils_advice = false};

const Cause cause::path_slow{
    .id = "path_slow",
    .area = area::network,
    .remedy =
        "Run the pair again, and each node with other partners. If it stays, have the switches and "
        "links between the two checked; on InfiniBand, `ibtracert` lists them.",
    .fleet_rule = find_path_slow,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
