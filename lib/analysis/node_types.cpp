#include "analysis/node_types.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/usual_facts.hpp"

namespace nodegauge::analysis {
namespace {

constexpr std::string_view unknown_type = "unknown";

/// The key with the highest count, or an empty one.
std::string commonest(const std::map<std::string, double>& counts) {
  const auto found = std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  return found == counts.end() ? "" : found->first;
}

/// The user's label, or the CPU and the commonest GPU. Empty if the node shows neither label nor
/// GPU.
std::string stated_type(const FleetNode& node, const Criteria& criteria) {
  if (const auto given = criteria.types.find(node.name); given != criteria.types.end()) {
    return given->second;
  }
  for (const Run* run : node.runs | std::views::reverse) {
    if (!run->node.type.empty()) return run->node.type;
  }
  std::map<std::string, double> models;
  for (const Gpu* gpu : node.gpus()) {
    if (!gpu->model.empty()) ++models[gpu->model];
  }
  const std::string& cpu = node.described().node.cpu.model;
  return models.empty() || cpu.empty() ? commonest(models) : cpu + " + " + commonest(models);
}

/// A node whose GPUs do not answer joins the type that it most resembles.
std::vector<std::string> type_names(const std::vector<FleetNode>& nodes, const Criteria& criteria) {
  std::vector<std::string> names;
  std::map<std::string, std::map<std::string, double>> by_cpu;
  std::map<std::pair<std::string, int>, std::map<std::string, double>> by_cpu_and_count;
  const auto note = [&](const std::string& type, const std::string& cpu, int installed) {
    if (!type.starts_with(cpu + " + ")) return;
    ++by_cpu[cpu][type];
    ++by_cpu_and_count[{cpu, installed}][type];
  };
  for (const FleetNode& node : nodes) {
    const Node& facts = node.described().node;
    note(names.emplace_back(stated_type(node, criteria)), facts.cpu.model,
         facts.gpus_installed.value_or(0));
  }
  // Another tool's output names the GPU alone, and joins the commonest type that has it.
  std::map<std::string, std::map<std::string, double>> by_gpu;
  for (const std::string& name : names) {
    if (const auto plus = name.rfind(" + "); plus != std::string::npos)
      ++by_gpu[name.substr(plus + 3)][name];
  }
  for (const BaselineType& type : criteria.baseline) note(type.name, type.cpu_model, 0);

  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& facts = nodes[i].described().node;
    if (names[i].empty() && facts.gpus_installed > 0) {
      names[i] = commonest(by_cpu_and_count[{facts.cpu.model, *facts.gpus_installed}]);
      if (names[i].empty()) names[i] = commonest(by_cpu[facts.cpu.model]);
    }
    if (nodes[i].described().imported() && by_gpu.contains(names[i]) &&
        !criteria.types.contains(nodes[i].name))
      names[i] = commonest(by_gpu[names[i]]);
    if (names[i].empty()) names[i] = facts.cpu.model;
    if (names[i].empty()) names[i] = nodes[i].described().machine;
    if (names[i].empty()) names[i] = unknown_type;
  }
  return names;
}

}  // namespace

void assign_types(Fleet& fleet, const Criteria& criteria) {
  const std::vector<std::string> names = type_names(fleet.nodes, criteria);
  std::map<std::string, std::vector<std::size_t>> by_type;
  for (std::size_t i = 0; i < names.size(); ++i) by_type[names[i]].push_back(i);
  for (auto& [name, members] : by_type) {
    for (const std::size_t member : members) {
      FleetNode& node = fleet.nodes[member];
      node.type = fleet.types.size();
      node.may_be_no_peer = members.size() > 1 && node.described().named_by_file &&
                            !node.described().machine.empty() &&
                            !criteria.types.contains(node.name);
    }
    const bool by_context = name == fleet.nodes[members.front()].described().machine;
    NodeType& type = fleet.types.emplace_back(NodeType{name, std::move(members)});
    auto saved = std::ranges::find(criteria.baseline, name, &BaselineType::name);
    // Release 0.1 had one type for all files of other programs.
    if (saved == criteria.baseline.end() && by_context)
      saved = std::ranges::find(criteria.baseline, unknown_type, &BaselineType::name);
    if (saved != criteria.baseline.end()) type.baseline = &*saved;
    type.usual = usual_facts(fleet, type);
  }
}

}  // namespace nodegauge::analysis
