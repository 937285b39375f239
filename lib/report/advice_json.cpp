#include <array>

#include "report/advice.hpp"
#include "report/formats.hpp"

namespace nodegauge::report {
namespace {

using namespace analysis;

/// The version of the JSON advice.
constexpr int advice_format = 1;

Facts cores_facts(const CoreAdvice& cores) {
  static constexpr std::array bases{"knee", "fair_share", "site_minimum"};
  Value::List knees;
  for (const Knee& knee : cores.knees) {
    knees.emplace_back(Facts{{"path", knee.path},
                             {"cores", knee.cores},
                             {"at_least", knee.at_least},
                             {"bytes_per_second", knee.bytes_per_second},
                             {"limited_by", unless_empty(knee.limited_by)},
                             {"synthetic", knee.synthetic},
                             {"cpu_ns_per_byte", knee.cpu_ns_per_byte},
                             {"host_only", knee.host_only},
                             {"cached", knee.cached}});
  }
  return {{"request", cores.request},
          {"basis", cores.request ? Value(bases.at(static_cast<int>(cores.basis))) : Value()},
          {"fair_share", cores.fair_share},
          {"knees", knees}};
}

Facts binding_facts(const BindingAdvice& binding) {
  Value::List gpus;
  for (const Binding& gpu : binding.gpus) {
    gpus.emplace_back(Facts{{"gpu", gpu.gpu},
                            {"pci", unless_empty(gpu.pci)},
                            {"command", numactl_line(gpu)},
                            {"h2d_gain", gpu.h2d_gain},
                            {"d2h_gain", gpu.d2h_gain}});
  }
  return {{"pays", binding.one_numa_node ? false : binding.pays},
          {"gpus", gpus},
          {"step_gain", binding.step_gain}};
}

Facts pinning_facts(const PinningAdvice& pinning) {
  return {{"pays", pinning.pays_from.has_value()},
          {"from_bytes", pinning.pays_from},
          {"not_at_bytes", pinning.not_at},
          {"bytes", pinning.bytes},
          {"pinned_bytes_per_second", pinning.pinned_bytes_per_second},
          {"pageable_bytes_per_second", pinning.pageable_bytes_per_second},
          {"seconds_per_gib", pinning.seconds_per_gib},
          {"copies_to_repay", pinning.copies_to_repay}};
}

Facts type_facts(const TypeAdvice& type, std::string_view scheduler) {
  Value::List break_even;
  for (const BreakEven& even : type.break_even) {
    break_even.emplace_back(Facts{{"memory", even.memory},
                                  {"copy_seconds", even.copy_seconds},
                                  {"possible", even.speed_up.has_value()},
                                  {"speed_up", even.speed_up}});
  }
  Value::List checkpoints;
  for (const CheckpointTime& time : type.checkpoints) {
    checkpoints.emplace_back(Facts{{"path", time.path},
                                   {"writers", time.writers},
                                   {"bytes_per_second", time.bytes_per_second},
                                   {"seconds", time.seconds},
                                   {"shared", time.shared}});
  }
  Value::List left_out;
  for (const Omission& omission : type.left_out) {
    left_out.emplace_back(Facts{
        {"topic", omission.topic}, {"reason", omission.reason}, {"command", omission.command}});
  }
  Value::List set_aside;
  for (const Finding& fault : type.set_aside) {
    set_aside.emplace_back(
        Facts{{"node", fault.node}, {"component", fault.component}, {"cause", fault.cause}});
  }
  return {{"type", type.group.type},
          {"nodes", type.group.nodes},
          {"cores", type.cores.node_cores},
          {"gpus", type.gpus},
          {"cores_per_gpu", cores_facts(type.cores)},
          {"binding", type.gpus > 0 ? binding_facts(type.binding) : Value()},
          {"pinning", type.pinning ? pinning_facts(*type.pinning) : Value()},
          {"break_even", break_even},
          {"checkpoints", checkpoints},
          {"job_lines", type.job ? job_lines(*type.job, scheduler) : Value()},
          {"left_out", left_out},
          {"set_aside", set_aside},
          {"crowded", type.crowded}};
}

}  // namespace

Value to_value(const Advice& advice, std::string_view scheduler) {
  Value::List types;
  for (const TypeAdvice& type : advice.types) types.emplace_back(type_facts(type, scheduler));
  Facts document{
      {"format", advice_format},
      {"scheduler", scheduler},
      {"min_cores_per_gpu", advice.request.min_cores_per_gpu},
      {"checkpoint_bytes", advice.request.checkpoint_bytes.value_or(usual_checkpoint_bytes)},
      {"types", types}};
  if (const auto& common = advice.common) {
    document.set("any_type",
                 Facts{{"largest_fit", common->largest_fit},
                       {"tightest_type", common->tightest},
                       {"request", common->job ? common->job->cores : Value()},
                       {"job_lines", common->job ? job_lines(*common->job, scheduler) : Value()}});
  }
  return document;
}

}  // namespace nodegauge::report
