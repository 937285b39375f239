#include "results/run_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/clock.hpp"
#include "base/number_list.hpp"
#include "base/text.hpp"
#include "schema/case_id.hpp"
#include "schema/errors.hpp"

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

constexpr const char* no_rate = "the file gives a rate that is not a positive number";

/// Wide enough for any figure, and narrow enough that no ratio of two overflows.
bool is_figure(double value) { return value > 1e-30 && value < 1e30; }

}  // namespace

template <class Make>
TextId RunBuilder::Sequence::find(std::string_view text, const Make& make) {
  if (last_ != nullptr && last_->first == text) return last_->second.id;
  auto* entry = last_ != nullptr ? last_->second.next : nullptr;
  if (entry == nullptr || entry->first != text) {
    auto found = entries_.find(text);
    if (found == entries_.end()) found = entries_.emplace(text, Entry{make()}).first;
    entry = &*found;
    if (last_ != nullptr) last_->second.next = entry;
  }
  last_ = entry;
  return entry->second.id;
}

RunBuilder::RunBuilder(Names& names) : names_(names) {
  std::uint8_t place = 0;
  for (const SuiteSchema& suite : suite_schemas) {
    for (const KeyInfo& key : suite.judged) {
      judged_.resize(std::max(judged_.size(), key.name.size() + 1));
      judged_[key.name.size()].emplace_back(key.name, place++);
    }
  }
}

std::optional<std::uint8_t> RunBuilder::judged_place(std::string_view name) const {
  if (name.size() >= judged_.size()) return std::nullopt;
  for (const auto& [known, place] : judged_[name.size()]) {
    if (known.back() == name.back() && known == name) return place;
  }
  return std::nullopt;
}

void RunBuilder::start() {
  for (const TextId id : ids_) known_[id].place = 0;
  ids_.clear();
  described_.clear();
  samples_.clear();
  row_errors_.clear();
  // The lists keep their room for the next file.
  Run fresh{.names = &names_, .cases = std::move(run_.cases), .numbers = std::move(run_.numbers)};
  fresh.cases.clear();
  fresh.numbers.clear();
  run_ = std::move(fresh);
}

TextId RunBuilder::id_of(std::string_view text) {
  if (const auto found = texts_.find(text); found != texts_.end()) return found->second;
  const auto [lasting, id] = names_.texts.add(text);
  return texts_[*lasting] = id;
}

std::uint32_t RunBuilder::place_of(TextId id) {
  if (id >= known_.size()) known_.resize(id + 1);
  if (known_[id].place == 0) {
    run_.cases.emplace_back();
    ids_.push_back(id);
    described_.push_back(false);
    known_[id].place = static_cast<std::uint32_t>(run_.cases.size());
  }
  return known_[id].place - 1;
}

void RunBuilder::add_row(const Row& row) {
  const auto [name, aggregate] = identify(row);
  if (name.empty() || !(aggregate.empty() || aggregate == "median" || aggregate == "mean")) return;
  const std::uint32_t place = place_of(
      run_names_.find(name, [&, &run = name] { return id_of(CaseId::of_run(run).text()); }));
  if (row.status != Status::ok) {
    row_errors_.emplace_back(place, std::pair(row.status, std::string(row.message)));
    return;
  }
  const int rank = aggregate.empty() ? 0 : aggregate == "median" ? 3 : 6;
  if (is_figure(row.bytes_per_second)) {
    samples_.push_back({place, rank, Unit::bytes, row.bytes_per_second});
  } else if (is_figure(row.items_per_second)) {
    samples_.push_back({place, rank + 1, Unit::items, row.items_per_second});
  } else if (row.has_rate && CaseId::of_run(name).family() != family::foreign) {
    // Another program's benchmark may process no bytes. The time of one of ours is no figure.
    row_errors_.emplace_back(place, std::pair(Status::skipped, no_rate));
  } else if (const auto per_second = units_per_second(row.time_unit)) {
    const double time = parse_number<double>(row.real_time).value_or(0);
    if (is_figure(time)) samples_.push_back({place, rank + 2, Unit::none, time / *per_second});
  }
}

