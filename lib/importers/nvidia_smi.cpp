// A dump of nvidia-smi, as facts and standing state. It is taken at rest, where clocks and links
// step down, so their present values are kept as details and never judged.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/clock.hpp"
#include "base/number_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "importers/smi_dump.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers::nvidia_smi {
namespace {

/// Those of the text, then those of the XML.
using Names = std::initializer_list<std::string_view>;

bool is_blank(std::string_view value) {
  return value == "N/A" || contains(value, "Not Supported") || contains(value, "deprecated");
}

bool is_trouble(std::string_view value) {
  return contains(value, "Error") || contains(value, "lost") || contains(value, "requires reset") ||
         contains(value, "Insufficient");
}

std::string text_of(const Fields& fields, Names names) {
  const std::string_view value = fields.find(names).value_or("");
  return is_blank(value) || is_trouble(value) ? "" : std::string(value);
}

/// Without its unit: "150.00 W", "16x".
template <class T>
std::optional<T> number_of(const Fields& fields, Names names) {
  const std::string_view value = fields.find(names).value_or("");
  const auto number = parse_number<T>(value.substr(0, value.find_first_of(" x")));
  return number > 0 && number < 1'000'000'000 ? number : std::nullopt;
}

std::optional<bool> flag_of(const Fields& fields, Names names) {
  const std::string value = text_of(fields, names);
  return value == "Enabled" || value == "Disabled" ? std::optional(value == "Enabled")
                                                   : std::nullopt;
}

PackedReading reading_of(const Fields& fields, Names names) {
  const auto value = fields.find(names);
  if (!value) return {};
  if (const auto count = parse_number<std::uint64_t>(*value)) return Reading{count};
  if (value == "Yes" || value == "Active") return Reading{1};
  if (value == "No" || value == "Not Active") return Reading{0};
  return Reading{.absence = is_blank(*value)                   ? Absence::not_supported
                            : contains(*value, "Insufficient") ? Absence::not_permitted
                            : contains(*value, "GPU is lost")  ? Absence::lost
                                                               : Absence::failed};
}

/// Over those of `names` that have a count.
PackedReading sum_of(const Fields& fields, const std::vector<std::string>& names) {
  PackedReading sum;
  for (const std::string& name : names) {
    const PackedReading part = reading_of(fields, {name});
    if (part.number()) {
      sum = Reading{sum.number().value_or(0) + *part.number()};
    } else if (!sum) {
      sum = part;
    }
  }
  return sum;
}

/// `span` and `tag` are "Volatile" and "volatile", or the same of the aggregate.
PackedReading uncorrected(const Fields& fields, const std::string& span, const std::string& tag) {
  return sum_of(fields, {span + "/DRAM Uncorrectable", span + "/SRAM Uncorrectable",
                         span + "/SRAM Uncorrectable Parity", span + "/SRAM Uncorrectable SEC-DED",
                         span + " Double Bit/Total", tag + "/dram_uncorrectable",
                         tag + "/sram_uncorrectable", tag + "/sram_uncorrectable_parity",
                         tag + "/sram_uncorrectable_secded", tag + " double_bit/total"});
}

Reading reading_for(RecoveryAction action) { return {static_cast<std::uint64_t>(action)}; }

PackedReading recovery_action(const Fields& fields) {
  static constexpr std::array<std::pair<std::string_view, RecoveryAction>, 6> actions{{
      {"None", RecoveryAction::none},
      {"Drain and Reset", RecoveryAction::drain_and_reset},
      {"Drain P2P", RecoveryAction::drain_peers},
      {"Reset", RecoveryAction::reset},
      {"Reboot", RecoveryAction::reboot},
      {"IMEX", RecoveryAction::recover_imex},
  }};
  // Any driver may answer an ordinary question by asking for a reset.
  if (!fields.names_with("GPU requires reset").empty()) return reading_for(RecoveryAction::reset);
  const std::string stated = text_of(fields, {"GPU Recovery Action", "gpu_recovery_action"});
  for (const auto& [name, action] : actions) {
    if (contains(stated, name)) return reading_for(action);
  }
  const PackedReading reset = reading_of(fields, {"Reset Required", "reset_required"});
  if (!reset.positive() &&
      reading_of(fields, {"Drain and Reset Recommended", "drain_and_reset_recommended"}).positive())
    return reading_for(RecoveryAction::drain_and_reset);
  return reset;
}

/// In NVML's numbers, as a run records them.
void read_fabric(const Fields& fields, PartState& state) {
  constexpr std::uint64_t not_supported = 3;
  constexpr std::uint64_t unknown_error = 999;
  const std::string stage = text_of(fields, {"Fabric/State", "fabric/state"});
  const auto as = [](FabricState value) { return Reading{static_cast<std::uint64_t>(value)}; };
  state.fabric_state = stage == "Completed"     ? as(FabricState::complete)
                       : stage == "In Progress" ? as(FabricState::in_progress)
                       : stage == "Not Started" ? as(FabricState::not_started)
                                                : Reading{};
  const auto status = fields.find({"Fabric/Status", "fabric/status"});
  if (stage != "Completed" || !status) return;
  state.fabric_status = Reading{contains(*status, "Success") || contains(*status, "SUCCESS") ? 0
                                : is_blank(*status) ? not_supported
                                                    : unknown_error};
  const bool degraded = text_of(fields, {"Health/Bandwidth", "health/bandwidth"}) == "Degraded";
  const bool bad_route = text_of(fields, {"Route Unhealthy", "route_unhealthy"}) == "True";
  state.fabric_health = Reading{(degraded ? 0x1U : 0U) | (bad_route ? 0x10U : 0U)};
}

void read_slowdown(const Fields& fields, PartState& state) {
  const auto reason = [&](std::string_view name, std::string_view tag) {
    return reading_of(fields, {name, fmt::format("clocks_event_reason_{}", tag),
                               fmt::format("clocks_throttle_reason_{}", tag)});
  };
  state.power_brake = reason("HW Power Brake Slowdown", "hw_power_brake_slowdown");
  state.thermal_slowdown = reason("HW Thermal Slowdown", "hw_thermal_slowdown");
  state.hardware_slowdown = state.power_brake.positive() || state.thermal_slowdown.positive()
                                ? Reading{0}
                                : reason("HW Slowdown", "hw_slowdown");
}

PartState state_of(const Card& card) {
  const Fields& fields = card.fields;
  PartState state;
  if (card.lost || !fields.names_with("GPU is lost").empty()) {
    state.pcie_replays = Reading{.absence = Absence::lost};
    return state;
  }
  state.uncorrected_memory_errors = uncorrected(fields, "Volatile", "volatile");
  state.lifetime_uncorrected_errors = uncorrected(fields, "Aggregate", "aggregate");
  state.corrected_memory_errors =
      sum_of(fields, {"Volatile/DRAM Correctable", "Volatile/SRAM Correctable",
                      "Volatile Single Bit/Total", "volatile/dram_correctable",
                      "volatile/sram_correctable", "volatile single_bit/total"});
  state.pcie_replays =
      reading_of(fields, {"Replays Since Reset", "Replays since reset", "replay_counter"});
  state.remapped_rows = reading_of(fields, {"Remapped Rows/Uncorrectable Error", "remapped_row_unc",
                                            "Remapped Rows", "remapped_rows"});
  state.remap_pending = reading_of(
      fields, {"Remapped Rows/Pending", "remapped_row_pending", "Remapped Rows", "remapped_rows"});
  state.remap_failed = reading_of(fields, {"Remapping Failure Occurred", "remapped_row_failure"});
  state.retired_pages =
      sum_of(fields, {"Retired Pages/Single Bit ECC", "Retired Pages/Double Bit ECC",
                      "multiple_single_bit_retirement/retired_count",
                      "double_bit_retirement/retired_count"});
  state.retirement_pending = reading_of(fields, {"Pending Page Blacklist", "Retired Pages/Pending",
                                                 "pending_retirement", "pending_blacklist"});
  state.sram_threshold_exceeded =
      reading_of(fields, {"SRAM Threshold Exceeded", "sram_threshold_exceeded"});
  state.recovery_action = recovery_action(fields);
  read_fabric(fields, state);
  read_slowdown(fields, state);
  return state;
}

Gpu gpu_of(const Card& card, int index) {
  const Fields& fields = card.fields;
  Gpu gpu{.index = GpuIndex(index)};
  gpu.model = text_of(fields, {"Product Name", "product_name"});
  gpu.uuid = text_of(fields, {"GPU UUID", "uuid"});
  gpu.pci = card.pci;
  gpu.vbios = text_of(fields, {"VBIOS Version", "vbios_version"});
  if (const auto mibs =
          number_of<std::uint64_t>(fields, {"FB Memory Usage/Total", "fb_memory_usage/total"}))
    gpu.memory_bytes = *mibs * mib;
  gpu.max_sm_mhz = number_of<int>(fields, {"Max Clocks/SM", "max_clocks/sm_clock"});
  gpu.max_memory_mhz = number_of<int>(fields, {"Max Clocks/Memory", "max_clocks/mem_clock"});
  gpu.power_limit_watts =
      number_of<double>(fields, {"GPU Power Readings/Current Power Limit", "Enforced Power Limit",
                                 "gpu_power_readings/current_power_limit", "enforced_power_limit"});
  gpu.default_power_limit_watts = number_of<double>(
      fields, {"GPU Power Readings/Default Power Limit", "Power Readings/Default Power Limit",
               "gpu_power_readings/default_power_limit", "power_readings/default_power_limit"});
  gpu.persistence_mode = flag_of(fields, {"Persistence Mode", "persistence_mode"});
  gpu.mig = flag_of(fields, {"MIG Mode/Current", "current_mig"});
  if (const std::string mode = text_of(fields, {"Compute Mode", "compute_mode"}); !mode.empty())
    gpu.exclusive_process = mode.starts_with("Exclusive");
  gpu.pcie.card_gen = number_of<int>(
      fields, {"Device Max", "PCIe Generation/Max", "max_device_link_gen", "max_link_gen"});
  gpu.pcie.card_width = number_of<int>(fields, {"Link Width/Max", "max_link_width"});
  gpu.pcie.slot_gen = number_of<int>(fields, {"Host Max", "max_host_link_gen"});
  return gpu;
}

/// What a dump shows and cannot prove, for each set of GPUs that it holds for.
using Doubts = std::map<std::pair<std::string, std::string>, std::set<int>>;

Facts present_state(const Fields& fields, const Gpu& gpu, Doubts& doubts) {
  const auto doubt = [&](std::string_view what, std::string reason) {
    doubts[{std::string(what), std::move(reason)}].insert(gpu.index.value);
  };
  const auto width = number_of<int>(fields, {"Link Width/Current", "current_link_width"});
  if (width && width < gpu.pcie.card_width) {
    doubt("the link", fmt::format("x{} of x{} at rest, as some are built; only a load would tell",
                                  *width, *gpu.pcie.card_width));
  }
  if (gpu.power_limit_watts && gpu.power_limit_watts < gpu.default_power_limit_watts) {
    doubt("the power limit",
          fmt::format("{:.0f} W, below the default {:.0f} W; only a load shows what that costs",
                      *gpu.power_limit_watts, *gpu.default_power_limit_watts));
  }
  const std::vector<std::string_view> unknown = fields.names_with("Unknown Error");
  constexpr std::size_t most_named = 3;
  if (unknown.size() > most_named) {
    doubt(fmt::format("{} fields", unknown.size()), "nvidia-smi gave Unknown Error");
  } else {
    for (const std::string_view name : unknown) doubt(name, "nvidia-smi gave Unknown Error");
  }
  for (const std::string_view name : fields.names_with("Yes")) {
    if (contains(name, "epair")) doubt(name, "nvidia-smi says Yes, for which there is no rule");
  }
  return {{"link_gen", number_of<int>(fields, {"PCIe Generation/Current", "current_link_gen"})},
          {"link_width", width},
          {"sm_mhz", number_of<int>(fields, {"Clocks/SM", "clocks/sm_clock"})},
          {"celsius", number_of<int>(fields, {"GPU Current Temp", "gpu_temp"})}};
}

Draft draft_of(Dump dump) {
  Draft draft(tool::nvidia_smi);
  Node& node = draft.node();
  node.driver = text_of(dump.fields, {"Driver Version", "driver_version"});
  draft.set_date(parse_date(text_of(dump.fields, {"Timestamp", "timestamp"})));
  draft.result().complete = !dump.cut_off;
  draft.caveat("speed, clocks and links under load",
               "a dump of nvidia-smi shows only the state at rest");
  std::ranges::stable_sort(dump.cards, {}, &Card::pci);
  Doubts doubts;
  for (const Card& card : dump.cards) {
    const Gpu& gpu = node.gpus.emplace_back(gpu_of(card, static_cast<int>(node.gpus.size())));
    const Component part(id_key::gpu, gpu.index.value);
    draft.result().health.before[part] = state_of(card);
    draft.origin().details.set(part.text(), present_state(card.fields, gpu, doubts));
    const std::string mode = text_of(card.fields, {"Virtualization Mode", "virtualization_mode"});
    if (mode == "Pass-Through" || mode == "VGPU") node.is_virtual = true;
  }
  for (const auto& [doubt, gpus] : doubts)
    draft.caveat(fmt::format("{} of gpu:{}", doubt.first, format_number_list(gpus)), doubt.second);
  // A job is shown only its own GPUs, so this is not the count on the bus.
  const auto attached = number_of<int>(dump.fields, {"Attached GPUs", "attached_gpus"});
  draft.origin().details.set("attached_gpus", attached);
  if (attached > std::ssize(node.gpus)) {
    draft.caveat(fmt::format("{} of {} GPUs", *attached - std::ssize(node.gpus), *attached),
                 "the dump leaves them out");
  }
  return draft;
}

/// Dumps that follow each other closely and share no card are of different nodes, as a loop over
/// hosts gives them.
void tell_nodes_apart(std::vector<Draft>& drafts) {
  std::map<std::string, std::size_t> node_of_card;
  std::vector<std::size_t> nodes;
  std::size_t count = 0;
  std::int64_t last = 0;
  for (Draft& draft : drafts) {
    const std::int64_t time = parse_date(draft.result().started).value_or(last);
    const bool soon = nodes.empty() || std::abs(time - last) < seconds_per_day / 2;
    last = time;
    std::size_t node = 0;
    bool has_cards = false;
    for (const Gpu& gpu : draft.node().gpus) {
      has_cards |= !gpu.uuid.empty();
      if (node_of_card.contains(gpu.uuid)) node = node_of_card[gpu.uuid];
    }
    if (node == 0) node = nodes.empty() || (soon && has_cards) ? ++count : nodes.back();
    nodes.push_back(node);
    for (const Gpu& gpu : draft.node().gpus) {
      if (!gpu.uuid.empty()) node_of_card[gpu.uuid] = node;
    }
  }
  for (std::size_t i = 0; i < drafts.size() && count > 1; ++i)
    drafts[i].origin().task = std::to_string(nodes[i]);
}

}  // namespace

std::vector<Draft> read_failure(std::string_view text) {
  constexpr std::size_t longest = 200;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (!line.starts_with("NVIDIA-SMI has failed because") &&
        !line.starts_with("Failed to initialize NVML:") && line != "No devices were found")
      continue;
    Draft draft(tool::nvidia_smi);
    draft.node().no_gpus = {errors::driver_failed,
                            std::string(line.substr(0, std::min(longest, line.find(". "))))};
    return {std::move(draft)};
  }
  return {};
}

std::vector<Draft> read(std::string_view text) {
  std::vector<Draft> drafts;
  for (const auto parse : {parse_xml, parse_text}) {
    for (Dump& dump : parse(text)) drafts.push_back(draft_of(std::move(dump)));
  }
  tell_nodes_apart(drafts);
  return drafts;
}

}  // namespace nodegauge::importers::nvidia_smi
