#include "analysis/advice.hpp"

#include <algorithm>
#include <map>

#include "analysis/advice/topics.hpp"
#include "analysis/usual_facts.hpp"

namespace nodegauge::analysis {
namespace {

int gpus_of(const NodeType& type, const advice::AdviceInputs& inputs) {
  if (const auto installed = usual_number(type, usual::gpus_installed); installed > 0) {
    return static_cast<int>(*installed);
  }
  // A guest or a container may show its GPUs to the driver alone.
  std::size_t most = 0;
  for (const FleetNode* node : inputs.nodes) most = std::max(most, node->gpus().size());
  return static_cast<int>(most);
}

JobRequest job_for(int cores, const std::vector<const TypeAdvice*>& types) {
  JobRequest job{.cores = cores};
  bool fits_socket = true;
  for (const TypeAdvice* type : types) {
    job.near_gpu |= type->binding.pays == true;
    job.has_threads |= type->cores.has_threads;
    fits_socket &= cores <= type->cores.socket_cores;
  }
  // A job that wants more cores beside its GPU than a socket has would never start.
  job.near_gpu &= fits_socket;
  return job;
}

TypeAdvice advise_type(const Comparison& comparison, std::size_t place,
                       const AdviceRequest& request) {
  const NodeType& type = comparison.fleet.types[place];
  TypeAdvice found{.group = comparison.verdict.groups[place]};
  const advice::AdviceInputs inputs = advice::find_inputs(comparison, type, found);
  found.gpus = gpus_of(type, inputs);
  advice::advise_cores(inputs, request, found);
  advice::advise_checkpoints(inputs, request, found);
  if (found.gpus == 0) {
    found.left_out.push_back({"all that needs a GPU", "these nodes have none", "nodegauge run"});
    return found;
  }
  advice::advise_binding(inputs, found);
  advice::advise_pinning(inputs, found);
  if (request.offload) advice::advise_offload(inputs, *request.offload, found);
  if (const auto cores = found.cores.request;
      cores && cores <= found.cores.node_cores.value_or(*cores)) {
    found.job = job_for(*cores, {&found});
  }
  return found;
}

std::optional<CommonAdvice> common_advice(const Advice& advice) {
  std::vector<const TypeAdvice*> types;
  for (const TypeAdvice& type : advice.types) {
    if (type.cores.fair_share) types.push_back(&type);
  }
  if (types.size() < 2) return std::nullopt;
  const TypeAdvice* tightest =
      std::ranges::min(types, {}, [](const TypeAdvice* type) { return *type->cores.fair_share; });
  CommonAdvice common{*tightest->cores.fair_share, tightest->group.type};
  if (advice.request.min_cores_per_gpu > common.largest_fit) return common;
  int most = 0;
  for (const TypeAdvice* type : types) most = std::max(most, *type->cores.request);
  common.job = job_for(std::min(most, common.largest_fit), types);
  return common;
}

std::string usual_scheduler(const Fleet& fleet) {
  std::map<std::string, int> counts;
  for (const Run& run : fleet.runs.runs) {
    if (!run.node.job.scheduler.empty()) ++counts[run.node.job.scheduler];
  }
  const auto most = std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  return most == counts.end() ? "" : most->first;
}

}  // namespace

Advice advise(const Comparison& comparison, const AdviceRequest& request) {
  const Fleet& fleet = comparison.fleet;
  Advice advice{.request = request, .scheduler = usual_scheduler(fleet)};
  const auto is_ours = [&](std::size_t node) { return fleet.nodes[node].described().ours; };
  for (std::size_t type = 0; type < fleet.types.size(); ++type) {
    if (std::ranges::any_of(fleet.types[type].nodes, is_ours)) {
      advice.types.push_back(advise_type(comparison, type, request));
    }
  }
  advice.common = common_advice(advice);
  return advice;
}

}  // namespace nodegauge::analysis