void RunBuilder::begin_case(std::string_view id) {
  open(case_ids_.find(id, [&] { return id_of(id); }));
}

void RunBuilder::open(TextId id) {
  run_.cases[place_of(id)].first_number = run_.numbers.size() & 0xfffffffU;
  open_.id = id;
  open_.error = open_.reason = wide_count_ = 0;
  open_.keys = 0;
  open_.evidence.clear();
  settings_.clear();
}

void RunBuilder::add_evidence(std::uint8_t key, Leaf leaf) {
  using enum PackedFact::Form;
  // Up to here lie the whole numbers that healthy nodes agree on, such as a link's width.
  constexpr double largest_small = 64;
  constexpr double largest = 1e30;
  open_.keys |= key_bit(key);
  const double* number = std::get_if<double>(&leaf);
  if (number == nullptr) {
    open_.evidence.push_back({key, text, id_of(std::get<std::string_view>(leaf))});
  } else if (*number >= 0 && *number <= largest_small && *number == std::trunc(*number)) {
    open_.evidence.push_back({key, small, static_cast<std::uint32_t>(*number)});
  } else {
    open_.evidence.push_back({key, wide, wide_count_++});
    run_.numbers.push_back(std::clamp(*number, -largest, largest));
  }
}

void RunBuilder::add_setting(std::string_view name, Leaf leaf) {
  if (const double* number = std::get_if<double>(&leaf)) {
    settings_.emplace_back(name, *number);
  } else {
    settings_.emplace_back(name, std::string(std::get<std::string_view>(leaf)));
  }
}

void RunBuilder::end_case(Status status) {
  Known& known = known_[open_.id];
  if (known.shape != nullptr && known.settings == settings_) {
    open_.setup = known.shape->setup;
  } else {
    std::vector<std::string> entries;
    for (const Setting& setting : settings_) {
      std::visit(
          [&](const auto& value) { entries.push_back(fmt::format("{}={}", setting.first, value)); },
          setting.second);
    }
    std::ranges::sort(entries);
    open_.setup = id_of(join(entries, ";"));
    known.settings = settings_;
  }
  if (known.shape == nullptr || *known.shape != open_) {
    std::tie(known.shape, known.shape_number) = names_.shapes.add(open_);
  }
  PackedCase& packed = run_.cases[known.place - 1];
  packed.shape = known.shape_number;
  packed.status = static_cast<unsigned>(status) & 3U;
  described_[known.place - 1] = true;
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
  run_.started_seconds = parse_date(run_.started).value_or(0);
}

void RunBuilder::take_medians() {
  const auto order = [](const Sample& s) { return std::tie(s.place, s.rank, s.value); };
  if (!std::ranges::is_sorted(samples_, {}, order)) std::ranges::sort(samples_, {}, order);
  for (auto first = samples_.begin(); first != samples_.end();) {
    const auto last = std::find_if(first, samples_.end(), [&](const Sample& sample) {
      return sample.place != first->place || sample.rank != first->rank;
    });
    PackedCase& packed = run_.cases[first->place];
    if (packed.value == 0 && static_cast<Status>(packed.status) == Status::ok) {
      const auto count = last - first;
      packed.value = (first[(count - 1) / 2].value + first[count / 2].value) / 2;
      packed.unit = static_cast<unsigned>(first->unit) & 3U;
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
    open(ids_[place]);
    if (error.second == no_rate) set_error(errors::bad_rate.name);
    set_reason(error.second);
    end_case(error.first);
  }
  for (std::size_t place = 0; place < ids_.size(); ++place) {
    if (!described_[place]) {
      open(ids_[place]);
      end_case(Status::ok);
    }
    PackedCase& packed = run_.cases[place];
    if (lacks_figure(packed)) packed.status = static_cast<unsigned>(Status::skipped);
  }
  return run_;  // A copy has no spare room.
}

}  // namespace nodegauge::results
