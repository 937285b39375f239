#include "analysis/conditions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "schema/file_systems.hpp"

namespace nodegauge::analysis {
namespace {

/// A MIG instance has its card's model and fewer multiprocessors.
std::string card(const Gpu& gpu) {
  return fmt::format(";gpu={}/{}", gpu.model, gpu.multiprocessors.value_or(0));
}

std::string share(const Run& run) {
  const int cores = run.node.job.cores.value_or(0);
  return fmt::format(";cpus={:.3g}/{}", usable_cpus(run), cores);
}

std::string gpu_conditions(const Run& run, const CaseInfo& info, const Gpu& gpu) {
  std::string text = card(gpu);
  if (info.id.family().conditions == Conditions::link) {
    text += fmt::format(";line={:.0f}", allowed_line_rate(gpu).value_or(0) / 1e9);
  }
  if (info.needs_cpu() && is_far_from(run, gpu)) text += ";far";
  // A new process opens each GPU that it sees, and neighbours are the job's other GPUs.
  if (info.id.family().conditions == Conditions::visible_gpus || !info.plain) {
    text += fmt::format(";gpus={}", run.node.gpus.size());
  }
  return text;
}

std::string scaling_conditions(const Run& run) {
  std::string text = share(run);
  for (const Gpu& gpu : run.node.gpus) {
    if (&gpu == run.node.gpus.data()) text += card(gpu);
    // Which GPUs a job has decides what they share.
    if (run.node.gpus.size() > 1) text += fmt::format(",{}", gpu.index.value);
    if (is_far_from(run, gpu)) text += "far";
  }
  return text;
}

std::string path_conditions(const Run& run, const CaseInfo& info) {
  std::string text = fmt::format(";cpus={:.0f}", std::min<double>(usable_cpus(run), info.count));
  const Mount* mount = find_mount(run, info.path);
  if (mount == nullptr || mount->shared == true) return text;
  // "/dev/nvme1n1p2" and "/dev/nvme0n1p2" are alike, and so are "/dev/sda" and "/dev/sdb".
  constexpr std::size_t telling = std::string_view("/dev/sd").size();
  return text + fmt::format(";disk={} {}", mount->type, mount->source.substr(0, telling));
}

std::string port_conditions(const Run& run, const CaseInfo& info, const Port& port) {
  const bool direct = info.memory == word::gpu && shares_a_switch(run, port);
  return fmt::format(";port={}/{}/{:.0f};line={:.0f}{}{}", port.board, port.link_layer,
                     port.bits_per_second.value_or(0) / 1e9,
                     allowed_pcie_rate(port.pcie).value_or(0) / 1e9,
                     is_far_from(run, port.numa) ? ";far" : "", direct ? ";switch" : "");
}

std::string numa_conditions(const Run& run, int id) {
  const auto numa = std::ranges::find(run.node.numa, NumaId(id), &NumaNode::id);
  if (numa == run.node.numa.end()) return share(run);
  const double cpus = run.job_cpus_on_numa[numa - run.node.numa.begin()];
  return fmt::format(";cpus={:.3g}", std::min(cpus, usable_cpus(run)));
}

}  // namespace

std::string conditions_of(const Run& run, const CaseInfo& info) {
  std::string text = "cpu=" + run.node.cpu.model;
  const Gpu* gpu = info.gpu ? run.node.find_gpu(GpuIndex(*info.gpu)) : nullptr;
  if (gpu != nullptr) text += gpu_conditions(run, info, *gpu);
  const Conditions needed = info.id.family().conditions;
  if (needed == Conditions::gpu_set) text += scaling_conditions(run);
  if (!info.path.empty()) text += path_conditions(run, info);
  if (const Port* port = port_of(run, info)) text += port_conditions(run, info, *port);
  if (needed == Conditions::cpus || (needed == Conditions::cpus_if_several && info.count > 1)) {
    text += share(run);
  }
  if (info.numa) text += info.plain ? numa_conditions(run, *info.numa) : share(run);
  return text;
}

std::string conditions_key(const CaseInfo& info) {
  return fmt::format("{} {} {} {} {} {} {} {}", static_cast<int>(info.id.family().conditions),
                     info.gpu.value_or(-1), info.numa.value_or(-1), info.count, info.plain,
                     info.needs_cpu(), info.path,
                     info.kind == Kind::port ? info.port + " " + info.memory : "");
}

bool is_cached_by_accident(const CaseResult& figure, const CaseInfo& info) {
  if (info.path.empty()) return false;
  const std::string_view cache = figure.text(evidence::cache);
  if (cache == word::cold || info.id[id_key::cache] == word::warm) return false;
  const Mount* mount = find_mount(figure.run(), info.path);
  // Only root can make a local disk or Lustre forget its inodes, so a scan is warm on every node.
  if (cache == word::warm)
    return !info.is(family::scan) || (figure.text(evidence::transport) != word::local &&
                                      (mount == nullptr || !answers_status_itself(mount->type)));

  // Without proof either way, more than all its links can carry did not come from a server.
  if (mount == nullptr || mount->shared != true || figure.unit() != Unit::bytes ||
      may_bypass_links(mount->type))
    return false;
  double bits = 0;
  for (const Link& link : figure.run().node.links) {
    if (link.up == false) continue;
    if (!link.bits_per_second) return false;
    bits += *link.bits_per_second;
  }
  return bits > 0 && 8 * figure.value() > beyond_link * bits;
}

}  // namespace nodegauge::analysis
