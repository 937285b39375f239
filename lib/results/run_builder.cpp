#include "results/run_builder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ctime>
#include <limits>
#include <tuple>

#include "base/case_id.hpp"
#include "base/number_list.hpp"

namespace nodegauge::results {
namespace {

std::optional<double> units_per_second(std::string_view unit) {
  if (unit == "ns" || unit.empty()) return 1e9;
  if (unit == "us") return 1e6;
  if (unit == "ms") return 1e3;
  if (unit == "s") return 1;
  return std::nullopt;
}

/// The run's name, and which aggregate of it the row is. Old files say both only in `name`.
std::pair<std::string_view, std::string_view> identify(const Row& row) {
  const std::string_view name = row.run_name.empty() ? row.name : row.run_name;
  if (row.run_type == "iteration") return {name, {}};
  if (!row.run_name.empty() && !row.aggregate_name.empty()) return {name, row.aggregate_name};
  for (const std::string_view suffix : {"_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"}) {
    if (!row.name.ends_with(suffix)) continue;
    return {row.name.substr(0, row.name.size() - suffix.size()), suffix.substr(1)};
  }
  return {name, row.run_type};
}

/// Wide enough for any figure, and narrow enough that no ratio of two overflows.
bool is_figure(double value) { return value > 1e-30 && value < 1e30; }

}  // namespace

RunBuilder::RunBuilder(Names& names) : names_(names) {}

void RunBuilder::start() {
  for (const PackedCase& packed : run_.cases) places_[packed.id] = 0;
  samples_.clear();
  row_errors_.clear();
  // The lists keep their room for the next file.
  Run fresh{.names = &names_, .cases = std::move(run_.cases), .facts = std::move(run_.facts)};
  fresh.cases.clear();
  fresh.facts.clear();
  run_ = std::move(fresh);
}

Names::Id RunBuilder::id_of(std::string_view text) {
  const auto found = known_.find(text);
  return (found != known_.end() ? found : known_.insert(names_.add(text)).first)->second;
}

std::uint32_t RunBuilder::place_of(Names::Id id) {
  if (id >= places_.size()) places_.resize(id + 1);
  if (places_[id] == 0) {
    run_.cases.push_back({.id = id, .setup = id_of("")});
    places_[id] = static_cast<std::uint32_t>(run_.cases.size());
  }
  return places_[id] - 1;
}

void RunBuilder::add_row(const Row& row) {
  const auto [name, aggregate] = identify(row);
  if (name.empty() || !(aggregate.empty() || aggregate == "median" || aggregate == "mean")) return;
  auto known = case_ids_.find(name);
  if (known == case_ids_.end()) {
    known = case_ids_.emplace(names_.add(name).first, id_of(case_id_of(name))).first;
  }
  const std::uint32_t place = place_of(known->second);
  if (row.status != Status::ok) {
    row_errors_.emplace_back(place, std::pair(row.status, std::string(row.message)));
    return;
  }
  const int rank = aggregate.empty() ? 0 : aggregate == "median" ? 3 : 6;
  const auto per_second = units_per_second(row.time_unit);
  if (is_figure(row.bytes_per_second)) {
    samples_.push_back({place, rank, Unit::bytes, row.bytes_per_second});
  } else if (is_figure(row.items_per_second)) {
    samples_.push_back({place, rank + 1, Unit::items, row.items_per_second});
  } else if (per_second && is_figure(row.real_time)) {
    samples_.push_back({place, rank + 2, Unit::none, row.real_time / *per_second});
  }
}

void RunBuilder::begin_case(std::string_view id) {
  open_case_ = place_of(id_of(id));
  run_.cases[open_case_].first_fact = static_cast<std::uint32_t>(run_.facts.size());
  run_.cases[open_case_].fact_count = 0;
}

void RunBuilder::add_packed(std::string_view name, bool is_text, std::uint32_t bits) {
  std::uint16_t& count = run_.cases[open_case_].fact_count;
  if (count == std::numeric_limits<std::uint16_t>::max()) return;
  ++count;
  run_.facts.push_back({id_of(name) & 0x7fffffffU, is_text, bits});
}

void RunBuilder::add_fact(std::string_view name, double number) {
  const auto narrowed = static_cast<float>(std::clamp(number, -1e30, 1e30));
  add_packed(name, false, std::bit_cast<std::uint32_t>(narrowed));
}

void RunBuilder::add_fact(std::string_view name, std::string_view text) {
  add_packed(name, true, id_of(text));
}

void RunBuilder::end_case(Status status, std::string_view setup) {
  run_.cases[open_case_].status = static_cast<std::uint8_t>(status);
  run_.cases[open_case_].setup = id_of(setup);
}

void RunBuilder::set_node(Node node) {
  run_.job_cpus = format_number_list(node.job.cpus);
  run_.job_cpu_count = static_cast<int>(node.job.cpus.size());
  run_.numa_cpus.clear();
  run_.job_cpus_on_numa.clear();
  CpuSet all;
  for (NumaNode& numa : node.numa) {
    run_.numa_cpus.push_back(format_number_list(numa.cpus));
    run_.job_cpus_on_numa.push_back(static_cast<int>(
        std::ranges::count_if(numa.cpus, [&](int cpu) { return node.job.cpus.contains(cpu); })));
    all.merge(numa.cpus);
    numa.cpus.clear();
  }
  run_.node_cpu_count = static_cast<int>(all.size());
  node.job.cpus.clear();
  run_.node = std::move(node);
}

void RunBuilder::set_started(std::string_view date) {
  run_.started = date;
  std::tm time{};
  const char* rest = strptime(run_.started.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) rest = strptime(run_.started.c_str(), "%Y-%m-%d %H:%M:%S", &time);
  if (rest == nullptr) return;
  while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
  std::tm zone{};
  strptime(rest, "%z", &zone);
  run_.started_seconds = timegm(&time) - zone.tm_gmtoff;
}

void RunBuilder::take_medians() {
  std::ranges::sort(samples_, {},
                    [](const Sample& s) { return std::tie(s.place, s.rank, s.value); });
  for (auto first = samples_.begin(); first != samples_.end();) {
    const auto last = std::find_if(first, samples_.end(), [&](const Sample& sample) {
      return sample.place != first->place || sample.rank != first->rank;
    });
    PackedCase& packed = run_.cases[first->place];
    if (packed.value == 0 && static_cast<Status>(packed.status) == Status::ok) {
      const auto count = last - first;
      packed.value = (first[(count - 1) / 2].value + first[count / 2].value) / 2;
      packed.unit = static_cast<std::uint8_t>(first->unit);
    }
    first = last;
  }
}

Run RunBuilder::finish() {
  take_medians();
  const auto lacks_figure = [](const PackedCase& packed) {
    return packed.value == 0 && static_cast<Status>(packed.status) == Status::ok;
  };
  for (const auto& [place, error] : row_errors_) {
    if (!lacks_figure(run_.cases[place])) continue;
    open_case_ = place;
    run_.cases[place].first_fact = static_cast<std::uint32_t>(run_.facts.size());
    run_.cases[place].fact_count = 0;
    add_fact(reason_fact, error.second);
    end_case(error.first, "");
  }
  for (PackedCase& packed : run_.cases) {
    if (lacks_figure(packed)) packed.status = static_cast<std::uint8_t>(Status::skipped);
  }
  return run_;  // A copy has no spare room.
}

}  // namespace nodegauge::results
