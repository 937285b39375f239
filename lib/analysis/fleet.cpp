#include "analysis/fleet.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_set>

#include "analysis/conditions.hpp"
#include "analysis/host_list.hpp"
#include "analysis/node_types.hpp"
#include "base/units.hpp"
#include "schema/case_id.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

bool older(const Run* first, const Run* second) {
  const auto key = [](const Run* run) {
    return std::tuple<std::int64_t, std::size_t, const std::string&, const std::string&,
                      std::size_t, const std::string&>(run->started_seconds,
                                                       run->node.job.id.size(), run->node.job.id,
                                                       run->run_id, run->cases.size(), run->file);
  };
  return key(first) < key(second);
}

void describe_cases(Fleet& fleet) {
  const results::Names& names = *fleet.runs.names;
  fleet.cases.resize(names.texts.size());
  std::vector<CaseInfo*> all;
  for (std::uint32_t shape = 0; shape < names.shapes.size(); ++shape) {
    const results::TextId id = names.shapes[shape].id;
    if (fleet.cases[id]) continue;
    fleet.cases[id] = std::make_shared<CaseInfo>(names.texts[id]);
    all.push_back(fleet.cases[id].get());
  }
  std::ranges::sort(all, {},
                    [](const CaseInfo* info) { return std::string_view(info->id.text()); });
  results::Interned<std::string> keys;
  for (std::uint32_t order = 0; CaseInfo* info : all) {
    info->order = order++;
    info->vote = keys.add(info->vote_key()).second;
    info->conditions = keys.add(conditions_key(*info)).second;
  }
}

/// The user of another tool chose its sizes. Of each sweep, reports show the largest that most
/// runs have.
void choose_headline_sizes(Fleet& fleet) {
  std::map<CaseInfo*, int> counts;
  for (const Run& run : fleet.runs.runs) {
    if (!run.imported()) continue;
    for (const CaseResult& figure : run.figures()) {
      CaseInfo& info = *fleet.cases[figure.shape().id];
      if (info.is_in_a_sweep()) counts[&info] += figure.ok() ? 1 : 0;
    }
  }
  std::map<std::string, std::map<double, int>> sweeps;
  const auto sweep_of = [&](const CaseInfo* info) -> auto& {
    return sweeps[CaseId(info->pool).without(id_key::bytes).text()];
  };
  for (const auto& [info, count] : counts) sweep_of(info)[info->bytes] += count;
  for (const auto& [info, count] : counts) {
    const std::map<double, int>& sizes = sweep_of(info);
    const int most = std::ranges::max(sizes | std::views::values);
    const auto shown = std::find_if(sizes.rbegin(), sizes.rend(),
                                    [&](const auto& size) { return 2 * size.second > most; });
    info->headline = shown != sizes.rend() && shown->first == info->bytes;
  }
}

/// How well a run knows the machine. Of other tools, only a dump of the GPUs says much.
int knowledge_of(const Run& run) {
  if (!run.node.cpu.model.empty()) return run.watched() ? 3 : 4;
  if (run.between_nodes()) return -1;
  if (run.imported()) return run.health.before.empty() ? (run.node.gpus.empty() ? 0 : 1) : 2;
  return run.node.gpus.empty() ? 0 : 2;
}

/// What a later run of another tool must have measured to make up for a failed test.
std::string test_of(const CaseId& id) {
  std::string test(id.family_name());
  for (const IdKey& key : {id_key::gpus, id_key::peer, id_key::port, id_key::path})
    test.append(" ").append(id[key].value_or(""));
  return test;
}

/// Partners change from one test of the network to the next, so its newest stands for all.
bool is_superseded(const FleetNode& node, const Run& run) {
  return run.between_nodes() && &run != node.with_others();
}

