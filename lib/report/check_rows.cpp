#include "report/check_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/host_list.hpp"
#include "analysis/unchecked.hpp"
#include "base/number_list.hpp"
#include "report/overview.hpp"

namespace nodegauge::report {
namespace {

/// The id of a case, without its point on a curve.
std::string curve_of(const analysis::CaseInfo& info) {
  CaseId id = info.id;
  for (const CaseId::Part& part : info.id.parts()) {
    if (part.key.role == IdKey::Role::count && info.id.number(part.key)) id = id.without(part.key);
  }
  return id.text();
}

Alike chosen_checks(const NodeChecks& checks, bool all) {
  Alike chosen;
  std::map<std::string, std::size_t> places;
  for (const Check& check : checks.all) {
    if (!all && !check.listed) continue;
    if (!all && check.info != nullptr) {
      const auto [place, added] = places.try_emplace(curve_of(*check.info), chosen.size());
      if (!added && tells_more(check, *chosen[place->second])) chosen[place->second] = &check;
      if (!added) continue;
    }
    chosen.push_back(&check);
  }
  return chosen;
}

/// Where the rows of a pool stand.
struct RowOrder {
  Kind kind = Kind::foreign;
  std::string path;
  int rank = 0;  ///< Within its kind.
  std::string title;
  int point = 0;  ///< On its curve.
  std::string pool;

