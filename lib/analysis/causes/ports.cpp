// RDMA ports whose state is not as it should be. None of these needs a loss.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/causes/table.hpp"
#include "analysis/gaps.hpp"
#include "analysis/rule_context.hpp"
#include "analysis/usual_facts.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

Component port_component(const Port& port) { return {id_key::port, port.name}; }

Which on_port(const std::string& name) {
  return [name](const Assessment& reading) { return reading.info->port == name; };
}

std::vector<std::string> take_port_gaps(RuleContext& context, const std::string& name) {
  return ids_of(take_gaps(
      context, [&](const CaseResult& gap) { return context.fleet.info(gap).port == name; }));
}

/// Of two nodes, either may be the odd one.
Severity severity_beside_peers(const RuleContext& context) {
  return context.type.nodes.size() > 2 || context.type.baseline != nullptr ? Severity::fail
                                                                           : Severity::warn;
}

std::string gigabits(double bits_per_second) { return format_si(bits_per_second, "b/s"); }

/// The best that any of a node's earlier runs says of a port on the same board.
template <class Value>
double best_before(const RuleContext& context, const Port& port, const Value& value) {
  double best = 0;
  for (const Run* run : context.node.runs) {
    const Port* earlier = run->node.find_port(port.name);
    if (run != &context.node.described() && earlier != nullptr && earlier->active() &&
        earlier->board == port.board)
      best = std::max(best, value(*earlier));
  }
  return best;
}

std::string state_text(const Port& port) {
  return port.physical_state.empty() ? port.state
                                     : fmt::format("{} ({})", port.state, port.physical_state);
}

void report_down(RuleContext& context, const Port& port, Severity severity, std::string evidence) {
  context.report({.component = port_component(port),
                  .severity = severity,
                  .evidence = std::move(evidence),
                  .cases = take_port_gaps(context, port.name)},
                 on_port(port.name));
}

void find_missing_adapter(RuleContext& context, double active, double usual) {
  const Run& run = context.node.described();
  // A share of a node may be shown only its own adapters, and release 0.1 listed none.
  const auto looked = [](const CaseResult& gap) { return gap.error() == errors::no_port; };
  if (run.job_cpu_count < run.node_cpu_count ||
      (run.node.ports.empty() && std::ranges::none_of(context.gaps, looked)))
    return;
  context.report(
      {.evidence = fmt::format("it has {:.0f} of the {:.0f} active RDMA ports that its type has.",
                               active, usual),
       .action = "Look for the adapter in `lspci` and the kernel's log. If this node is built or "
                 "cabled otherwise, say so with --types."});
}

/// A node with as many active ports as it should have only has its cables elsewhere.
void find_port_down(RuleContext& context) {
  constexpr double many = 0.25;  // Of a type. A guess.
  const Run& run = context.node.described();
  const auto active_in = [](const Run* each) {
    return static_cast<double>(std::ranges::count_if(each->node.ports, &Port::active));
  };
  const double active = active_in(&run);
  const double usual = usual_number(context.type, usual::active_ports).value_or(0);
  const double before = active_in(std::ranges::max(context.node.runs, {}, active_in));
  const std::size_t found = context.findings.size();
  for (const Port& port : run.node.ports) {
    const auto after = run.health.ports_after.find(port_component(port));
    if (port.active()) {
      if (after != run.health.ports_after.end() && after->second.active.number() == 0U)
        report_down(context, port, Severity::fail, "the port went down during the run.");
    } else if (active < before && best_before(context, port, [](auto&) { return 1.0; }) > 0) {
      report_down(context, port, Severity::fail,
                  fmt::format("the port is {}, and was active before.", state_text(port)));
    } else if (active < usual && usual_number(context.type, usual::port_active, port.name) > 0) {
      report_down(context, port, severity_beside_peers(context),
                  fmt::format("the port is {}, where its type's is active.", state_text(port)));
    } else if (active == 0 && usual_number(context.type, usual::port_share, port.name) >= many) {
      report_down(
          context, port, Severity::warn,
          fmt::format(
              "the port is {}, and the node has no other, where many of its type have it active.",
              state_text(port)));
    } else if (port.link_layer == word::infiniband && port.state == "init" && active == 0) {
      report_down(context, port, Severity::warn,
                  "the link is up, but no subnet manager has made the port active.");
    }
  }
  if (run.ours && active < usual && context.findings.size() == found)
    find_missing_adapter(context, active, usual);
}

/// The rate of a port's siblings, if there are several and all agree.
std::optional<double> rate_of_siblings(const Run& run, const Port& port) {
  constexpr std::size_t fewest = 3;
  std::vector<double> rates;
  for (const Port& other : run.node.ports) {
    if (&other != &port && other.active() && !port.board.empty() && other.board == port.board &&
        other.link_layer == port.link_layer &&
        shares_a_switch(run, other) == shares_a_switch(run, port))
      rates.push_back(other.bits_per_second.value_or(0));
  }
  if (rates.size() < fewest || std::ranges::min(rates) != std::ranges::max(rates))
    return std::nullopt;
  return rates.front();
}

