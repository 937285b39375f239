// fio's JSON, from one machine or from the servers of its client mode.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <map>
#include <system_error>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers::fio {
namespace {

/// A job's own options, over the global ones.
struct Options {
  const Value& own;
  const Value& global;

  /// An option has several names.
  std::optional<std::string> operator()(std::initializer_list<const char*> names) const {
    for (const Value* options : {&own, &global}) {
      for (const char* name : names) {
        if (auto text = (*options)[name].text()) return text;
      }
    }
    return std::nullopt;
  }
  int number(std::initializer_list<const char*> names, int otherwise) const {
    return parse_number<int>((*this)(names).value_or("")).value_or(otherwise);
  }
};

/// Without `group_reporting`, each clone of a job has an entry of its own.
struct Job {
  const Value* first = nullptr;
  std::map<std::string, Sample> by_direction;
  std::map<std::string, int> entries;  ///< For each direction.
  int error = 0;
};

void add_entry(const Value& entry, bool cut_off, Job& job) {
  if (job.first == nullptr) job.first = &entry;
  if (job.error == 0) job.error = static_cast<int>(entry["error"].integer().value_or(0));
  for (const char* direction : {"read", "write", "trim", "mixed"}) {
    const Value& stats = entry[direction];
    // `iops` follows the bandwidth, and so shows that its digits are all there.
    if (!stats.is_facts() || (cut_off && !stats["iops"].known())) continue;
    if (!stats["bw_bytes"].number() && !stats["bw"].number()) {
      throw UsageError(fmt::format("the {} bandwidth of fio's job '{}' is not a number", direction,
                                   entry["jobname"].text().value_or("")));
    }
    // Releases before 3.0 have only `bw`, in KiB/s.
    const double rate =
        stats["bw_bytes"].number().value_or(1024 * stats["bw"].number().value_or(0));
    if (rate <= 0) continue;
    ++job.entries[direction];
    Sample& sum = job.by_direction[direction];
    sum.bytes_per_second += rate;
    sum.items_per_second += stats["iops"].number().value_or(0);
    sum.seconds = 1e9 / sum.bytes_per_second;  // For a gigabyte.
  }
}

/// The device or the folder: "nvme0n1", "mnt_scratch".
std::string label_of(const Options& options) {
  const std::string name = options({"filename"}).value_or("");
  std::filesystem::path place = name.substr(0, name.find(':'));
  if (name.starts_with("/dev/")) return id_word(name.substr(5, name.find(':') - 5));
  place = (options({"directory"}).value_or("") / place).lexically_normal().parent_path();
  return place == "." ? "" : id_word(place.relative_path().string());
}

/// "4k" for any way of writing 4096, and a range or a split as it is given.
std::string block_of(const Options& options, std::string_view direction, Facts& params) {
  std::string text = options({"bssplit", "bsrange", "blocksize_range"})
                         .value_or(options({"bs", "blocksize"}).value_or("4096"));
  // "READ,WRITE,TRIM", where a missing one is the one before it.
  const std::vector<std::string_view> sizes = split(text, ',');
  const std::size_t place = direction == "write" ? 1 : direction == "trim" ? 2 : 0;
  const std::string_view own = sizes[std::min(place, sizes.size() - 1)];
  // To fio, "KiB" is 1000 bytes unless `kb_base` says otherwise, so that is not interpreted.
  const auto bytes = own.find_first_of("iI") == std::string_view::npos
                         ? parse_bytes(own.empty() ? "4096" : own)
                         : std::nullopt;
  if (!bytes) return id_word(own);
  param::block_bytes.set(params, *bytes);
  return *bytes % mib == 0   ? fmt::format("{}m", *bytes / mib)
         : *bytes % kib == 0 ? fmt::format("{}k", *bytes / kib)
                             : std::to_string(*bytes);
}

Facts params_of(const Options& options) {
  Facts params{param::depth(options.number({"iodepth"}, 1)),
               param::jobs(options.number({"numjobs"}, 1)),
               param::direct(options.number({"direct"}, options({"direct"}) ? 1 : 0) != 0 ||
                             options.number({"buffered"}, 1) == 0),
               param::engine(options({"ioengine"}).value_or("psync"))};
  std::vector<std::string> limits;
  for (const char* name : {"rate", "rate_iops", "thinktime", "fsync", "fdatasync", "sync",
                           "end_fsync", "verify", "invalidate"}) {
    if (const auto value = options({name})) limits.push_back(fmt::format("{} {}", name, *value));
  }
  if (!limits.empty()) param::limits.set(params, join(limits, ", "));
  return params;
}

void add_job(const Job& job, const Value& global, Draft& draft) {
  const Value& own = (*job.first)["job options"];
  const Options options{own, global};
  const std::string name = id_word((*job.first)["jobname"].text().value_or(""));
  const std::string label = label_of(options);
  const auto id_for = [&](std::string_view family) {
    CaseId id(fio_schema, family);
    return label.empty() ? id : id.add(id_key::path, label);
  };
  const std::string stated = options({"rw", "readwrite"}).value_or("");
  const std::string pattern = stated.substr(0, stated.find(':'));
  const bool is_random = pattern.starts_with("rand");
  if (job.error != 0) {
    const std::string direction =
        pattern.ends_with("write") && pattern != "readwrite" ? "write" : "read";
    return draft.end(id_for((is_random ? "rand" : "") + direction).add(id_key::job, name),
                     Status::failed, errors::tool_failed,
                     std::generic_category().message(job.error));
  }
  for (const auto& [direction, sample] : job.by_direction) {
    if (!own.known()) {
      // Old releases do not list the options, so only like names and sizes show like settings.
      const double block = sample.bytes_per_second / std::max(sample.items_per_second, 1.0);
      draft.add(id_for(direction).add(id_key::job, name), sample,
                {param::block_bytes(std::exp2(std::round(std::log2(block))))});
      continue;
    }
    Facts params = params_of(options);
    CaseId id = id_for((is_random ? "rand" : "") + direction);
    id.add(id_key::block, block_of(options, direction, params))
        .add(id_key::depth, options.number({"iodepth"}, 1))
        .add(id_key::jobs, options.number({"numjobs"}, 1));
    if (pattern.ends_with("rw") || pattern == "readwrite")
      id.add(id_key::mix, options.number({"rwmixread"}, 100 - options.number({"rwmixwrite"}, 50)));
    draft.add(id, sample, params);
  }
}

/// With several servers they are a list.
const Value& global_options(const Value& root, const std::string& host) {
  for (const Value& options : root["global options"].list()) {
    if (options["hostname"] == host) return options;
  }
  return root["global options"];
}

/// The sum over some of a job's clones would pass for a slow job.
void drop_partial_sums(Job& job, const Value& global) {
  const Value& own = (*job.first)["job options"];
  const Options options{own, global};
  const int clones =
      options({"group_reporting"}).value_or("0") != "0" ? 1 : options.number({"numjobs"}, 1);
  std::erase_if(job.by_direction,
                [&](const auto& sum) { return !own.known() || job.entries[sum.first] < clones; });
}

void add_document(const JsonDocument& document, std::vector<Draft>& drafts) {
  const Value& root = document.value;
  std::map<std::string, std::map<std::pair<std::int64_t, std::string>, Job>> by_host;
  Job* last = nullptr;
  for (const Value& entry : root[root["jobs"].known() ? "jobs" : "client_stats"].list()) {
    const std::string name = entry["jobname"].text().value_or("");
    if (name == "All clients") continue;
    auto& jobs = by_host[entry["hostname"].text().value_or("")];
    if (document.cut_off && !entry["groupid"].known()) continue;
    last = &jobs[{entry["groupid"].integer().value_or(0), name}];
    add_entry(entry, document.cut_off, *last);
    check_limit(by_host.size(), most_runs, "runs");
  }
  if (document.cut_off && last != nullptr) drop_partial_sums(*last, root["global options"]);
  if (by_host.empty()) by_host[""];
  for (const auto& [host, jobs] : by_host) {
    Draft& draft = drafts.emplace_back(tool::fio);
    draft.origin().version = text_after(root["fio version"].text().value_or(""), "fio-");
    draft.set_date(root["timestamp"].integer());
    if (host != "localhost") draft.node().name = host;
    draft.result().complete = !document.cut_off;
    const Value& global = global_options(root, host);
    for (const auto& [key, job] : jobs) add_job(job, global, draft);
  }
}

/// With --status-interval fio reports again and again, and the last has it all.
bool is_interim(const JsonDocument& document, const JsonDocument& next) {
  const auto first_job = [](const JsonDocument& of) {
    const Value::List& jobs = of.value["jobs"].list();
    return jobs.empty() ? Value() : jobs.front();
  };
  const Value job = first_job(document);
  return job["eta"].number() > 0 && first_job(next)["jobname"] == job["jobname"] &&
         first_job(next)["elapsed"].number() >= job["elapsed"].number();
}

}  // namespace

std::vector<Draft> read(std::string_view text) {
  std::vector<Draft> drafts;
  const std::vector<JsonDocument> documents = json_documents(text, "\"fio version\"");
  for (std::size_t i = 0; i < documents.size(); ++i) {
    if (!documents[i].value["fio version"].known()) continue;
    if (i + 1 == documents.size() || !is_interim(documents[i], documents[i + 1]))
      add_document(documents[i], drafts);
  }
  return drafts;
}

}  // namespace nodegauge::importers::fio
