#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/case_info.hpp"
#include "analysis/criteria.hpp"
#include "results/runs.hpp"

namespace nodegauge::analysis {

using results::CaseResult;
using results::Run;

struct FleetNode {
  std::string name;
  std::size_t type = 0;          ///< Its place in `Fleet::types`.
  std::vector<const Run*> runs;  ///< Oldest first.
  /// Only its file's name tells it from the others of its type, which may be the same machine.
  bool may_be_no_peer = false;

  /// The newest of the runs that describe the machine best.
  const Run& described() const;
  /// The newest of the runs with other nodes, or null.
  const Run* with_others() const;
  /// Each GPU that any run had, as the newest of them saw it, in order of index.
  std::vector<const Gpu*> gpus() const;
};

struct NodeType {
  std::string name;
  std::vector<std::size_t> nodes;  ///< Places in `Fleet::nodes`.
  UsualFacts usual;
  const BaselineType* baseline = nullptr;  ///< Only while the `Criteria` live.
};

/// Runs by node, and nodes by type, each in order of name.
struct Fleet {
  results::Runs runs;
  std::vector<FleetNode> nodes;
  std::vector<NodeType> types;
  /// Each case id of the runs is parsed once. By its `TextId`, and null for other texts.
  std::vector<std::shared_ptr<CaseInfo>> cases;
  std::optional<Purchase> purchase;
  std::shared_ptr<const PartTable> parts;
  /// Its row for each model of the runs, or null.
  std::map<std::string, const GpuPart*> gpu_parts;
  std::map<std::string, const CpuPart*> cpu_parts;

  const GpuPart* part(const Gpu& gpu) const { return gpu_parts.at(gpu.model); }
  const CpuPart* part(const Cpu& cpu) const { return cpu_parts.at(cpu.model); }
  /// Null if no run is of a node of that name.
  const FleetNode* find_node(std::string_view name) const;
  const CaseInfo& info(const CaseResult& figure) const { return *cases[figure.shape().id]; }
};

Fleet group_runs(results::Runs runs, const Criteria& criteria);

/// The newest figure of each case.
std::vector<CaseResult> latest_figures(const FleetNode& node);

/// The cases that gave no figure, unless a newer run has made up for them.
std::vector<CaseResult> open_gaps(const FleetNode& node);

/// Whether two files hold one run.
bool is_same_run(const Run& first, const Run& second);
/// Whether `first` is known to have started before `second`.
bool is_earlier(const Run& first, const Run& second);

/// The same case, measured in the same way in the run before.
std::optional<CaseResult> earlier_figure(const FleetNode& node, const CaseResult& figure);

/// The CPUs that a job could keep busy, or 0 where unknown.
double usable_cpus(const Run& run);

/// Whether a job had neither cores nor memory on a card's NUMA node, or only one of them.
bool is_far_from(const Run& run, std::optional<NumaId> numa);
inline bool is_far_from(const Run& run, const Gpu& gpu) { return is_far_from(run, gpu.numa); }

/// The GPUs of the whole node, as far as it shows them.
int gpus_installed(const Run& run);

const Mount* find_mount(const Run& run, std::string_view label);
/// Whether the path with that label is known to be on a file system of the node's own.
bool is_local_path(const Run& run, std::string_view label);
/// The port that a case of one node tests, or null.
const Port* port_of(const Run& run, const CaseInfo& info);
/// Whether a port reaches its nearest GPU without crossing the processor.
bool shares_a_switch(const Run& run, const Port& port);
const Link* find_link(const Run& run, std::string_view name);

/// Bytes per second of the best link that a card and its slot allow.
std::optional<double> allowed_line_rate(const Gpu& gpu);

}  // namespace nodegauge::analysis