void find_port_rate_low(RuleContext& context) {
  // Four lanes of SDR, which a link falls back to.
  constexpr double fallback_rate = 10e9;
  constexpr double one_lane_by_design = 100e9;
  const Run& run = context.node.described();
  for (const Port& port : run.node.ports) {
    if (!port.active() || !port.bits_per_second) continue;
    const double rate = *port.bits_per_second;
    const auto report = [&](Severity severity, std::optional<double> better, const char* whose) {
      const std::string lanes = port.lanes ? fmt::format(" ({}X)", *port.lanes) : "";
      context.report({.component = port_component(port),
                      .severity = severity,
                      .ratio = better ? std::optional(rate / *better) : std::nullopt,
                      .evidence = fmt::format("the link trained at {}{}, {}{}.", gigabits(rate),
                                              lanes, whose, better ? " " + gigabits(*better) : "")},
                     on_port(port.name));
    };
    const auto usual = usual_number(context.type, usual::port_rate, port_and_board(port));
    const double before = best_before(
        context, port, [](const Port& each) { return each.bits_per_second.value_or(0); });
    // What every node of a type has is how they are built.
    const bool alone = context.type.nodes.size() == 1 && context.type.baseline == nullptr;
    const auto siblings = alone ? rate_of_siblings(run, port) : std::nullopt;
    if (usual > rate) {
      report(severity_beside_peers(context), usual, "where its type's has");
    } else if (before > rate) {
      report(Severity::fail, before, "where it had");
    } else if (siblings > rate) {
      report(Severity::warn, siblings, "where the node's other ports of that model have");
    } else if (port.link_layer == word::infiniband &&
               (rate <= fallback_rate || (port.lanes == 1 && rate < one_lane_by_design))) {
      report(Severity::warn, std::nullopt, "which a link falls back to when it cannot do better");
    }
  }
}

/// The limits are NVSentinel's, from its design for link counters.
struct PortCounter {
  PackedReading PortState::* reading;
  const char* name;
  Severity severity;
  double per_second;  ///< Allowed.
  double least = 0;   ///< Allowed however short the run, which cannot resolve a low rate. A guess.
};
constexpr std::array port_counters{
    PortCounter{&PortState::link_downed, "link_downed", Severity::fail, 0},
    PortCounter{&PortState::local_link_integrity_errors, "local_link_integrity_errors",
                Severity::fail, 0},
    PortCounter{&PortState::excessive_buffer_overrun_errors, "excessive_buffer_overrun_errors",
                Severity::fail, 0},
    PortCounter{&PortState::symbol_error, "symbol_error", Severity::warn, 120.0 / 3600, 10},
    PortCounter{&PortState::link_error_recovery, "link_error_recovery", Severity::warn, 5.0 / 60,
                2},
    PortCounter{&PortState::port_rcv_errors, "port_rcv_errors", Severity::warn, 10, 100},
    PortCounter{&PortState::roce_slow_restart, "roce_slow_restart", Severity::warn, 10, 100},
    PortCounter{&PortState::port_xmit_discards, "port_xmit_discards", Severity::warn, 100, 1000},
    PortCounter{&PortState::local_ack_timeout_err, "local_ack_timeout_err", Severity::warn, 1, 10}};

void find_port_errors(RuleContext& context) {
  const Run& run = context.node.described();
  for (const Port& port : run.node.ports) {
    const Component part = port_component(port);
    const auto before = run.health.ports_before.find(part);
    const auto after = run.health.ports_after.find(part);
    if (before == run.health.ports_before.end() || after == run.health.ports_after.end() ||
        after->second.active.number() == 0U || port.software == true)
      continue;
    const double seconds = after->second.at.value_or(0) - before->second.at.value_or(0);
    Severity severity = Severity::info;
    std::vector<std::string> counts;
    for (const PortCounter& counter : port_counters) {
      const auto first = (before->second.*counter.reading).number();
      const auto last = (after->second.*counter.reading).number();
      if (!first || last <= first ||
          static_cast<double>(*last - *first) <=
              std::max(counter.least, counter.per_second * seconds))
        continue;
      counts.push_back(fmt::format("{} rose by {}", counter.name, *last - *first));
      severity = std::max(severity, counter.severity);
    }
    if (counts.empty()) continue;
    const bool broken = severity == Severity::fail;
    context.report(
        {.component = part,
         .severity = severity,
         .evidence = fmt::format("in {}, {}.", format_seconds(seconds), join(counts, ", ")),
         .cases = broken ? take_port_gaps(context, port.name) : std::vector<std::string>()},
        broken ? on_port(port.name) : Which());
  }
}

bool is_host_loopback(const Assessment& reading) {
  return reading.info->is(family::loopback) && reading.info->headline &&
         reading.info->memory.empty();
}

