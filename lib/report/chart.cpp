#include "report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "report/page.hpp"

namespace nodegauge::report {
namespace {

constexpr double chart_width = 380;
constexpr int colours = 6;

/// Maps values between `low` and `high` to positions between `from` and `to`.
struct Scale {
  double low;
  double high;
  double from;
  double to;
  bool logarithmic = false;

  double operator()(double value) const {
    if (high <= low) return (from + to) / 2;
    const double share = logarithmic ? std::log(std::max(value, low) / low) / std::log(high / low)
                                     : (value - low) / (high - low);
    return std::lerp(from, to, share);
  }
};

Scale scale_for(const std::set<double>& values, const Axis& axis, double from, double to) {
  if (axis.zoomed) return {*values.begin(), *values.rbegin(), from, to};
  const auto positive = values.upper_bound(0);
  if (!axis.logarithmic || positive == values.end())
    return {0, std::max(*values.rbegin(), axis.least_top), from, to};
  return {*positive, *values.rbegin(), from, to, true};
}

/// Round values within a scale.
std::vector<double> round_ticks(const Scale& scale) {
  std::vector<double> ticks;
  if (scale.high <= scale.low) return {scale.high};
  if (scale.logarithmic) {
    const int last = static_cast<int>(std::floor(std::log10(scale.high)));
    const int first = static_cast<int>(std::ceil(std::log10(scale.low)));
    for (int power = first; power <= last; power += 1 + (last - first) / 6) {
      ticks.push_back(std::pow(10.0, power));
    }
    return ticks.size() < 2 ? std::vector{scale.low, scale.high} : ticks;
  }
  const double decade = std::pow(10.0, std::floor(std::log10((scale.high - scale.low) / 2)));
  const double steps = (scale.high - scale.low) / decade;
  const double step = decade * (steps > 10 ? 5 : steps > 5 ? 2 : 1);
  const double first = std::ceil(scale.low / step) * step;
  for (int i = 0; first + i * step <= scale.high; ++i) ticks.push_back(first + i * step);
  return ticks;
}

std::string label_at(double x, double y, std::string_view anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     html_text(text));
}

std::string rule_at(double from, double to, double y) {
  return fmt::format(R"(<path class="axis" d="M{:.0f} {:.1f}H{:.0f}"/>)", from, y, to);
}

std::string figure(const std::string& title, double height, const std::string& svg,
                   const std::string& legend) {
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}">{3}</svg><div class="legend">{4}</div></figure>)"
      "\n",
      html_text(title), chart_width, height, svg, legend);
}

}  // namespace

std::string line_chart(const Chart& chart) {
  constexpr std::size_t most_dots = 40;
  std::set<double> xs;
  std::set<double> ys;
  for (const Line& line : chart.lines) {
    for (const auto& [x, y] : line.points) {
      xs.insert(x);
      ys.insert(y);
    }
  }
  if (xs.empty()) return {};
  if (chart.y.zoomed) {
    // At least 20% is shown, so that a steady figure looks steady.
    const double margin = std::max(0.0, 0.2 * *ys.rbegin() - (*ys.rbegin() - *ys.begin())) / 2;
    ys.insert({0.99 * (*ys.begin() - margin), 1.01 * (*ys.rbegin() + margin)});
  }
  const Scale across =
      scale_for(xs, chart.x, chart.y.zoomed ? 84 : 70, chart_width - (chart.x.zoomed ? 36 : 24));
  const Scale up = scale_for(ys, chart.y, 176, 12);

  std::string svg;
  for (const double y : round_ticks(up)) {
    svg += rule_at(across.from, across.to, up(y));
    svg += label_at(across.from - 6, up(y) + 4, "end", chart.y.label(y));
  }
  double free_from = 0;
  for (const double x : xs.size() > most_dots && !chart.x.zoomed
                            ? round_ticks(across)
                            : std::vector<double>(xs.begin(), xs.end())) {
    const std::string label = chart.x.label(x);
    const double half = 3.5 * static_cast<double>(label.size()) + 4;
    if (across(x) - half < free_from) continue;
    svg += label_at(across(x), 194, "middle", label);
    free_from = across(x) + half;
  }
  for (const double x : chart.marks)
    svg += fmt::format(R"(<path class="when" d="M{:.1f} {}V{}"/>)",
                       across(std::clamp(x, across.low, across.high)), up.to, up.from);
  std::string legend;
  int drawn = 0;
  for (const Line& line : chart.lines) {
    if (line.points.empty()) continue;
    const int colour = drawn++ % colours;
    std::string path;
    std::string dots;
    for (const auto& [x, y] : line.points) {
      path += fmt::format("{:.1f},{:.1f} ", across(x), up(y));
      if (line.dashed || line.points.size() > most_dots) continue;
      dots += fmt::format(
          R"(<circle class="dot" cx="{:.1f}" cy="{:.1f}" r="2.5"><title>{}: {}</title></circle>)",
          across(x), up(y), html_text(chart.x.label(x)), html_text(chart.y.label(y)));
    }
    svg += fmt::format(R"(<g class="s{}"><polyline class="line{}" points="{}"/>{}</g>)", colour,
                       line.dashed ? " dashed" : "", path, dots);
    legend += fmt::format(R"(<span class="s{}">{}&nbsp;{}</span> )", colour,
                          line.dashed ? "- -" : "&#9679;", html_text(line.name));
  }
  return figure(chart.title, 200, svg, legend);
}

std::string histogram(const std::string& title, const std::vector<double>& values,
                      const std::vector<Mark>& marks,
                      const std::function<std::string(double)>& label) {
  constexpr int bins = 48;
  constexpr double floor = 72;
  constexpr std::size_t most_named = 3;
  if (values.empty()) return {};
  // At least 10% is shown, so that a tight fleet looks tight.
  const auto [least, most] = std::ranges::minmax(values);
  const double margin = std::max(0.0, 0.1 * most - (most - least)) / 2;
  const Scale across{least - margin, most + margin, 12, chart_width - 12};
  const Scale bin_of{across.low, across.high, 0, bins - 1};

  std::array<int, bins> counts{};
  for (const double value : values) ++counts.at(std::lround(bin_of(value)));
  const double tallest = std::ranges::max(counts);
  const double step = (across.to - across.from) / (bins - 1);
  std::string svg = rule_at(4, chart_width - 4, floor);
  for (int bin = 0; bin < bins; ++bin) {
    if (counts.at(bin) == 0) continue;
    const double height = std::max(2.0, 52 * counts.at(bin) / tallest);
    svg +=
        fmt::format(R"(<rect class="bar" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                    across.from + step * (bin - 0.45), floor - height, step * 0.9, height);
  }
  std::string legend;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    const std::string name = html_text(marks[i].name + ": " + label(marks[i].value));
    svg += fmt::format(
        R"(<circle class="mark {}" cx="{:.1f}" cy="10" r="5"><title>{}</title></circle>)",
        marks[i].tone, across(marks[i].value), name);
    if (i < most_named) legend += fmt::format("<span>{}</span> ", name);
  }
  svg += label_at(4, floor + 15, "start", label(across.low));
  svg += label_at(chart_width / 2, floor + 15, "middle", label((across.low + across.high) / 2));
  svg += label_at(chart_width - 4, floor + 15, "end", label(across.high));
  return figure(title, floor + 20, svg, legend);
}

}  // namespace nodegauge::report
