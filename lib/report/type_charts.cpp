#include "report/type_charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/statistics.hpp"
#include "base/units.hpp"
#include "report/chart.hpp"
#include "report/page.hpp"

namespace nodegauge::report {
namespace {

using analysis::CaseInfo;

constexpr std::size_t most_lines = 6;
constexpr std::size_t most_points = 40;
constexpr std::size_t most_in_a_matrix = 16;

struct Point {
  const CaseInfo& info;
  double value;
  Unit unit;
};

/// Values by line and x. Those that meet in a point, as the GPUs of a node do, give their median.
using Curves = std::map<std::string, std::map<double, std::vector<double>>>;

std::vector<Line> lines_of(const Curves& curves) {
  std::vector<Line> lines;
  for (const auto& [name, values] : curves) {
    if (values.size() < 2) continue;
    Line& line = lines.emplace_back(Line{name});
    for (const auto& [x, ys] : values) {
      if (line.points.size() < most_points) line.points.emplace_back(x, median(ys));
    }
  }
  std::ranges::stable_sort(lines, std::greater(),
                           [](const Line& line) { return line.points.size(); });
  lines.resize(std::min(lines.size(), most_lines));
  return lines;
}

std::string byte_rate(double value) { return format_si(value, "B/s"); }
std::string whole(double value) { return fmt::format("{:g}", value); }

std::string size_chart(const std::vector<Point>& points) {
  Curves curves;
  for (const auto& [info, value, unit] : points) {
    if (info.kind != Kind::host_copy || !info.plain || info.place != word::local ||
        unit != Unit::bytes)
      continue;
    curves[fmt::format("{} {}", info.memory, info.id.family().title)][info.bytes].push_back(value);
  }
  const auto size = [](double bytes) {
    return format_bytes(static_cast<std::uint64_t>(std::min(bytes, 1e18)));
  };
  return line_chart({"Copy rate against size", {size, true}, {byte_rate}, lines_of(curves)});
}

std::string scaling_chart(const std::vector<Point>& points) {
  Curves curves;
  for (const auto& [info, value, unit] : points) {
    if (info.kind != Kind::scaling || !info.headline || info.is(family::all_reduce)) continue;
    curves[std::string(info.id.family().title)][info.count].push_back(value);
  }
  std::vector<Line> lines = lines_of(curves);
  std::erase_if(lines, [](const Line& line) { return line.points.front().first != 1; });
  double most = 0;
  for (Line& line : lines) {
    const double one = line.points.front().second;
    for (auto& point : line.points) point.second /= one;
    most = std::max(most, line.points.back().first);
  }
  if (!lines.empty()) lines.push_back({"ideal", {{1, 1}, {most, most}}, true});
  const auto times = [](double value) { return fmt::format("{:.3g} x", value); };
  return line_chart({"Scaling: speed-up against GPUs", {whole}, {times}, lines});
}

std::string wake_chart(const std::vector<Point>& points) {
  // A logarithmic axis has no zero, so the warm figure stands at this many ms.
  constexpr double warm = 0.3;
  Curves curves;
  for (const auto& [info, value, unit] : points) {
    const auto idle = info.id.number(id_key::idle_ms);
    if (info.kind != Kind::wake || !idle || unit != Unit::none) continue;
    curves[info.plain ? "first work" : "kept warm"][std::max<double>(*idle, warm)].push_back(value);
  }
  const auto gap = [](double ms) { return ms <= warm ? "warm" : format_seconds(ms / 1000); };
  return line_chart(
      {"Wake latency against idle time", {gap, true}, {format_seconds}, lines_of(curves)});
}

/// Rates by row and column, shaded by their share of the highest.
using Matrix = std::map<int, std::map<std::string, std::vector<double>>>;

std::string matrix_figure(std::string_view title, Matrix matrix) {
  if (matrix.empty()) return {};
  while (matrix.size() > most_in_a_matrix) matrix.erase(std::prev(matrix.end()));
  const auto counting = [](const std::string& a, const std::string& b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  };
  std::set<std::string, decltype(counting)> columns;
  double highest = 0;
  for (const auto& [gpu, row] : matrix) {
    for (const auto& [column, values] : row) {
      if (columns.size() < most_in_a_matrix) columns.insert(column);
      highest = std::max(highest, median(values));
    }
  }
  std::string html = fmt::format(
      R"(<figure><figcaption>{}</figcaption><div class="scroll"><table class="heat"><tr><th></th>)",
      title);
  for (const std::string& column : columns) html += fmt::format("<th>{}</th>", html_text(column));
  for (const auto& [gpu, row] : matrix) {
    html += fmt::format("</tr><tr><th>gpu:{}</th>", gpu);
    for (const std::string& column : columns) {
      const auto found = row.find(column);
      const double value = found == row.end() ? 0 : median(found->second);
      html +=
          fmt::format(R"x(<td style="background:rgba(var(--shade),{:.2f})">{}</td>)x",
                      0.5 * value / highest, value > 0 ? fmt::format("{:.3g}", value / 1e9) : "");
    }
  }
  return html + "</tr></table></div></figure>\n";
}

std::string matrices(const std::vector<Point>& points) {
  Matrix numa;
  Matrix direct;
  Matrix relayed;
  double size = 0;  // The large size that most cases have.
  std::map<double, int> sizes;
  for (const Point& point : points) {
    const double bytes = point.info.bytes;
    if (bytes >= analysis::large_copy_bytes && ++sizes[bytes] >= sizes[size]) size = bytes;
  }
  for (const auto& [info, value, unit] : points) {
    if (!info.gpu || !info.plain || info.bytes != size || unit != Unit::bytes) continue;
    if (info.fills_link() && info.is(family::h2d)) numa[*info.gpu][info.place].push_back(value);
    if (info.other_gpu && (info.kind == Kind::peer_copy || info.kind == Kind::relayed_copy)) {
      (info.kind == Kind::peer_copy ? direct : relayed)[*info.gpu][std::to_string(*info.other_gpu)]
          .push_back(value);
    }
  }
  return matrix_figure("Pinned copies to each GPU by NUMA node, GB/s", numa) +
         (direct.empty() ? matrix_figure("Peer copies through the host, to each GPU, GB/s", relayed)
                         : matrix_figure("Peer copies to each GPU, GB/s", direct));
}

std::string charts_of(const std::vector<Point>& points) {
  return size_chart(points) + scaling_chart(points) + wake_chart(points) + matrices(points);
}

}  // namespace

std::string type_charts(const analysis::Comparison& comparison, std::size_t type) {
  // Of the series of one case, the one that most nodes are in.
  std::map<std::string, const analysis::Series*> commonest;
  for (const analysis::Series& series : comparison.table.series) {
    if (series.type != type) continue;
    const analysis::Series*& known = commonest[series.info->id.text()];
    if (known == nullptr || series.count > known->count) known = &series;
  }
  std::vector<Point> points;
  points.reserve(commonest.size());
  for (const auto& [id, series] : commonest) {
    points.push_back({*series->info, series->turned(series->middle.speed), series->unit});
  }
  return charts_of(points);
}

std::string node_charts(const analysis::Fleet& fleet, const analysis::FleetNode& node) {
  std::vector<Point> points;
  for (const results::CaseResult& figure : analysis::latest_figures(node)) {
    points.push_back({fleet.info(figure), figure.value(), figure.unit()});
  }
  return charts_of(points);
}

}  // namespace nodegauge::report
