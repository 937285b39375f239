#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/table.hpp"
#include "analysis/gpu_health.hpp"
#include "analysis/xids.hpp"
#include "base/text.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

// From these counts on a card is worn out, by DCGM's DcgmGPUHardwareLimits.h.
constexpr std::uint64_t too_many_remapped_rows = 512;
constexpr std::uint64_t too_many_retired_pages = 63;

/// All that is known of one GPU's memory.
struct MemorySigns {
  Gaps stopped;  ///< The cases that an uncorrectable error ended.
  double uncorrected_under_load = 0;
  double corrected_under_load = 0;
  std::vector<std::string> loads;  ///< The cases during which those counts rose.
  const GpuHealth* health = nullptr;
};

std::vector<std::string> signs_of_wear(const GpuHealth& health) {
  std::vector<std::string> signs;
  if (health.latest(&PartState::remap_failed) > 0U) {
    signs.emplace_back("a bad row of memory could not be remapped");
  }
  if (health.latest(&PartState::sram_threshold_exceeded) > 0U) {
    signs.emplace_back("its uncorrectable errors in SRAM have passed NVIDIA's threshold");
  }
  if (const auto rows = health.latest(&PartState::remapped_rows); rows >= too_many_remapped_rows) {
    signs.push_back(fmt::format("{} rows of memory have been remapped, where DCGM's limit is {}",
                                *rows, too_many_remapped_rows));
  }
  if (const auto pages = health.latest(&PartState::retired_pages);
      pages >= too_many_retired_pages) {
    signs.push_back(fmt::format("{} pages of memory have been retired, where DCGM's limit is {}",
                                *pages, too_many_retired_pages));
  }
  return signs;
}

/// The count starts again whenever the driver is loaded, which may be in the middle of a run.
std::uint64_t uncorrected_errors(const GpuHealth& health) {
  return std::max(health.before->uncorrected_memory_errors.number(),
                  health.after->uncorrected_memory_errors.number())
      .value_or(0);
}

/// An error of this very run, in words. Empty if there was none.
std::string fresh_error(const MemorySigns& memory) {
  if (!memory.stopped.empty()) {
    return fmt::format("an uncorrectable memory error stopped {}: {}",
                       case_title(memory.stopped.front().id()), why(memory.stopped.front()));
  }
  if (memory.uncorrected_under_load > 0) {
    return fmt::format("the count of uncorrected memory errors rose by {:.0f} under load",
                       memory.uncorrected_under_load);
  }
  const std::uint64_t count =
      memory.health != nullptr ? memory.health->growth(&PartState::uncorrected_memory_errors) : 0;
  if (count == 0) return {};
  return fmt::format("the count of uncorrected memory errors rose by {} during the run", count);
}

/// Returns whether there was any.
bool report_harm(RuleContext& context, const Component& gpu, const MemorySigns& memory) {
  const GpuHealth* health = memory.health;
  std::vector<std::string> signs;
  if (health != nullptr) signs = signs_of_wear(*health);
  const bool worn = !signs.empty();
  const std::string fresh = fresh_error(memory);
  if (!fresh.empty()) {
    signs.insert(signs.begin(), fresh);
  } else if (health != nullptr && uncorrected_errors(*health) > 0) {
    signs.push_back(
        fmt::format("the count of uncorrected memory errors since the driver was loaded is {}",
                    uncorrected_errors(*health)));
  }
  if (signs.empty()) return false;

  bool broken = !fresh.empty();
  if (health != nullptr) {
    std::ranges::move(recovery_signs(*health), std::back_inserter(signs));
    if (!health->xids.empty()) signs.push_back(describe_xids(health->xids));
    broken |= health->out_of_service() || xid_severity(health->xids) == Severity::fail;
  }
  std::vector<std::string> cases = ids_of(memory.stopped);
  cases.insert(cases.end(), memory.loads.begin(), memory.loads.end());
  if (broken && (health != nullptr || !memory.stopped.empty())) {
    // Such an error spoils the GPU's context, so whatever else failed there is its echo.
    const Run& run = memory.stopped.empty() ? *health->run : memory.stopped.front().run();
    std::ranges::move(ids_of(take_echoes(context, gpu, run)), std::back_inserter(cases));
  }
  context.report({.component = gpu,
                  .severity = Severity::fail,
                  .evidence = join(signs, "; ") + ".",
                  .action = worn ? "Drain the node, and have the GPU replaced." : "",
                  .cases = std::move(cases)});
  return true;
}

void report_harmless(RuleContext& context, const Component& gpu, const MemorySigns& memory) {
  std::vector<std::string> signs;
  if (memory.corrected_under_load > 0) {
    signs.push_back(fmt::format("the count of corrected memory errors rose by {:.0f} under load",
                                memory.corrected_under_load));
  }
  // A repair that is still pending is another cause's.
  if (memory.health != nullptr && recovery_signs(*memory.health).empty()) {
    std::vector<std::string> counts;
    for (const auto& [reading, name] :
         {std::pair{&PartState::lifetime_uncorrected_errors, "uncorrected errors"},
          std::pair{&PartState::remapped_rows, "remapped rows"},
          std::pair{&PartState::retired_pages, "retired pages"}}) {
      const auto count = memory.health->latest(reading);
      if (count > 0U) counts.push_back(fmt::format("{} ({})", name, *count));
    }
    if (!counts.empty()) signs.push_back("earlier in its life it had " + join(counts, " and "));
  }
  if (signs.empty()) return;
  context.report({.component = gpu,
                  .severity = Severity::info,
                  .evidence = join(signs, "; ") + ".",
                  .action = "Nothing needs repair now. Watch whether the counts keep rising.",
                  .cases = memory.loads});
}

void find_gpu_memory_errors(RuleContext& context) {
  std::map<Component, MemorySigns> by_gpu;
  const std::vector<GpuHealth> cards = gpu_health(context.node);
  for (const GpuHealth& health : cards) by_gpu[health.component].health = &health;
  for (const Assessment& reading : context.readings) {
    const double uncorrected = reading.figure.number(evidence::new_memory_errors).value_or(0);
    const double corrected = reading.figure.number(evidence::new_corrected_errors).value_or(0);
    if (uncorrected <= 0 && corrected <= 0) continue;
    MemorySigns& memory = by_gpu[reading.info->component];
    memory.uncorrected_under_load += uncorrected;
    memory.corrected_under_load += corrected;
    memory.loads.push_back(reading.info->id.text());
  }
  const auto is_stopped = [](const CaseResult& gap) {
    return gap.error() == errors::gpu_memory_errors;
  };
  // A case of no single GPU, or the driver's start, goes with the GPU that counted an error.
  const auto counted = std::ranges::find_if(
      cards, [](const GpuHealth& health) { return uncorrected_errors(health) > 0; });
  for (const auto& [part, gaps] : by_component(context.fleet, take_gaps(context, is_stopped))) {
    Gaps& stopped =
        by_gpu[part.is_node() && counted != cards.end() ? counted->component : part].stopped;
    stopped.insert(stopped.end(), gaps.begin(), gaps.end());
  }
  for (const auto& [gpu, memory] : by_gpu) {
    if (!report_harm(context, gpu, memory)) report_harmless(context, gpu, memory);
  }
}

}  // namespace

const Cause cause::gpu_memory_errors{
    .id = "gpu_memory_errors",
    .area = area::gpu,
    .remedy = "Drain the node, and have the GPU reset; if errors return, it needs replacing.",
    .rule = find_gpu_memory_errors,
    .merge = Cause::Merge::never,
    .certain = true,
    .standing = true};

}  // namespace nodegauge::analysis
