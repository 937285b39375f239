#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/advice/topics.hpp"
#include "base/number_list.hpp"
#include "base/statistics.hpp"

namespace nodegauge::analysis::advice {
namespace {

/// A smaller gain is within the noise, and not worth a longer wait for the right cores.
constexpr double least_binding_gain = 1.05;

/// The NUMA node nearest to `home` of those whose place in the run's list `usable` takes.
template <class Usable>
std::optional<int> nearest(const Run& run, NumaId home, Usable usable) {
  const std::vector<NumaNode>& all = run.node.numa;
  const auto origin = std::ranges::find(all, home, &NumaNode::id);
  if (origin == all.end()) return std::nullopt;
  std::vector<std::tuple<bool, int, int>> candidates;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool known = i < origin->distances.size();
    if (!usable(i) || (all[i].id != home && !known)) continue;
    candidates.emplace_back(all[i].id != home, known ? origin->distances[i] : 0, all[i].id.value);
  }
  if (candidates.empty()) return std::nullopt;
  return std::get<2>(std::ranges::min(candidates));
}

/// For each GPU, where most nodes have it. `unplaced` gets those that no node could place.
std::vector<Binding> place_gpus(const Grounds& grounds, std::set<int>& unplaced) {
  std::map<int, std::map<std::tuple<int, int, std::string>, int>> votes;
  for (const FleetNode* node : grounds.nodes) {
    const Run& run = node->described();
    for (const Gpu* gpu : node->gpus()) {
      unplaced.insert(gpu->index.value);
      if (!gpu->numa) continue;
      const auto cpus = nearest(run, *gpu->numa, [&](auto i) { return !run.numa_cpus[i].empty(); });
      const auto memory =
          nearest(run, *gpu->numa, [&](auto i) { return run.node.numa[i].memory_bytes != 0U; });
      if (cpus && memory) ++votes[gpu->index.value][{*cpus, *memory, gpu->pci}];
    }
  }
  std::vector<Binding> bindings;
  for (const auto& [gpu, places] : votes) {
    const auto& [cpus, memory, pci] =
        std::ranges::max_element(places, {}, [](const auto& vote) { return vote.second; })->first;
    bindings.push_back({.gpu = gpu, .pci = pci, .cpu_node = cpus, .memory_node = memory});
    unplaced.erase(gpu);
  }
  return bindings;
}

/// The ratios of bound to unbound speed, by family and by the GPU or the number of GPUs.
using Gains = std::map<std::pair<std::string_view, int>, std::vector<double>>;

Gains find_gains(const std::vector<Sample>& samples) {
  constexpr std::string_view unbound = "/binding:none";
  // Where pages could not be placed, "local" and "remote" may be the same memory.
  const auto is_placed = [](const Sample& sample) {
    return sample.figure.text("placement") != "unknown" && sample.figure.number("bound") != 0;
  };
  std::map<std::pair<const FleetNode*, std::string_view>, const Sample*> near;
  for (const Sample& sample : samples) {
    const CaseInfo& info = *sample.info;
    const bool is_step = info.kind == Kind::scaling && info.plain;
    if ((is_step || (info.fills_link() && info.place == "local")) && is_placed(sample)) {
      near[{sample.node, info.id}] = &sample;
    }
  }
  Gains gains;
  for (const Sample& far : samples) {
    const CaseInfo& info = *far.info;
    std::string id;
    if (info.fills_link() && info.place == "remote" && is_placed(far)) {
      id = id_with(info, "numa", "local");
    } else if (info.id.ends_with(unbound)) {
      id = info.id.substr(0, info.id.size() - unbound.size());
    }
    const auto twin = near.find({far.node, id});
    if (twin == near.end()) continue;
    const Figure& bound = twin->second->figure;
    // Steps depend on the job's share, which only one run is sure to keep.
    if (bound.setup() != far.figure.setup() || bound.unit() != far.figure.unit() ||
        (!info.gpu && &bound.run() != &far.figure.run())) {
      continue;
    }
    gains[{info.family, info.gpu.value_or(info.count)}].push_back(bound.speed() /
                                                                  far.figure.speed());
  }
  return gains;
}

}  // namespace

void advise_binding(const Grounds& grounds, TypeAdvice& advice) {
  BindingAdvice& binding = advice.binding;
  const auto undivided = std::ranges::count_if(
      grounds.nodes, [](const FleetNode* node) { return node->described().node.numa.size() == 1; });
  binding.one_numa_node = 2 * undivided > std::ssize(grounds.nodes);
  if (binding.one_numa_node) return;

  std::set<int> unplaced;
  binding.gpus = place_gpus(grounds, unplaced);
  const Gains gains = find_gains(grounds.samples);
  const auto gain = [&](std::string_view family, int of) -> std::optional<double> {
    const auto found = gains.find({family, of});
    if (found == gains.end()) return std::nullopt;
    const double ratio = median(found->second);
    binding.pays = binding.pays == true || ratio >= least_binding_gain;
    return ratio;
  };
  std::set<int> unmeasured;
  for (Binding& gpu : binding.gpus) {
    gpu.h2d_gain = gain("memcpy/h2d", gpu.gpu);
    gpu.d2h_gain = gain("memcpy/d2h", gpu.gpu);
    if (!gpu.h2d_gain && !gpu.d2h_gain) unmeasured.insert(gpu.gpu);
  }
  for (const auto& [key, ratios] : gains) {
    if (key.first == "scaling/step") binding.step_gpus = key.second;
  }
  binding.step_gain = gain("scaling/step", binding.step_gpus);

  if (!unplaced.empty()) {
    advice.left_out.push_back({"binding of gpu:" + format_number_list(unplaced),
                               "the results name no NUMA node for it", "nodegauge info"});
  }
  if (std::ssize(binding.gpus) + std::ssize(unplaced) < advice.gpus) {
    advice.left_out.push_back({"binding of each GPU", "some were in no job", measure_copies});
  }
  if (!unmeasured.empty()) {
    advice.left_out.push_back({"gain of binding gpu:" + format_number_list(unmeasured),
                               "there are no usable copies from both near and far memory",
                               measure_copies});
  }
}

}  // namespace nodegauge::analysis::advice