  auto operator<=>(const RowOrder&) const = default;
};

/// A GPU's memory check and state follow its rates, and all reads of a path stand together.
RowOrder row_order(const Check& check) {
  constexpr int last = 9;
  if (check.info == nullptr)
    return {check.gpu ? Kind::peer_copy : Kind::foreign, "", last, check.title};
  const analysis::CaseInfo& info = *check.info;
  if (analysis::checks_itself(info)) return {Kind::gpu_memory, "", last, check.title, 0, info.pool};
  const Shown shown = info.id.family().shown;
  const int rank = (shown == Shown::as_first_headline ? 0
                    : shown == Shown::as_headline     ? 1
                                                      : 4) +
                   (info.memory == word::pageable || info.place == word::remote ? 2 : 0);
  return {info.kind == Kind::file_read ? Kind::bulk_read : info.kind, info.path, rank, check.title,
          info.id.number(id_key::idle_ms).value_or(info.count),       info.pool};
}

/// What checks of one pool must share to stand in one row.
auto likeness(const Check& check) {
  std::string model;
  std::string link;
  if (check.measured()) {
    const Gpu* gpu = check.gpu ? check.figure->run().node.find_gpu(GpuIndex(*check.gpu)) : nullptr;
    if (gpu != nullptr) model = gpu->model;
    link = trained_link(*check.figure);
  }
  const bool gap = check.figure && !check.measured();
  return std::tuple(check.outcome, gap, gap ? std::string(check.figure->error()) : check.remark,
                    model, link, check.basis ? check.basis->source : "");
}

/// Parts whose figures are as far from the middle as any warning needs get rows of their own.
std::vector<Alike> split_odd(const Alike& alike) {
  if (!alike.front()->measured() || alike.front()->info->tolerance.seconds > 0) return {alike};
  std::vector<double> speeds;
  for (const Check* check : alike) speeds.push_back(check->figure->speed());
  std::ranges::sort(speeds);
  const double middle = speeds[speeds.size() / 2];
  const double like = 1 - alike.front()->info->tolerance.warn_cap;
  std::vector<Alike> bands(3);
  for (const Check* check : alike) {
    const double ratio = check->figure->speed() / middle;
    bands[ratio < like ? 1 : ratio > 1 / like ? 2 : 0].push_back(check);
  }
  std::erase_if(bands, [](const Alike& band) { return band.empty(); });
  return bands;
}

/// Pairs are named by the GPU that they all include, if there is one.
std::string parts_text(const Alike& alike) {
  const Check& first = *alike.front();
  if (first.info != nullptr && first.info->other_gpu && first.gpu) {
    if (alike.size() == 1) return fmt::format("gpu:{}>{}", *first.gpu, *first.info->other_gpu);
    std::set<int> common;
    std::set<int> any;
    for (const int gpu : {*first.gpu, *first.info->other_gpu}) {
      if (std::ranges::all_of(alike, [&](const Check* c) { return c->info->involves(gpu); }))
        common.insert(gpu);
    }
    for (const Check* check : alike)
      any.insert({check->gpu.value_or(0), check->info->other_gpu.value_or(0)});
    return "gpu:" + format_number_list(common.empty() ? any : common);
  }
  if (first.info != nullptr && first.info->id.number(id_key::gpus))
    return counted(first.info->count, "GPU");
  if (first.info != nullptr && first.info->kind == Kind::host_cores)
    return counted(first.info->count, "CPU");
  if (first.part.is(id_key::port) && first.info != nullptr) {
    std::vector<std::string> ports;
    for (const Check* check : alike) ports.push_back(check->info->port);
    return analysis::fold_hosts(ports);
  }
  std::set<int> numbers;
  for (const Check* check : alike) {
    if (check->part.is(id_key::gpu) && check->gpu) numbers.insert(*check->gpu);
    if (check->part.is(id_key::numa) && check->info != nullptr && check->info->numa)
      numbers.insert(*check->info->numa);
  }
  return numbers.empty()
             ? first.part.text()
             : fmt::format("{}:{}", first.part.kind()->key.name, format_number_list(numbers));
}

void fill_figures(const Alike& alike, CheckRow& row) {
  const Check& first = *alike.front();
  if (analysis::checks_itself(*first.info)) {
    row.gave = row.expected = "no wrong bit";
    row.source = "the patterns that were written";
    return;
  }
  const auto format = [&](double value) { return first.format(value); };
  row.gave = range_text(alike, [](const Check& c) { return c.figure->value(); }, format);
  if (!first.basis) return;
  // Expectations that differ only by noise are one.
  constexpr double same = 1.03;
  const auto [least, most] = std::ranges::minmax(alike, {}, &Check::expected);
  row.expected = expected_text(*least);
  if (most->expected() > same * least->expected()) {
    row.expected.resize(row.expected.size() - format(least->expected()).size());
    row.expected += range_text(alike, &Check::expected, format);
  }
  row.source = first.basis->source;
  if (first.info->kind == Kind::wake && first.basis->reference == analysis::Reference::ceiling &&
      !first.basis->is_floor) {
    row.expected = "warm: " + expected_text(*least);  // Waking always takes longer than that.
    return;
  }
  if (!first.basis->is_floor) row.share = range_text(alike, &Check::share, analysis::percent);
}

CheckRow row_of(const Alike& alike, const NodeChecks& checks) {
  const Check& first = *alike.front();
  CheckRow row{.title = first.title,
               .parts = parts_text(alike),
               .outcome = first.outcome,
               .remark = first.remark};
  if (first.measured()) {
    fill_figures(alike, row);
  } else if (first.figure && first.figure->status() != Status::skipped) {
    row.gave = first.figure->status() == Status::failed ? "failed" : "timed out";
  } else if (first.state_read) {
    row.gave = first.outcome == Outcome::pass ? "no fault" : "a finding";
    row.expected = "no fault";
    row.source = "the driver's counters and flags";
  } else if (!first.claim.empty()) {
    row.gave = "as stated";
    row.expected = first.claim;
    row.source = "what --expect states";
  }
  row.imported = first.figure && first.figure->run().imported();
  if (first.figure) row.notes = notes_on(alike, checks);
  return row;
}

}  // namespace

std::vector<CheckRow> check_rows(const NodeChecks& checks, bool all) {
  std::map<RowOrder, std::map<decltype(likeness({})), Alike>> pools;
  for (const Check* check : chosen_checks(checks, all))
    pools[row_order(*check)][likeness(*check)].push_back(check);

  std::vector<CheckRow> rows;
  std::set<std::pair<Kind, std::string>> begun;
  for (const auto& [order, groups] : pools) {
    const std::size_t first_row = rows.size();
    bool skipped = true;
    for (const auto& [key, group] : groups) {
      skipped &= group.front()->figure && !group.front()->measured() && !group.front()->alarming();
      for (const Alike& alike : split_odd(group)) rows.push_back(row_of(alike, checks));
    }
    const Check& any = *groups.begin()->second.front();
    const bool follows = !begun.emplace(order.kind, order.path).second;
    for (std::size_t i = first_row; i < rows.size(); ++i) {
      rows[i].skipped = skipped;
      rows[i].minor = any.info != nullptr && !any.info->is_load() &&
                      !analysis::checks_itself(*any.info) && !any.info->is(family::all_reduce) &&
                      (follows || any.info->kind > Kind::file_read);
    }
  }
  return rows;
}

std::string expected_text(const Check& check) {
  const char* bound = check.figure->unit() == Unit::none ? "at most " : "at least ";
  return (check.basis->is_floor ? bound : "") + check.format(check.expected());
}

}  // namespace nodegauge::report
