#include <algorithm>

#include <nodegauge/network.hpp>

#include "base/units.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::suites {
namespace {

constexpr Seconds port_set_up{0.03};

Group loopback_case(const CaseId& id, const LoopbackRequest& request, Rank rank) {
  return single(id, port_set_up + 1.1 * request.duration, rank,
                [request](Session& session) { return measure_loopback(session, request).front(); });
}

Group all_ports_case(const std::vector<const Port*>& ports, Seconds duration) {
  std::vector<std::string> names;
  Group group{.estimate = port_set_up * ports.size() + 1.1 * duration};
  for (const Port* port : ports) {
    names.push_back(port->name);
    group.ids.push_back(CaseId(family::loopback, {port->name, usual_write_bytes})
                            .with(id_key::ports, word::all)
                            .text());
  }
  // All of them work, whichever are wanted, or a figure would depend on the filter.
  group.measure = [names, duration](Session& session, const std::vector<std::size_t>& places) {
    const auto all = measure_loopback(session, {.ports = names, .duration = duration});
    std::vector<Measurement> wanted;
    wanted.reserve(places.size());
    for (const std::size_t place : places) wanted.push_back(all.at(place));
    return wanted;
  };
  return group;
}

void add_gpudirect(const Node& node, const Options& options, const std::vector<const Port*>& ports,
                   Seconds duration, std::vector<Group>& groups) {
  const std::vector<GpuIndex> gpus = selected_gpus(node, options);
  std::set<GpuIndex> opened;
  for (const Port* port : ports) {
    if (!port->gpu || std::ranges::count(gpus, *port->gpu) == 0) continue;
    Group& group = groups.emplace_back(loopback_case(
        CaseId(family::loopback, {port->name, usual_write_bytes}).with(id_key::memory, word::gpu),
        {.ports = {port->name}, .gpu_memory = true, .duration = duration}, Rank::detail));
    if (opened.insert(*port->gpu).second)
      ++(opened.size() == 1 ? group.new_workers : group.reopened);
  }
}

std::vector<Group> plan_network(const Node& node, const Options& options) {
  if (node.ports.empty()) {
    return {single(CaseId(family::loopback, {}), {}, Rank::headline,
                   [](Session& session) { return measure_loopback(session, {{""}}).front(); })};
  }
  const Seconds duration(options.by_profile(0.04, 0.2, 1.0));
  std::vector<Group> groups;
  std::vector<const Port*> active;
  for (const Port& port : node.ports) {
    const bool usable = port.active() && port.link_layer != "other";
    Group& group = groups.emplace_back(
        loopback_case(CaseId(family::loopback, {port.name, usual_write_bytes}),
                      {.ports = {port.name}, .duration = duration}, Rank::headline));
    if (usable) active.push_back(&port);
    if (!usable) group.estimate = {};
  }
  if (active.size() > 1) groups.push_back(all_ports_case(active, duration));
  for (const Port* port : active) {
    const PortLatencyRequest request{port->name, duration / 8};
    groups.push_back(single(
        CaseId(family::port_latency, {port->name, 8}), port_set_up + request.duration, Rank::detail,
        [request](Session& session) { return measure_port_latency(session, request); }));
    if (options.profile != Profile::full) continue;
    for (const std::uint64_t bytes : {4 * kib, 64 * kib, 8 * mib}) {
      groups.push_back(loopback_case(CaseId(family::loopback, {port->name, bytes}),
                                     {{port->name}, bytes, false, duration / 2}, Rank::detail));
    }
  }
  // A context for each port's GPU would take most of the quick profile's time.
  if (options.profile != Profile::quick) add_gpudirect(node, options, active, duration, groups);
  return groups;
}

}  // namespace

const Suite network_suite{
    .name = "network",
    .summary = "RDMA writes through each InfiniBand or RoCE port, from host and GPU memory",
    .example = "nodegauge-network --benchmark_filter=port:mlx5_0",
    .flags = {&gpu_flags},
    .plan = plan_network,
};

}  // namespace nodegauge::suites