void find_port_pcie_narrow(RuleContext& context) {
  constexpr double payload = 0.85;  // Of a PCIe link's rate.
  for (const Assessment& reading : context.readings) {
    const Port* port = is_host_loopback(reading) ? port_of(reading.run(), *reading.info) : nullptr;
    // A guest's links are invented.
    if (port == nullptr || reading.run().node.is_virtual == true) continue;
    const auto trained = trained_line_rate(reading);
    const auto allowed = allowed_pcie_rate(port->pcie);
    // No link carries more than its rate, so such a reading is not to be believed.
    if (!trained || !allowed || reading.figure.speed() > *trained) continue;
    const double wire = port->bits_per_second.value_or(0) / 8;
    const bool limits = payload * *trained < 0.9 * wire;
    const auto usual = usual_number(context.type, usual::port_slot, port_and_board(*port));
    const auto card = pcie_line_rate(*port->pcie.card_gen, *port->pcie.card_width);
    const bool degraded = trained < allowed;
    if (!degraded && !(limits && card > allowed)) continue;
    const Severity severity = degraded          ? (limits ? Severity::fail : Severity::warn)
                              : usual > allowed ? severity_beside_peers(context)
                                                : Severity::info;
    context.report(
        {.component = port_component(*port),
         .severity = severity,
         .lead = &reading,
         .ratio = limits ? reading.figure.speed() / wire : 1.0,
         .reference = "the port's rate",
         .evidence = fmt::format(
             "the adapter's PCIe link ran at Gen{:.0f} x{:.0f}, where the card can do Gen{} x{} "
             "and its slot Gen{} x{}; the {} port gave {}.",
             *reading.figure.number(evidence::pcie_gen),
             *reading.figure.number(evidence::pcie_width), *port->pcie.card_gen,
             *port->pcie.card_width, *port->pcie.slot_gen, *port->pcie.slot_width,
             gigabits(8 * wire), shown(reading)),
         .action =
             degraded ? "" : "For the port's full rate, have the adapter moved to a faster slot."},
        on_port(port->name));
  }
}

/// Between a GPU and an adapter that share no switch, the processor is slow by design.
void find_gpudirect_slow(RuleContext& context) {
  constexpr double far_below = 0.5;  // A guess.
  for (const Assessment& reading : context.readings) {
    if (!reading.info->is(family::loopback) || reading.info->memory != word::gpu) continue;
    const Port* port = port_of(reading.run(), *reading.info);
    const Assessment* host = context.find(reading.info->id.without(id_key::memory), reading);
    if (reading.explained || port == nullptr || host == nullptr || host->open()) continue;
    const double share = reading.figure.speed() / host->figure.speed();
    if (share >= far_below && !reading.loss) continue;
    const bool direct = shares_a_switch(reading.run(), *port);
    const Severity severity = reading.loss.value_or(direct ? Severity::warn : Severity::info);
    context.report(
        {.component = port_component(*port),
         .severity = severity,
         .lead = &reading,
         .ratio = reading.loss ? reading.ratio : share,
         .reference = reading.loss ? "" : "the same port with host memory",
         .evidence = fmt::format(
             "writes to the memory of gpu:{} gave {}, {} of the {} to host memory; the two {}.",
             port->gpu.value_or(GpuIndex()).value, shown(reading), percent(share), shown(*host),
             direct ? "share a PCIe switch" : "are not seen to share a PCIe switch"),
         .action = severity == Severity::info
                       ? "Leave NCCL_NET_GDR_LEVEL unset, so that NCCL takes host memory here."
                       : ""});
  }
}

}  // namespace

const Cause cause::port_down{
    .id = "port_down",
    .area = area::network,
    .remedy =
        "Have the cable, the transceiver and the switch's port checked; `ibstat` shows the state.",
    .rule = find_port_down,
    .certain = true,
    .spoils_advice = false};

const Cause cause::port_rate_low{
    .id = "port_rate_low",
    .area = area::network,
    .remedy = "Have the cable reseated or replaced, and the speed of the switch's port checked.",
    .rule = find_port_rate_low,
    .certain = true,
    .spoils_advice = false};

const Cause cause::port_errors{
    .id = "port_errors",
    .area = area::network,
    .remedy =
        "Have the cable and its transceivers cleaned or replaced. Time-outs and discards alone can "
        "be the fabric's congestion, or another job's.",
    .rule = find_port_errors,
    .certain = true,
    .spoils_advice = false};

const Cause cause::port_pcie_narrow{
    .id = "port_pcie_narrow",
    .area = area::network,
    .remedy = "Have the adapter and its riser reseated; `lspci -vv` shows the link.",
    .rule = find_port_pcie_narrow,
    .spoils_advice = false};

const Cause cause::gpudirect_slow{
    .id = "gpudirect_slow",
    .area = area::network,
    .remedy = "Have ACS switched off on the PCIe switch, and the IOMMU's mode checked.",
    .rule = find_gpudirect_slow,
    .spoils_advice = false};

}  // namespace nodegauge::analysis
