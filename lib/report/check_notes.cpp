#include "report/check_notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"
#include "report/overview.hpp"

namespace nodegauge::report {
namespace {

int small_number(const results::CaseResult& figure, JudgedKey<double> key) {
  return static_cast<int>(std::clamp(figure.number(key).value_or(0), 0.0, 64.0));
}

std::string evidence_range(const Alike& alike, JudgedKey<double> key, std::string_view unit) {
  return range_text(
      alike, [&](const Check& check) { return check.figure->number(key); },
      [&](double value) { return fmt::format("{:.0f} {}", value, unit); });
}

std::string link_note(const Alike& alike) {
  const results::CaseResult& copy = *alike.front()->figure;
  const Gpu* gpu = copy.run().node.find_gpu(GpuIndex(alike.front()->gpu.value_or(0)));
  if (gpu != nullptr && gpu->host_link == "nvlink") return "over NVLink";
  const auto line = pcie_line_rate(small_number(copy, evidence::pcie_gen),
                                   small_number(copy, evidence::pcie_width));
  if (!line || alike.front()->info->is(family::duplex)) return trained_link(copy);
  const auto share = [&](const Check& check) { return check.figure->value() / *line; };
  return range_text(alike, share, analysis::percent) + " of " + trained_link(copy);
}

std::string long_time(double seconds) {
  return seconds < 120    ? fmt::format("{:.3g} s", seconds)
         : seconds < 7200 ? fmt::format("{:.3g} min", seconds / 60)
                          : fmt::format("{:.3g} h", seconds / 3600);
}

/// A soak is a load that is longer than any of its profile's own.
bool is_soak(double seconds, std::string_view profile) {
  return profile == "quick" ? seconds >= 1 : seconds > (profile == "standard" ? 10 : 60);
}

/// When a load was first slowed or wrong and, after a soak, that it never was.
std::string soak_note(const Alike& alike) {
  const auto first = [&](JudgedKey<double> key, std::string_view what) {
    const Check* earliest = nullptr;
    for (const Check* check : alike) {
      const auto when = check->figure->number(key);
      if (when && (earliest == nullptr || when < earliest->figure->number(key))) earliest = check;
    }
    if (earliest == nullptr) return std::string();
    return fmt::format("{} after {}{}", what, long_time(*earliest->figure->number(key)),
                       alike.size() > 1 ? " on " + earliest->part.text() : "");
  };
  const std::string slowed = first(evidence::first_throttled_seconds, "throttled");
  const std::string wrong = first(evidence::first_error_seconds, "first error");
  const double seconds = alike.front()->figure->param(param::seconds).value_or(0);
  if (!is_soak(seconds, alike.front()->figure->run().profile) || !alike.front()->measured())
    return slowed + (slowed.empty() || wrong.empty() ? "" : ", ") + wrong;
  return fmt::format("soak of {}: {}, {}", long_time(seconds),
                     slowed.empty() ? "no throttling" : slowed, wrong.empty() ? "no error" : wrong);
}

/// The stage whose curve is flattest is the bottleneck, if any is flat.
Notes scaling_notes(const Check& check, const NodeChecks& checks) {
  const int count = check.info->count;
  const auto efficiency = check.figure->number(evidence::efficiency);
  if (count < 2 || !efficiency) return {};
  Notes notes{.extra = {analysis::percent(*efficiency) + " of ideal"}};
  if (!check.info->is(family::step)) return notes;
  std::pair<double, std::string> flattest{analysis::flat_stage, ""};
  for (const CaseId& stage :
       {CaseId(family::host_stage, {count}), CaseId(family::transfer_stage, {count}),
        CaseId(family::compute_stage, {count})}) {
    const Check* alone = checks.find(stage);
    const auto share =
        alone != nullptr ? alone->figure->number(evidence::efficiency) : std::nullopt;
    if (share && *share < flattest.first) flattest = {*share, std::string(stage.short_name())};
  }
  if (!flattest.second.empty()) {
    notes.needed.push_back(
        fmt::format("flattest: {} ({})", flattest.second, analysis::percent(flattest.first)));
  }
  return notes;
}

Notes core_notes(const Alike& alike, const NodeChecks& checks) {
  const Check* one = checks.find(CaseId(family::cores, {1}));
  const Check* most = one;
  for (const Check& check : checks.all) {
    if (most == nullptr || !check.measured() || !check.info->is(family::cores)) continue;
    if (check.listed && check.info->count > most->info->count) most = &check;
  }
  Notes notes{.extra = {evidence_range(alike, evidence::cpu_mhz, "MHz")}};
  if (most == one) return notes;
  const double times = most->figure->value() / one->figure->value();
  notes.needed = {most == alike.front()
                      ? fmt::format("{:.1f} x one CPU", times)
                      : fmt::format("{} CPUs give {:.1f} x one", most->info->count, times)};
  return notes;
}

Notes read_notes(const Check& check) {
  const std::string_view cache = check.figure->text(evidence::cache);
  const std::string_view link = check.figure->text(evidence::link);
  const std::string state = cache == word::cold   ? "cold"
                            : cache == word::warm ? "cached"
                                                  : "not proven cold";
  return {.needed = {link.empty() ? state : fmt::format("{} over {}", state, link)},
          .extra = {counted(check.info->count, "reader")}};
}

std::string wake_note(const Alike& alike) {
  const double gap = alike.front()->info->id.number(id_key::idle_ms).value_or(0) / 1e3;
  const auto with = [&](bool down) {
    return std::ranges::count_if(alike, [&](const Check* check) {
      return check->figure->flag(evidence::stepped_down) == down;
    });
  };
  if (with(true) > 0) return fmt::format("{} stepped down in {:g} s", with(true), gap);
  return with(false) > 0 ? fmt::format("no step-down in {:g} s", gap)
                         : fmt::format("after {:g} s", gap);
}

Notes load_notes(const Alike& alike) {
  if (!alike.front()->measured()) return {.needed = {soak_note(alike)}};
  static constexpr double mostly = 0.5;
  const bool capped = std::ranges::all_of(alike, [](const Check* check) {
    return check->figure->number(evidence::throttled_power_cap) >= mostly;
  });
  return {.needed = {evidence_range(alike, evidence::sm_mhz, "MHz"), soak_note(alike)},
          .extra = {capped ? "power cap" : "", evidence_range(alike, evidence::watts, "W"),
                    evidence_range(alike, evidence::celsius, "C")}};
}

Notes notes_by_kind(const Alike& alike, const NodeChecks& checks) {
  const Check& first = *alike.front();
  const analysis::CaseInfo& info = *first.info;
  if (info.is_load()) return load_notes(alike);
  if (info.other_gpu && alike.size() > 1) return {.needed = {counted(alike.size(), "pair")}};
  if (!first.measured()) return {};
  switch (info.kind) {
    case Kind::host_copy:
      return info.headline && info.fills_link() ? Notes{.needed = {link_note(alike)}}
                                                : Notes{.extra = {link_note(alike)}};
    case Kind::port:
      return {.extra = {trained_link(*first.figure)}};
    case Kind::scaling:
      return scaling_notes(first, checks);
    case Kind::host_cores:
      return core_notes(alike, checks);
    case Kind::bulk_read:
    case Kind::file_read:
      return read_notes(first);
    case Kind::feed:
      return {.needed = {counted(info.count, "core")}};
    case Kind::wake:
      return {.needed = {wake_note(alike)}};
    default:
      return {};
  }
}

}  // namespace

Notes notes_on(const Alike& alike, const NodeChecks& checks) {
  Notes notes = notes_by_kind(alike, checks);
  std::erase(notes.needed, "");
  std::erase(notes.extra, "");
  return notes;
}

std::string range_text(const Alike& alike,
                       const std::function<std::optional<double>(const Check&)>& value,
                       const std::function<std::string(double)>& format) {
  std::set<double> values;
  for (const Check* check : alike) {
    if (const auto known = value(*check)) values.insert(*known);
  }
  if (values.empty()) return {};
  std::string low = format(*values.begin());
  const std::string high = format(*values.rbegin());
  if (low == high) return low;
  const auto unit_at = [](const std::string& text) {
    return std::min(text.find_first_not_of("0123456789."), text.size());
  };
  if (low.substr(unit_at(low)) == high.substr(unit_at(high))) low.resize(unit_at(low));
  return low + "-" + high;
}

std::string trained_link(const results::CaseResult& copy) {
  const int gen = small_number(copy, evidence::pcie_gen);
  const int width = small_number(copy, evidence::pcie_width);
  return gen > 0 && width > 0 ? fmt::format("Gen{} x{}", gen, width) : "";
}

}  // namespace nodegauge::report
