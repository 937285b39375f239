#include <fmt/format.h>

#include <cmath>
#include <map>

#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/advice.hpp"
#include "report/overview.hpp"

namespace nodegauge::report {
namespace {

using namespace analysis;

template <class... Values>
std::string line(fmt::format_string<Values...> pattern, Values&&... values) {
  return printable(fmt::format(pattern, std::forward<Values>(values)...)) + "\n";
}

std::string knee_text(const Knee& knee) {
  static const std::map<std::string, std::string> limits{
      {"gpu", ", where the GPU is the limit"}, {"storage", ", where storage is the limit"}};
  const auto limit = limits.find(knee.limited_by);
  std::vector<std::string> notes;
  if (knee.synthetic) {
    notes.emplace_back("synthetic: the CPU cost is not your loader's");
  } else if (knee.cpu_ns_per_byte) {
    notes.push_back(fmt::format("at your cost of {:g} ns a byte", *knee.cpu_ns_per_byte));
  }
  if (knee.host_only) notes.emplace_back("without a GPU");
  if (knee.cached) notes.emplace_back("read from the node's cache");
  return line("  knee          {}{}, for {} from {}{}", knee.at_least ? "at least " : "",
              knee.cores, format_si(knee.bytes_per_second, "B/s"), knee.path,
              knee.at_least           ? ", and still rising"
              : limit != limits.end() ? limit->second
                                      : "") +
         (notes.empty() ? "" : line("                ({})", join(notes, "; ")));
}

std::string request_words(const CoreAdvice& cores) {
  if (!cores.request) return "";
  if (cores.basis == CoreAdvice::Basis::knee) {
    const Knee& knee = cores.knees.front();
    return fmt::format(": ask for {}{}, the {}knee", knee.at_least ? "at least " : "",
                       *cores.request, knee.synthetic ? "synthetic " : "");
  }
  return fmt::format(": ask for {}, {}", *cores.request,
                     cores.basis == CoreAdvice::Basis::site_minimum ? "the site's minimum"
                     : cores.knees.empty() ? "the fair share, since no knee is known"
                                           : "the fair share; more would leave GPUs without cores");
}

std::string cores_text(const TypeAdvice& type, const AdviceRequest& request) {
  const CoreAdvice& cores = type.cores;
  if (!cores.request && cores.knees.empty()) return "";
  std::string text = "\nCores per GPU" + request_words(cores) + "\n";
  for (const Knee& knee : cores.knees) text += knee_text(knee);
  if (cores.fair_share) {
    text += line("  fair share    {}, of {} and {}", *cores.fair_share,
                 counted(*cores.node_cores, "core"), counted(type.gpus, "GPU"));
  }
  if (const auto least = request.min_cores_per_gpu) {
    const bool too_many = cores.fair_share && least > cores.fair_share;
    text += line("  site minimum  {}{}", *least,
                 too_many ? fmt::format(", which leaves cores for {} of the GPUs",
                                        *cores.node_cores / *least)
                          : "");
  }
  return text;
}

std::string gain_words(double ratio) {
  return fmt::format("{:+.0f}%", std::round(100 * (ratio - 1)) + 0.0);  // Never "-0".
}

std::string binding_text(const BindingAdvice& binding) {
  if (binding.one_numa_node) return "\nBinding: not needed, since there is one NUMA node\n";
  if (binding.gpus.empty()) return "";
  std::string text = line("Binding: {}", !binding.pays   ? "its gain is not known"
                                         : *binding.pays ? "it pays"
                                                         : "it gains under 5%");
  for (const Binding& gpu : binding.gpus) {
    std::vector<std::string> gains;
    if (gpu.h2d_gain) gains.push_back(gain_words(*gpu.h2d_gain) + " to it");
    if (gpu.d2h_gain) gains.push_back(gain_words(*gpu.d2h_gain) + " from it");
    text += line("  {} COMMAND  # gpu:{}{}{}", numactl_line(gpu), gpu.gpu,
                 gpu.pci.empty() ? "" : " (" + gpu.pci + ")",
                 gains.empty() ? "" : ": copies " + join(gains, ", "));
  }
  if (binding.step_gain) {
    text += line("  Whole steps on {}: {} against unbound workers",
                 counted(binding.step_gpus, "GPU"), gain_words(*binding.step_gain));
  }
  return "\n" + text;
}

std::string pinning_text(const PinningAdvice& pinning) {
  std::string text = "\nPinned memory: it gains under 10%\n";
  if (pinning.pays_from) {
    text = fmt::format("\nPinned memory: it pays from {}, {}\n", format_bytes(*pinning.pays_from),
                       pinning.not_at ? "and not at " + format_bytes(*pinning.not_at)
                                      : "the least size that was measured");
  }
  text += line("  {} to the GPU: {} pinned, {} pageable", format_bytes(pinning.bytes),
               format_si(pinning.pinned_bytes_per_second, "B/s"),
               format_si(pinning.pageable_bytes_per_second, "B/s"));
  if (pinning.copies_to_repay) {
    text += line("  Pinning costs {} a GiB, which a buffer repays in {:.0f} {}",
                 format_seconds(*pinning.seconds_per_gib), *pinning.copies_to_repay,
                 pinning.copies_to_repay == 1 ? "copy" : "copies: reuse it");
  }
  return text;
}

std::string offload_text(const std::vector<BreakEven>& break_even, const Offload& offload) {
  std::string text = fmt::format("\nBreak-even for {} of CPU time, {} to the GPU and {} back\n",
                                 format_seconds(offload.cpu_seconds),
                                 format_bytes(offload.bytes_in), format_bytes(offload.bytes_back));
  for (const BreakEven& even : break_even) {
    text += line("  {:<9} copies take {}: {}", even.memory, format_seconds(even.copy_seconds),
                 even.speed_up ? fmt::format("the kernel must be {:.2f} times as fast as the CPU",
                                             *even.speed_up)
                               : "no kernel is fast enough");
  }
  return text;
}

std::string checkpoint_text(const std::vector<CheckpointTime>& times,
                            const AdviceRequest& request) {
  std::string text =
      fmt::format("\nA checkpoint of {} from one node, until it is durable\n",
                  format_bytes(request.checkpoint_bytes.value_or(usual_checkpoint_bytes)));
  for (const CheckpointTime& time : times) {
    text += line("  {} to path:{} with {}, at {}{}", format_seconds(time.seconds), time.path,
                 counted(time.writers, "writer"), format_si(time.bytes_per_second, "B/s"),
                 time.shared ? ", if no other node writes" : "");
  }
  return text;
}

/// The directives start their lines, since a scheduler ignores one that is indented.
std::string job_text(const JobRequest& job, std::string_view scheduler) {
  return join(job_lines(job, scheduler), "\n") + "\n";
}

std::string caveats_text(const TypeAdvice& type) {
  std::map<std::string, std::vector<std::string>> by_cause;
  for (const Finding& fault : type.set_aside) by_cause[fault.cause].push_back(fault.node);
  std::string text;
  for (const auto& [cause, nodes] : by_cause) {
    text += line("  Not used: what {} may have slowed on {}", cause, fold_hosts(nodes));
  }
  if (type.crowded) text += "  Others were using the nodes while some of the figures were taken\n";
  return text;
}

std::string type_text(const TypeAdvice& type, const AdviceRequest& request,
                      std::string_view scheduler) {
  std::string text = caveats_text(type) + cores_text(type, request) + binding_text(type.binding);
  if (type.pinning) text += pinning_text(*type.pinning);
  if (!type.break_even.empty()) text += offload_text(type.break_even, *request.offload);
  if (!type.checkpoints.empty()) text += checkpoint_text(type.checkpoints, request);
  if (type.job) text += "\nJob script, for one GPU\n" + job_text(*type.job, scheduler);
  if (!type.left_out.empty()) text += "\nLeft out, and how to measure it\n";
  for (const Omission& omission : type.left_out) {
    text += line("  {}: {}", omission.topic, omission.reason) + line("      {}", omission.command);
  }
  return text;
}

}  // namespace

std::string advice_text(const Advice& advice, std::string_view scheduler) {
  std::vector<std::string> parts;
  parts.reserve(advice.types.size());
  for (const TypeAdvice& type : advice.types) {
    parts.push_back(line("Type {}: {}, {}: {}", parts.size() + 1, type.group.type,
                         counted(type.group.nodes.size(), "node"), fold_hosts(type.group.nodes)) +
                    type_text(type, advice.request, scheduler));
  }
  if (const auto& common = advice.common) {
    parts.push_back(
        line("Any type: the largest request that fits them all is {} per GPU",
             counted(common->largest_fit, "core")) +
        line("  That is the fair share of {}", common->tightest) +
        (common->job ? "\nJob script, for one GPU of any type\n" + job_text(*common->job, scheduler)
                     : "  The site's minimum is more than that\n"));
  }
  return join(parts, "\n\n");
}

}  // namespace nodegauge::report
