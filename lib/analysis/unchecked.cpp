#include "analysis/unchecked.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analysis/attendance.hpp"
#include "analysis/gaps.hpp"
#include "analysis/gpu_health.hpp"
#include "analysis/host_list.hpp"
#include "base/clock.hpp"
#include "base/number_list.hpp"
#include "base/text.hpp"
#include "schema/errors.hpp"

namespace nodegauge::analysis {
namespace {

enum class Blank { old, no_figure, caveat, not_run, not_in_job, no_reference, unread, unloaded };

/// One node's entries. Things that share a reason share an entry.
class Blanks {
 public:
  void add(Blank kind, std::string what, const std::string& reason) {
    std::vector<std::string>& things = by_reason_[{kind, reason}];
    if (std::ranges::find(things, what) == things.end()) things.push_back(std::move(what));
  }

  std::vector<UncheckedList::Entry> entries() const {
    std::vector<UncheckedList::Entry> all;
    all.reserve(by_reason_.size());
    for (const auto& [key, things] : by_reason_)
      all.push_back({static_cast<int>(key.first), join(things, ", "), key.second});
    return all;
  }

 private:
  std::map<std::pair<Blank, std::string>, std::vector<std::string>> by_reason_;
};

/// What a user would miss if a family had not run. Empty for a detail.
std::string_view subject_of(const Family& family) {
  if (family == family::memory_check) return "GPU memory check";
  if (family == family::all_reduce) return "all-reduce";
  if (family.shown == Shown::in_findings || family == family::job_load) return {};
  switch (family.kind) {
    case Kind::port:
      return "RDMA ports";
    case Kind::between_nodes:
      return {};
    case Kind::host_copy:
      return "host-GPU copies";
    case Kind::gpu_compute:
      return "GPU arithmetic";
    case Kind::gpu_tensor:
      return "tensor cores";
    case Kind::gpu_memory:
      return "GPU memory bandwidth";
    case Kind::peer_copy:
      return "peer copies";
    case Kind::scaling:
      return "scaling";
    case Kind::host_memory:
      return "host memory";
    case Kind::host_cores:
      return "cores";
    case Kind::bulk_read:
    case Kind::file_read:
      return "file reads";
    case Kind::durable_write:
      return "checkpoint writes";
    case Kind::feed:
      return "the data feed";
    case Kind::cold_start:
      return "cold start";
    default:
      return family.title;
  }
}

std::size_t gpus_needed(const Family& family) {
  const auto has = [&](const IdKey& key) { return std::ranges::count(family.keys, key) > 0; };
  if (has(id_key::to) || family == family::all_reduce) return 2;
  return has(id_key::gpu) || has(id_key::gpus) ? 1 : 0;
}

/// " on gpu:0,2", or nothing if those are all of the node's GPUs or none.
std::string on_which(const std::set<int>& gpus, const RuleContext& context) {
  return gpus.empty() || gpus.size() >= context.gpus.size() ? ""
                                                            : " on gpu:" + format_number_list(gpus);
}

void list_gaps(const RuleContext& context, Blanks& blanks) {
  const NoGpus& none = context.node.described().node.no_gpus;
  const bool without_gpus = context.gpus.empty() && !none.error.empty();
  if (without_gpus)
    blanks.add(Blank::no_figure, "GPUs", none.reason.empty() ? none.error : none.reason);

  std::map<std::pair<std::string_view, std::string_view>, Gaps> alike;
  for (const CaseResult& gap : context.gaps) {
    if (without_gpus && gap.error() == none.error) continue;
    if (gap.error() == errors::no_port) {
      blanks.add(Blank::unloaded, "RDMA ports", why(gap));
      continue;
    }
    alike[{context.fleet.info(gap).id.family_name(), gap.error()}].push_back(gap);
  }
  for (const auto& [key, gaps] : alike) {
    const std::string_view family_name = key.first;
    std::set<std::string> titles;
    std::set<int> gpus;
    std::set<std::string> paths;
    std::vector<std::string> ports;
    for (const CaseResult& gap : gaps) {
      const CaseInfo& info = context.fleet.info(gap);
      titles.insert(check_title(info));
      if (info.gpu) gpus.insert(*info.gpu);
      if (!info.path.empty()) paths.insert(info.path);
      if (!info.port.empty()) ports.push_back(info.port);
    }
    std::string title = *titles.begin();
    const auto beside = [&](const Assessment& reading) {
      const CaseInfo& info = *reading.info;
      return info.id.family_name() == family_name && (!info.gpu || gpus.contains(*info.gpu)) &&
             (info.port.empty() || std::ranges::count(ports, info.port) > 0) &&
             (info.path.empty() || paths.contains(info.path)) && check_title(info) == title;
    };
    if (titles.size() > 1 || std::ranges::any_of(context.readings, beside)) {
      title = fmt::format("{} case{} of {}", gaps.size(), gaps.size() == 1 ? "" : "s",
                          titles.size() > 1 ? case_title(std::string(family_name)) : title);
    }
    if (!ports.empty()) title += " on port:" + fold_hosts(ports);
    blanks.add(Blank::no_figure,
               title + (paths.size() == 1 ? " on path:" + *paths.begin() : on_which(gpus, context)),
               why(gaps.front()));
  }
  for (const CaseResult& read : context.cached) {
    blanks.add(Blank::no_figure, context.fleet.info(read).component.text(),
               "reads came from this node's memory");
  }
}

/// What a node's cases were about, whether or not they gave a figure.
struct Tried {
  std::set<const Family*> families;
  std::set<std::string_view> suites;  ///< Those that were skipped as a whole.
  std::set<int> gpus;
  std::set<int> numa;  ///< Those whose own memory was measured.
  bool cublas = false;