void look_up_parts(Fleet& fleet) {
  for (const Run& run : fleet.runs.runs) {
    if (const auto [cpu, added] = fleet.cpu_parts.try_emplace(run.node.cpu.model); added)
      cpu->second = fleet.parts->cpu(cpu->first);
    for (const Gpu& each : run.node.gpus) {
      if (const auto [gpu, added] = fleet.gpu_parts.try_emplace(each.model); added)
        gpu->second = fleet.parts->gpu(gpu->first);
    }
  }
}

}  // namespace

const Run& FleetNode::described() const {
  const Run* best = runs.back();
  for (const Run* run : runs | std::views::reverse) {
    if (knowledge_of(*run) > knowledge_of(*best)) best = run;
    if (!best->node.cpu.model.empty() && !best->watched()) break;
  }
  return *best;
}

const Run* FleetNode::with_others() const {
  const auto found = std::ranges::find_if(runs | std::views::reverse, &Run::between_nodes);
  return found == runs.rend() ? nullptr : *found;
}

std::vector<const Gpu*> FleetNode::gpus() const {
  std::map<GpuIndex, const Gpu*> newest;
  const int best = knowledge_of(described());
  for (const Run* run : runs) {
    // Other tools number the GPUs in their own ways.
    if (run->imported() && knowledge_of(*run) < best) continue;
    for (const Gpu& gpu : run->node.gpus) {
      if (!run->watched() || knowledge_of(*run) == best || !newest.contains(gpu.index))
        newest[gpu.index] = &gpu;
    }
  }
  std::vector<const Gpu*> found;
  found.reserve(newest.size());
  for (const auto& [index, gpu] : newest) found.push_back(gpu);
  return found;
}

const FleetNode* Fleet::find_node(std::string_view name) const {
  const auto found = std::ranges::lower_bound(nodes, name, host_before, &FleetNode::name);
  return found != nodes.end() && found->name == name ? &*found : nullptr;
}

Fleet group_runs(results::Runs runs, const Criteria& criteria) {
  Fleet fleet{std::move(runs)};
  describe_cases(fleet);
  choose_headline_sizes(fleet);
  fleet.purchase = criteria.purchase;
  fleet.parts = criteria.parts ? criteria.parts : shipped_parts();
  look_up_parts(fleet);
  std::map<std::string, std::vector<const Run*>, decltype(&host_before)> by_node(host_before);
  for (const Run& run : fleet.runs.runs) by_node[run.node.name].push_back(&run);
  for (auto& [name, own] : by_node) {
    std::ranges::sort(own, older);
    fleet.nodes.push_back({.name = name, .runs = std::move(own)});
  }

  assign_types(fleet, criteria);
  return fleet;
}

std::vector<CaseResult> latest_figures(const FleetNode& node) {
  std::vector<CaseResult> figures;
  figures.reserve(node.runs.back()->cases.size());
  std::unordered_set<results::TextId> seen;
  for (const Run* run : node.runs | std::views::reverse) {
    if (is_superseded(node, *run)) continue;
    for (const results::PackedCase& packed : run->cases) {
      const CaseResult figure(*run, packed);
      if (figure.ok() && (node.runs.size() == 1 || seen.insert(figure.shape().id).second)) {
        figures.push_back(figure);
      }
    }
  }
  return figures;
}

std::vector<CaseResult> open_gaps(const FleetNode& node) {
  std::vector<CaseResult> gaps;
  std::unordered_set<std::string> settled;  // Cases and suites.
  std::set<std::pair<std::string_view, Status>> listed;
  for (const Run* run : node.runs | std::views::reverse) {
    if (is_superseded(node, *run)) continue;
    for (const CaseResult& figure : run->figures()) {
      if (figure.ok() || (figure.error() == errors::no_output && run != node.runs.back())) continue;
      const CaseId id(figure.id());
      // A test that failed at its start may not even have said what it is.
      const bool redone =
          run->imported() &&
          (settled.contains(test_of(id)) ||
           (id[id_key::unknown] && !id[id_key::peer] && settled.contains(std::string(id.suite()))));
      if (!redone && !settled.contains(figure.id()) &&
          listed.emplace(figure.id(), figure.status()).second) {
        gaps.push_back(figure);
      }
    }
    if (run == node.runs.front()) break;
    if (run->between_nodes() || run->watched()) continue;
    if (!run->imported()) settled.insert("node");
    for (const CaseResult& figure : run->figures()) {
      if (!figure.ok() || !settled.insert(figure.id()).second) continue;
      const CaseId id(figure.id());
      settled.emplace(id.suite());
      if (run->imported()) settled.insert(test_of(id));
    }
  }
  std::ranges::stable_sort(gaps, {}, &CaseResult::id);
  return gaps;
}

