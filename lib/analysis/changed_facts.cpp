#include "analysis/changed_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analysis/usual_facts.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

using FactMap = std::map<std::pair<Component, std::string>, std::string>;

/// Facts that are there already stay.
void add_facts(const Run& run, FactMap& facts) {
  const auto add = [&](const Component& part, std::string_view name, const std::string& value) {
    if (!value.empty()) facts.emplace(std::pair(part, name), value);
  };
  const Node& node = run.node;
  for (const auto& [name, value] : stated_texts(node)) add({}, name, value);
  add({}, "CPU", node.cpu.model);
  if (node.gpus_installed) add({}, "GPUs installed", std::to_string(*node.gpus_installed));
  if (run.imported()) add({}, run.origin.tool, run.origin.version);
  for (const auto& [name, value] : run.origin.software.entries())
    add({}, name, value.text().value_or(""));
  for (const NumaNode& numa : node.numa) {
    // Each kernel keeps back a little more or less, and a DIMM is larger than this.
    constexpr std::uint64_t step = 8 * gib;
    if (numa.memory_bytes > step)
      add({id_key::numa, numa.id.value}, "memory",
          format_bytes((*numa.memory_bytes + step - 1) / step * step));
  }
  for (const Link& link : node.links) {
    const std::string rate = link.bits_per_second ? format_si(*link.bits_per_second, "b/s") : "";
    add({}, "link " + link.name, link.up == false ? "down" : rate);
  }
  for (const Gpu& gpu : node.gpus) {
    const Component part(id_key::gpu, gpu.index.value);
    if (gpu.mig != true) add(part, fact::card, gpu.uuid);
    add(part, "VBIOS", gpu.vbios);
    if (gpu.power_limit_watts)
      add(part, "power limit", fmt::format("{:.0f} W", *gpu.power_limit_watts));
    if (gpu.nvlinks_active) add(part, "active NVLinks", std::to_string(*gpu.nvlinks_active));
    if (gpu.persistence_mode) add(part, "persistence mode", *gpu.persistence_mode ? "on" : "off");
  }
}

FactMap facts_at(const FleetNode& node, const Run& run) {
  constexpr std::int64_t same_round = 6 * seconds_per_hour;
  FactMap facts;
  add_facts(run, facts);
  if (!run.imported()) return facts;
  std::set<std::string_view> tools{run.origin.tool};
  for (const Run* other : node.runs | std::views::reverse) {
    if (std::abs(other->started_seconds - run.started_seconds) <= same_round &&
        tools.insert(other->origin.tool).second)
      add_facts(*other, facts);
  }
  return facts;
}

}  // namespace

std::vector<FactChange> changed_facts(const FleetNode& node, const Run& before, const Run& after) {
  const FactMap old = facts_at(node, before);
  std::vector<FactChange> changes;
  for (const auto& [key, value] : facts_at(node, after)) {
    const auto found = old.find(key);
    if (found != old.end() && found->second != value)
      changes.push_back({key.first, key.second, found->second, value});
  }
  std::ranges::stable_partition(changes,
                                [](const FactChange& change) { return change.part.is_node(); });
  return changes;
}

std::vector<FactChange> bearing_on(std::vector<FactChange> changes, const Component& part) {
  std::erase_if(changes, [&](const FactChange& change) {
    return !part.is_node() && !change.part.is_node() && change.part != part;
  });
  return changes;
}

std::string describe_changes(const std::vector<FactChange>& changes) {
  std::vector<std::string> texts;
  for (const FactChange& change : changes) {
    const auto is_alike = [&](const FactChange& other) {
      return other.name == change.name && other.from == change.from && other.to == change.to;
    };
    if (&*std::ranges::find_if(changes, is_alike) != &change) continue;
    const auto count = std::ranges::count_if(changes, is_alike);
    const std::string whose = change.part.is_node() ? ""
                              : count == 1
                                  ? " of " + change.part.text()
                                  : fmt::format(" of {} {}s", count, change.part.kind()->noun);
    texts.push_back(fmt::format("{}{} from {} to {}", change.name, whose, change.from, change.to));
  }
  return join(texts, ", ");
}

}  // namespace nodegauge::analysis