  explicit Tried(const RuleContext& context) {
    for (const Assessment& reading : context.readings) add(*reading.info);
    for (const CaseResult& read : context.cached) add(context.fleet.info(read));
    for (const CaseResult& gap : context.gaps) {
      const CaseInfo& info = context.fleet.info(gap);
      if (info.id.text() == info.id.suite()) suites.insert(info.id.suite());
      add(info);
    }
  }

 private:
  void add(const CaseInfo& info) {
    if (info.id.imported()) return;
    families.insert(&info.id.family());
    if (info.gpu) gpus.insert(*info.gpu);
    if (info.kind == Kind::host_memory && info.numa) numa.insert(*info.numa);
    cublas |= info.kind == Kind::gpu_tensor && info.id[id_key::engine] == word::cublas;
  }
};

void list_not_run(const RuleContext& context, const Tried& tried, Blanks& blanks) {
  const Run& run = context.node.described();
  const std::string reason = !run.complete || run.cut_off ? "the run was cut short"
                             : run.profile.empty() || context.node.runs.size() > 1
                                 ? "not part of any run"
                                 : fmt::format("not part of this {} run", run.profile);
  // Whole GPUs come first, as a screen cuts a long list.
  std::set<int> left_out;
  for (const Gpu* gpu : context.gpus) {
    if (!tried.gpus.empty() && !tried.gpus.contains(gpu->index.value))
      left_out.insert(gpu->index.value);
  }
  if (!left_out.empty()) blanks.add(Blank::not_run, "gpu:" + format_number_list(left_out), reason);
  std::set<std::string_view> covered{""};
  for (const Family* family : tried.families) covered.insert(subject_of(*family));
  for (const SuiteSchema& suite : suite_schemas) {
    if (suite.imported || tried.suites.contains(suite.unknown.name)) continue;
    for (const Family& family : suite.families) {
      if (gpus_needed(family) > context.gpus.size() ||
          (family.kind == Kind::port && run.node.ports.empty()))
        continue;
      if (!covered.contains(subject_of(family)))
        blanks.add(Blank::not_run, std::string(subject_of(family)), reason);
      if (family == family::tensor && !tried.cublas) blanks.add(Blank::not_run, "cuBLAS", reason);
    }
  }
}

void list_outside_job(const RuleContext& context, const Tried& tried, Blanks& blanks) {
  const Run& run = context.node.described();
  const auto add = [&](std::string what) {
    blanks.add(Blank::not_in_job, std::move(what), "outside the job");
  };
  const auto installed = run.node.gpus_installed.value_or(0);
  if (!context.gpus.empty() && installed > std::ssize(context.gpus))
    add(fmt::format("{} of {} GPUs", installed - std::ssize(context.gpus), installed));
  if (std::ranges::any_of(context.gpus, [](const Gpu* gpu) { return gpu->mig == true; }))
    add("the rest of a MIG instance's card");
  if (run.job_cpu_count == 0 || run.job_cpu_count >= run.node_cpu_count) return;
  add(fmt::format("{} of {} CPUs", run.node_cpu_count - run.job_cpu_count, run.node_cpu_count));
  std::set<int> far;
  for (std::size_t i = 0; i < run.node.numa.size(); ++i) {
    const int id = run.node.numa[i].id.value;
    if (!run.numa_cpus[i].empty() && run.job_cpus_on_numa[i] == 0 && !tried.numa.contains(id))
      far.insert(id);
  }
  if (!far.empty()) add("the memory of numa:" + format_number_list(far));
}

/// One point of a curve that has a reference is enough.
void list_unjudged(const RuleContext& context, Blanks& blanks) {
  const auto unjudged = [](const Assessment& reading) {
    return reading.info->headline && reading.reference == Reference::none;
  };
  if (std::ranges::none_of(context.readings, unjudged)) return;
  std::map<std::string, std::map<Component, bool>> judged;
  for (const Assessment& reading : context.readings) {
    if (reading.info->headline)
      judged[check_title(*reading.info)][reading.info->component] |= !unjudged(reading);
  }
  for (const auto& [title, parts] : judged) {
    std::vector<std::string> without;
    for (const auto& [part, has_reference] : parts) {
      if (!has_reference) without.push_back(part.text());
    }
    if (without.empty()) continue;
    blanks.add(Blank::no_reference,
               without.size() == parts.size() ? title : title + " on " + join(without, " "),
               "measured, but with no reference");
  }
}

void list_unlisted_parts(const RuleContext& context, Blanks& blanks) {
  for (const Gpu* gpu : context.gpus) {
    if (gpu->model.empty() || gpu->mig == true) continue;
    const GpuPart* part = context.fleet.part(*gpu);
    if (part == nullptr) {
      blanks.add(Blank::no_reference, "published figures of " + gpu->model,
                 "the table of parts lacks it, so derived ones were used");
    } else if (!part->tensor_over_fp32) {
      blanks.add(Blank::no_reference, "the tensor rate of " + gpu->model,
                 "the table of parts lacks it, so only a floor applies");
    }
  }
}

void list_unread_state(const RuleContext& context, Blanks& blanks) {
  std::set<int> silent;
  for (const Gpu* gpu : context.gpus) {
    if (!state_was_read(context.node, *gpu)) silent.insert(gpu->index.value);
  }
  if (!silent.empty()) {
    blanks.add(Blank::unread, "GPU state" + on_which(silent, context),
               "the result holds no reading");
    if (silent.size() == context.gpus.size()) return;
  }
  for (const Run* run : context.node.runs | std::views::reverse) {
    if (run->health.before.empty()) continue;
    for (const Unchecked& unread : unread_health(run->health))
      blanks.add(Blank::unread, unread.what, unread.reason);
    return;
  }
}

void list_idle_ports(const RuleContext& context, Blanks& blanks) {
  std::set<std::string_view> used;
  for (const Assessment& reading : context.readings) {
    if (!reading.info->path.empty()) used.insert(reading.figure.text(evidence::link));
    if (const Port* port = port_of(reading.run(), *reading.info)) {
      used.insert(port->link);
      if (context.with_peers.empty()) {
        blanks.add(
            Blank::caveat, "cables and switches",
            "a loopback tests only the adapter and its slot; `fleet --network` tests the rest");
      }
    }
  }
  for (const Assessment& reading : context.with_peers)
    used.insert(reading.figure.text(evidence::interface));
  const std::vector<Link>& links = context.node.described().node.links;
  const auto idle = std::ranges::count_if(
      links, [&](const Link& link) { return link.up != false && !used.contains(link.name); });
  if (idle == 0) return;
  blanks.add(Blank::unloaded, fmt::format("{} network port{}", idle, idle == 1 ? "" : "s"),
             "carried no measured read");
}

void list_network(const RuleContext& context, Blanks& blanks) {
  if (const Run* pairs = context.node.with_others(); pairs != nullptr && !pairs->complete) {
    blanks.add(Blank::no_figure, "the rest of the network",
               "its test was cut short; the same `fleet --network` resumes");
  }
  for (const auto& [port, state] : context.node.described().health.ports_after) {
    // InfiniBand's counters stop at their highest value.
    if (state.symbol_error.number() == 0xffffU || state.link_downed.number() == 0xffU)
      blanks.add(Blank::no_figure, "errors of " + port.text(),
                 "a counter is full, and cannot rise");
  }
}

/// A newer run of a few suites must not lend its date to the rest.
void list_old_figures(const RuleContext& context, Blanks& blanks) {
  constexpr std::int64_t old = 6 * seconds_per_day;  // A guess.
  if (context.node.runs.size() == 1) return;
  const std::int64_t newest = context.node.runs.back()->started_seconds;
  for (const std::vector<Assessment>* readings : {&context.readings, &context.with_peers}) {
    for (const Assessment& reading : *readings) {
      const std::int64_t started = reading.run().started_seconds;
      if (!reading.info->headline || started == 0 || newest - started < old) continue;
      const std::string_view subject = subject_of(reading.info->id.family());
      blanks.add(Blank::old, subject.empty() ? check_title(*reading.info) : std::string(subject),
                 "judged on figures of " + format_utc(started, "%F"));
    }
  }
}

bool has_no_output(const Run& run) {
  return !run.cases.empty() && run.figures().front().error() == errors::no_output;
}

/// What the newest output of each other tool leaves open.
void list_caveats(const RuleContext& context, Blanks& blanks) {
  std::set<std::string> tools;
  for (const Run* run : context.node.runs | std::views::reverse) {
    if (!run->imported() || has_no_output(*run) || !tools.insert(run->origin.tool).second) continue;
    for (const results::Caveat& caveat : run->origin.caveats)
      blanks.add(Blank::caveat, caveat.what, caveat.reason);
  }
  if (tools.empty() || !context.node.described().imported()) return;
  if (tools.contains(std::string(tool::nvidia_smi))) list_unread_state(context, blanks);
  blanks.add(Blank::not_run, "the rest of the node",
             fmt::format("there is only output of {}; `nodegauge run` checks more",
                         join({tools.begin(), tools.end()}, " and ")));
}

}  // namespace

void UncheckedList::add(std::size_t node, const RuleContext& context) {
  Blanks blanks;
  list_gaps(context, blanks);
  list_caveats(context, blanks);
  list_old_figures(context, blanks);
  list_network(context, blanks);
  if (context.node.may_be_no_peer) {
    blanks.add(Blank::no_reference, "one file against another",
               "they name no host, and may be of one machine; --types makes them peers");
  } else {
    list_unjudged(context, blanks);
  }
  if (context.node.described().ours) {
    const Tried tried(context);
    list_not_run(context, tried, blanks);
    list_outside_job(context, tried, blanks);
    list_unlisted_parts(context, blanks);
    list_unread_state(context, blanks);
    list_idle_ports(context, blanks);
  }
  for (const Entry& entry : blanks.entries()) of_nodes_[node].push_back(entries_.add(entry).second);
}

void UncheckedList::add_old_nodes() {
  for (const StaleNode& stale : stale_nodes(fleet_)) {
    if (stale.missed_a_round) continue;  // That is a finding.
    const Entry entry{static_cast<int>(Blank::old), "the node as it is now",
                      describe_staleness(fleet_, stale)};
    of_nodes_[stale.node].push_back(entries_.add(entry).second);
  }
}

std::vector<Unchecked> UncheckedList::folded() const {
  std::vector<std::pair<const Entry*, std::vector<std::string>>> named(entries_.size());
  for (std::size_t node = 0; node < of_nodes_.size(); ++node) {
    for (const std::uint32_t entry : of_nodes_[node]) {
      named[entry].first = &entries_[entry];
      named[entry].second.push_back(fleet_.nodes[node].name);
    }
  }
  std::ranges::sort(named, [](const auto& first, const auto& second) {
    if (first.first->rank == second.first->rank && first.second.size() != second.second.size())
      return first.second.size() > second.second.size();
    return *first.first < *second.first;
  });
  std::vector<Unchecked> list;
  list.reserve(named.size());
  for (auto& [entry, nodes] : named) list.push_back({entry->what, entry->reason, std::move(nodes)});
  return list;
}

bool state_was_read(const FleetNode& node, const Gpu& gpu) {
  const Run& dump = node.described();
  if (dump.imported() && !dump.complete && !dump.node.gpus.empty() &&
      gpu.index == dump.node.gpus.back().index)
    return false;
  const auto in = [part = gpu_component(gpu)](const NodeState& states) {
    const auto found = states.find(part);
    return found != states.end() && found->second.answered();
  };
  return std::ranges::any_of(
      node.runs, [&](const Run* run) { return in(run->health.before) || in(run->health.after); });
}

std::string check_title(const CaseInfo& info) {
  CaseId id(info.pool);
  if (info.kind == Kind::foreign) return case_title(id);
  for (const CaseId::Part& part : info.id.parts()) {
    const bool counts = part.key.role == IdKey::Role::count && info.id.number(part.key);
    if (counts || part.key == id_key::path || part.key == id_key::port ||
        part.key == id_key::idle_ms)
      id = id.without(part.key);
  }
  return case_title(id);
}

}  // namespace nodegauge::analysis
