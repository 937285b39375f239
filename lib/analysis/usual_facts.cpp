#include "analysis/usual_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

std::string key_of(std::string_view name, std::string_view of) {
  return of.empty() ? std::string(name) : fmt::format("{} of {}", name, of);
}

/// Mount options, less the addresses that differ from client to client.
std::string common_options(std::string_view options) {
  std::vector<std::string> kept;
  for (const std::string_view option : split(options, ',')) {
    if (option.find("addr=") == std::string_view::npos) kept.emplace_back(option);
  }
  return join(kept, ",");
}

class Numbers {
 public:
  template <class T>
  void add(std::string_view name, std::string_view of, const std::optional<T>& value) {
    if (!value) return;
    auto& by_part = values_[name];
    auto found = by_part.find(of);
    if (found == by_part.end()) found = by_part.try_emplace(std::string(of)).first;
    found->second.push_back(static_cast<double>(*value));
  }

  void add_machine(const FleetNode& member) {
    const Run& run = member.described();
    add(usual::gpus_installed, "", run.node.gpus_installed);
    if (run.origin.tool == tool::nvidia_smi)
      add(usual::gpus_dumped, "", std::optional(run.node.gpus.size()));
    for (const NumaNode& numa : run.node.numa) {
      add(usual::numa_memory, std::to_string(numa.id.value), numa.memory_bytes);
    }
    for (const Gpu* gpu : member.gpus()) {
      const std::string index = std::to_string(gpu->index.value);
      add(usual::power_limit, gpu->model, gpu->power_limit_watts);
      add(usual::nvlinks, index, gpu->nvlinks_active);
      add(usual::slot_rate, index, allowed_line_rate(*gpu));
    }
    if (run.ours) add_ports(run.node.ports);
    if (std::ssize(run.node.gpus) != run.node.gpus_installed) return;
    for (const Gpu& gpu : run.node.gpus) {
      add(usual::own_uplink, std::to_string(gpu.index.value),
          std::optional(uplink_sharers(run, gpu) == 1));
    }
  }

  void add_ports(const std::vector<Port>& ports) {
    add(usual::active_ports, "", std::optional(std::ranges::count_if(ports, &Port::active)));
    for (const Port& port : ports) {
      add(usual::port_active, port.name, std::optional(port.active()));
      if (!port.active()) continue;
      add(usual::port_rate, port_and_board(port), port.bits_per_second);
      add(usual::port_slot, port_and_board(port), allowed_pcie_rate(port.pcie));
    }
  }

  void add_evidence(const CaseResult& figure, const CaseInfo& info) {
    if (info.kind == Kind::host_cores) {
      add(usual::cpu_mhz, figure.id(), figure.number(evidence::cpu_mhz));
    } else if (info.is(family::sustained) && info.gpu) {
      const Gpu* gpu = figure.run().node.find_gpu(GpuIndex(*info.gpu));
      if (gpu != nullptr) add(usual::sm_mhz, gpu->model, figure.number(evidence::sm_mhz));
    } else if (info.kind == Kind::bulk_read || info.kind == Kind::file_read) {
      const std::string& label = info.path;
      const Link* link = find_link(figure.run(), figure.text(evidence::link));
      if (link != nullptr) add(usual::link_rate, label, link->bits_per_second);
      const std::string_view transport = figure.text(evidence::transport);
      if (!transport.empty()) add(usual::over_rdma, label, std::optional(transport == word::rdma));
    }
  }

  std::map<std::string, double> usual_values() const {
    std::map<std::string, double> usual;
    for (const auto& [name, by_part] : values_) {
      for (const auto& [of, values] : by_part) {
        double& middle = usual[key_of(name, of)] = upper_median(values);
        if (name == usual::port_active) usual[key_of(usual::port_share, of)] = mean(values);
        // No chassis is built for 3, 5 or 7 of the GPUs that one of its kind has more of.
        if (name == usual::gpus_installed && middle > 1 && std::fmod(middle, 2) == 1) {
          middle = std::min(middle + 1, std::ranges::max(values));
        }
      }
    }
    if (const std::string ports(usual::active_ports); usual[ports] == 0) usual.erase(ports);
    return usual;
  }

 private:
  std::map<std::string_view, std::map<std::string, std::vector<double>, std::less<>>> values_;
};

}  // namespace

std::map<std::string, std::string> stated_texts(const Node& node) {
  std::map<std::string, std::string> texts{{"driver", node.driver},
                                           {"kernel", node.kernel},
                                           {"BIOS", node.bios},
                                           {"governor", node.cpu.governor},
                                           {"iommu", node.iommu}};
  if (node.is_virtual) texts["virtual"] = *node.is_virtual ? "yes" : "no";
  if (node.cpu.cores) texts["cores"] = std::to_string(*node.cpu.cores);
  if (!node.numa.empty()) texts["NUMA nodes"] = std::to_string(node.numa.size());
  for (const Mount& mount : node.mounts) {
    texts[key_of("file system", mount.label)] = mount.type;
    texts[key_of("mount options", mount.label)] = common_options(mount.options);
  }
  for (const Port& port : node.ports) texts[key_of("firmware", port.name)] = port.firmware;
  std::erase_if(texts, [](const auto& entry) { return entry.second.empty(); });
  return texts;
}

double upper_median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

UsualFacts usual_facts(const Fleet& fleet, const NodeType& type) {
  UsualFacts facts;
  Numbers numbers;
  for (const std::size_t place : type.nodes) {
    const FleetNode& node = fleet.nodes[place];
    for (const auto& [name, value] : stated_texts(node.described().node))
      ++facts.texts[name][value];
    numbers.add_machine(node);
    for (const CaseResult& figure : latest_figures(node))
      numbers.add_evidence(figure, fleet.info(figure));
  }
  facts.numbers = numbers.usual_values();
  return facts;
}

std::optional<double> usual_number(const NodeType& type, std::string_view name,
                                   std::string_view of) {
  std::optional<double> best;
  for (const UsualFacts* facts : {&type.usual, type.baseline ? &type.baseline->usual : nullptr}) {
    if (facts == nullptr) continue;
    const auto found = facts->numbers.find(key_of(name, of));
    if (found != facts->numbers.end() && found->second > best) best = found->second;
  }
  return best;
}

std::vector<std::string> differences(const FleetNode& node, const NodeType& type) {
  std::vector<std::string> found;
  for (const auto& [name, own] : stated_texts(node.described().node)) {
    const auto& counts = type.usual.texts.at(name);
    std::string unlike;
    int most = counts.at(own) - 1;
    for (const auto& [value, count] : counts) {
      if (value == own || count <= most) continue;
      most = count;
      unlike = "peers: " + value;
    }
    if (unlike.empty() && type.baseline != nullptr) {
      const auto saved = type.baseline->usual.texts.find(name);
      if (saved != type.baseline->usual.texts.end() && !saved->second.contains(own)) {
        unlike = "baseline: " + saved->second.begin()->first;
      }
    }
    if (!unlike.empty()) found.push_back(fmt::format("{} {} ({})", name, own, unlike));
  }
  return found;
}

int uplink_sharers(const Run& run, const Gpu& gpu) {
  if (gpu.pcie.root_port.empty()) return 1;
  return static_cast<int>(std::ranges::count_if(
      run.node.gpus, [&](const Gpu& other) { return other.pcie.root_port == gpu.pcie.root_port; }));
}

}  // namespace nodegauge::analysis
