#include "suites/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <nodegauge/error.hpp>

#include "base/number_list.hpp"

namespace nodegauge::suites {
namespace {

constexpr std::array<std::string_view, 3> profile_names{"quick", "standard", "full"};

void add_common(CommandLine& flags, Options& options) {
  flags.option("--profile", "quick|standard|full", "How much to measure (default: standard)",
               [&options](const std::string& name) {
                 const auto found = std::ranges::find(profile_names, name);
                 if (found == profile_names.end()) {
                   throw UsageError(fmt::format("'{}' is not one of quick, standard, full", name));
                 }
                 options.profile = static_cast<Profile>(found - profile_names.begin());
               });
  flags.text("--node-type", "LABEL", options.node_type,
             "Compare this node only with others of this label");
}

void add_gpu(CommandLine& flags, Options& options) {
  flags.option("--gpus", "LIST", "Only these GPUs, numbered as `nodegauge info` shows: 0,2-3",
               [&options](const std::string& list) {
                 options.gpus = parse_number_list(list);
                 if (!options.gpus || options.gpus->empty()) {
                   throw UsageError(fmt::format("'{}' is not a list such as 0,2-3", list));
                 }
               });
  flags.flag("--force", options.force, "Measure GPUs on which another process is computing");
}

}  // namespace

const FlagSet common_flags{"What to measure", add_common};
const FlagSet gpu_flags{"GPUs", add_gpu};

std::string_view to_string(Profile profile) { return profile_names.at(static_cast<int>(profile)); }

std::vector<GpuIndex> selected_gpus(const Node& node, const Options& options) {
  std::vector<GpuIndex> selected;
  for (const Gpu& gpu : node.gpus) {
    if (!options.gpus || options.gpus->contains(gpu.index.value)) selected.push_back(gpu.index);
  }
  return selected;
}

void check_gpu_selection(const Node& node, const Options& options) {
  // A node whose driver is down should report that, whatever was asked for.
  if (!options.gpus || node.gpus.empty()) return;
  std::set<int> usable;
  for (const Gpu& gpu : node.gpus) usable.insert(gpu.index.value);
  for (const int wanted : *options.gpus) {
    if (usable.contains(wanted)) continue;
    throw UsageError(fmt::format("--gpus: this job has no gpu:{}; it may use {}", wanted,
                                 format_number_list(usable)));
  }
}

}  // namespace nodegauge::suites