bool is_same_run(const Run& first, const Run& second) {
  return first.run_id == second.run_id && (first.started == second.started || first.imported());
}

bool is_earlier(const Run& first, const Run& second) {
  return first.started_seconds != 0 && first.started_seconds < second.started_seconds &&
         !is_same_run(first, second);
}

std::optional<CaseResult> earlier_figure(const FleetNode& node, const CaseResult& figure) {
  const Run& own = figure.run();
  for (const Run* run : node.runs | std::views::reverse) {
    if (is_same_run(*run, own) || !older(run, &own) || run->program != own.program) continue;
    for (const CaseResult& other : run->figures()) {
      if (other.ok() && other.shape().id == figure.shape().id && other.unit() == figure.unit() &&
          other.shape().setup == figure.shape().setup) {
        return other;
      }
    }
  }
  return std::nullopt;
}

double usable_cpus(const Run& run) {
  const double listed = run.job_cpu_count > 0 ? run.job_cpu_count : run.node_cpu_count;
  const double quota = run.node.job.cpu_quota.value_or(listed);
  return listed > 0 ? std::min(listed, quota) : quota;
}

bool is_far_from(const Run& run, std::optional<NumaId> numa) {
  if (!numa) return false;
  const std::vector<NumaId>& allowed = run.node.job.numa;
  const auto home = std::ranges::find(run.node.numa, *numa, &NumaNode::id);
  if (home == run.node.numa.end()) return false;
  if (!allowed.empty() && home->memory_bytes > 0U && std::ranges::count(allowed, *numa) == 0) {
    return true;
  }
  const auto place = home - run.node.numa.begin();
  return run.job_cpu_count > 0 && !run.numa_cpus[place].empty() && run.job_cpus_on_numa[place] == 0;
}

int gpus_installed(const Run& run) {
  return run.node.gpus_installed.value_or(static_cast<int>(run.node.gpus.size()));
}

const Mount* find_mount(const Run& run, std::string_view label) {
  const auto found = std::ranges::find(run.node.mounts, label, &Mount::label);
  return found == run.node.mounts.end() ? nullptr : &*found;
}

bool is_local_path(const Run& run, std::string_view label) {
  const Mount* mount = find_mount(run, label);
  return mount != nullptr && mount->shared == false;
}

const Port* port_of(const Run& run, const CaseInfo& info) {
  return info.kind == Kind::port ? run.node.find_port(info.port) : nullptr;
}

bool shares_a_switch(const Run& run, const Port& port) {
  const Gpu* gpu = port.gpu ? run.node.find_gpu(*port.gpu) : nullptr;
  return gpu != nullptr && !port.pcie.root_port.empty() &&
         gpu->pcie.root_port == port.pcie.root_port;
}

const Link* find_link(const Run& run, std::string_view name) {
  const auto found = std::ranges::find(run.node.links, name, &Link::name);
  return found == run.node.links.end() || name.empty() ? nullptr : &*found;
}

std::optional<double> allowed_line_rate(const Gpu& gpu) {
  return gpu.host_link == "nvlink" ? std::nullopt : allowed_pcie_rate(gpu.pcie);
}

}  // namespace nodegauge::analysis
