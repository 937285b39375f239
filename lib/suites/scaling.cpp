#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/case_id.hpp"
#include "base/units.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::suites {
namespace {

void add_flags(CommandLine& flags, Options& options) {
  ScalingRequest& request = options.scaling;
  const auto either = [&](const char* name, const std::string& usual, const std::string& other,
                          bool& target, bool other_means, const std::string& help) {
    flags.option(name, usual + "|" + other, help, [=, &target](const std::string& text) {
      if (text != usual && text != other)
        throw UsageError(fmt::format("'{}' is not one of {}, {}", text, usual, other));
      target = (text == other) == other_means;
    });
  };
  const auto count = [&](const char* name, int& target, int least, int most, const char* help) {
    flags.option(
        name, "N", fmt::format("{} (default: {})", help, target),
        [=, &target](const std::string& text) { target = integer_argument(text, least, most); });
  };
  either("--workers", "processes", "threads", request.threads, true, "What drives each GPU");
  either("--binding", "near", "none", request.bind, false,
         "Whether workers are bound near their GPU");
  either("--mode", "weak", "strong", request.strong, true,
         "A batch for each GPU, or one split among them");
  count("--workers-per-gpu", request.workers_per_gpu, 1, 8, "Workers on each card");
  flags.option("--batch-bytes", "SIZE", "The size of a batch (default: 16M)",
               [&request](const std::string& text) {
                 request.batch_bytes = bytes_argument(text, 4 * kib, 16 * gib);
               });
  count("--host-passes", request.host_passes, 0, 1000, "How often the CPU generates each batch");
  count("--gpu-rounds", request.gpu_rounds, 1, 1 << 20,
        "Multiply-adds for each 8 bytes of a batch");
  count("--steps", request.steps, 1, 10000, "Steps in a sample");
}

const FlagSet scaling_flags{"Scaling", add_flags};

std::string variants_of(std::string id, const ScalingRequest& request) {
  std::map<std::string, std::string> variants;
  if (!request.bind) variants["binding"] = "none";
  if (request.strong) variants["mode"] = "strong";
  if (request.all_reduce_each_step) variants["sync"] = "all_reduce";
  if (request.threads) variants["workers"] = "threads";
  if (request.workers_per_gpu > 1)
    variants["workers_per_gpu"] = std::to_string(request.workers_per_gpu);
  return with_variants(std::move(id), variants);
}

/// For a core that generates 6 GB/s, a PCIe 4 link and 20 TFLOP/s.
Seconds estimate(const ScalingRequest& request) {
  const auto bytes = static_cast<double>(request.batch_bytes);
  const double host = request.host_passes * bytes / 6e9;
  const double transfer = 2 * bytes / 25e9;
  const double compute = bytes / 4 * request.gpu_rounds / 20e12;
  const std::array step{host, transfer, compute, transfer, host + transfer + compute};
  return Seconds(0.05 + (3 * request.steps + 2) * step.at(static_cast<int>(request.stage)));
}

class Planner {
 public:
  Planner(const Node& node, const Options& options)
      : base_(options.scaling), gpus_(selected_gpus(node, options)) {
    // GPUs that others use come last, so that they cost only the largest counts.
    std::ranges::stable_partition(gpus_, [&](GpuIndex gpu) {
      return options.force || node.find_gpu(gpu)->other_processes <= 0;
    });
  }

  std::size_t all() const { return gpus_.size(); }

  /// 1, 2, 4 and so on, and all.
  std::vector<std::size_t> counts() const {
    std::vector<std::size_t> counts;
    for (std::size_t count = 1; count < all(); count *= 2) counts.push_back(count);
    counts.push_back(all());
    return counts;
  }

  void add(Stage stage, std::size_t count, Rank rank, void (*vary)(ScalingRequest&) = nullptr) {
    static constexpr std::array names{"host", "transfer", "compute", "all_reduce", "step"};
    ScalingRequest request = base_;
    request.stage = stage;
    request.gpus.assign(gpus_.begin(), gpus_.begin() + static_cast<std::ptrdiff_t>(count));
    if (vary != nullptr) vary(request);
    if (stage == Stage::host && request.host_passes == 0) return;
    add(fmt::format("scaling/{}/gpus:{}", names.at(static_cast<int>(stage)), count), request, rank);
  }

  void add_pairs() {
    ScalingRequest request = base_;
    request.stage = Stage::transfer;
    for (const GpuIndex first : gpus_) {
      for (const GpuIndex second : gpus_) {
        if (first >= second) continue;
        request.gpus = {first, second};
        add(fmt::format("scaling/pair/gpu:{}/with:{}", first.value, second.value), request,
            Rank::lengthy);
      }
    }
  }

  std::vector<Group> groups;

 private:
  void add(const std::string& stem, const ScalingRequest& request, Rank rank) {
    const std::string id = variants_of(stem, request);
    if (std::ranges::any_of(groups, [&](const Group& group) { return group.ids[0] == id; })) return;
    groups.push_back(single(id, estimate(request), rank, [request](Session& session) {
      return measure_scaling(session, request);
    }));
  }

  ScalingRequest base_;
  std::vector<GpuIndex> gpus_;
};

std::vector<Group> plan(const Node& node, const Options& options) {
  Planner planner(node, options);
  const std::size_t all = planner.all();
  if (all == 0) return {};
  if (options.profile == Profile::quick) {
    for (const std::size_t count : {std::size_t{1}, all})
      planner.add(Stage::step, count, Rank::detail);
    return planner.groups;
  }

  const bool full = options.profile == Profile::full;
  const auto synced = [](ScalingRequest& request) { request.all_reduce_each_step = true; };
  const auto unbound = [](ScalingRequest& request) { request.bind = false; };
  for (const std::size_t count : planner.counts()) {
    for (const Stage stage : {Stage::host, Stage::transfer, Stage::compute, Stage::step})
      planner.add(stage, count, Rank::detail);
  }
  for (const std::size_t count : planner.counts()) {
    if (count == 1 && all > 1) continue;
    planner.add(Stage::all_reduce, count, Rank::lengthy);
    if (full || count == all) planner.add(Stage::step, count, Rank::lengthy, synced);
  }
  if (full) planner.add_pairs();
  for (const std::size_t count : planner.counts()) {
    if (full || count == all) planner.add(Stage::step, count, Rank::lengthy, unbound);
  }
  if (!full) return planner.groups;
  for (const std::size_t count : planner.counts()) {
    planner.add(Stage::step, count, Rank::lengthy,
                [](ScalingRequest& request) { request.strong = true; });
  }
  for (const std::size_t count : planner.counts()) {
    planner.add(Stage::step, count, Rank::lengthy,
                [](ScalingRequest& request) { request.threads = true; });
  }
  return planner.groups;
}

}  // namespace

const Suite scaling_suite{
    .name = "scaling",
    .summary = "Runs a data-parallel step, and each of its stages alone, on 1 to N GPUs at once.",
    .example = "nodegauge-scaling --batch-bytes 64M --host-passes 4 --benchmark_filter=step",
    .flags = {&gpu_flags, &scaling_flags},
    .needs_gpu = true,
    .plan = plan};

}  // namespace nodegauge::suites
