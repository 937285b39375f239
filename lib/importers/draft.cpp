#include "importers/draft.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <nodegauge/version.hpp>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace nodegauge::importers {
namespace {

/// FNV-1a, which unlike `std::hash` is the same in every build.
std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return fmt::format("{:012x}", hash >> 16U);
}

}  // namespace

void check_limit(std::size_t count, std::size_t limit, std::string_view things) {
  if (count > limit) throw UsageError(fmt::format("more than the limit of {} {}", limit, things));
}

std::string id_word(std::string_view text) {
  constexpr std::size_t longest = 100;
  std::string word(text.substr(0, longest));
  for (char& c : word) {
    if (!is_label({&c, 1})) c = '_';
  }
  return word;
}

Draft::Draft(std::string_view tool)
    : result_{.complete = true, .origin = {.tool = std::string(tool)}} {}

results::CaseRecord& Draft::record(const std::string& id) {
  check_limit(++count_, most_figures, "figures");
  const auto [place, added] = places_.try_emplace(id, result_.cases.size());
  if (added) result_.cases.push_back({.id = id, .method = 1});
  return result_.cases[place->second];
}

void Draft::add(const CaseId& id, const Sample& sample, const Facts& params) {
  const auto usable = [](double value) { return value >= 0 && value < 1e30; };
  if (!usable(sample.bytes_per_second) || !usable(sample.items_per_second) ||
      !usable(sample.seconds) || sample.bytes_per_second + sample.seconds == 0)
    return;
  auto& setups = ids_[id.text()];
  std::string& own = setups[to_json(params, Layout::one_line)];
  if (own.empty())
    own = setups.size() == 1 ? id.text() : CaseId(id).add(id_key::setup, setups.size()).text();
  record(own).params = params;
  samples_[own].push_back(sample);
}

void Draft::end(const CaseId& id, Status status, const ErrorCode& error, std::string reason) {
  constexpr std::size_t longest_reason = 300;
  results::CaseRecord& entry = record(id.text());
  if (entry.status > Status::skipped) return;
  entry.status = status;
  entry.error = error;
  entry.reason = std::move(reason);
  entry.reason.resize(std::min(entry.reason.size(), longest_reason));
}

void Draft::caveat(std::string what, std::string reason) {
  constexpr std::size_t most_caveats = 50;
  if (origin().caveats.size() < most_caveats)
    origin().caveats.push_back({std::move(what), std::move(reason)});
}

void Draft::set_date(std::optional<std::int64_t> seconds) {
  constexpr std::int64_t year_10000 = 253'402'300'800;
  if (seconds > 0 && seconds < year_10000) result_.started = format_utc(*seconds);
}

/// Runs that were appended to one log are no repetitions if they disagree, and their median would
/// be a figure that none of them gave.
void Draft::drop_unlike_repeats() {
  constexpr double alike = 0.85;  // A guess.
  const auto speed = [](const Sample& sample) {
    return sample.bytes_per_second > 0 ? sample.bytes_per_second : 1 / sample.seconds;
  };
  double fastest = 0;
  double fastest_unlike = -1;
  for (auto& [id, samples] : samples_) {
    const auto [least, most] = std::ranges::minmax(samples, {}, speed);
    fastest = std::max(fastest, most.bytes_per_second);
    if (speed(least) >= alike * speed(most)) continue;
    fastest_unlike = std::max(fastest_unlike, most.bytes_per_second);
    samples = {samples.back()};
  }
  // The small sizes of a sweep always scatter.
  if (fastest_unlike >= fastest / 2)
    caveat("earlier runs in the same file", "they differ by over 15%, so only the last was taken");
}

results::Result Draft::finish() && {
  drop_unlike_repeats();
  for (const results::CaseRecord& entry : result_.cases) {
    if (entry.status == Status::ok) results::add_rows(result_.rows, entry.id, samples_[entry.id]);
  }
  result_.run_id = digest_of(to_json(results::to_value(result_), Layout::one_line));
  result_.version = version();
  return std::move(result_);
}

}  // namespace nodegauge::importers
