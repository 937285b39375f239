#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

// Charts for `html_page`, each a <figure> that holds an SVG. All labels are given as plain text.

namespace nodegauge::report {

struct Axis {
  std::function<std::string(double)> label;
  bool logarithmic = false;  ///< Otherwise it starts at zero,
  bool zoomed = false;       ///< or spans little more than its values.
  double least_top = 0;      ///< From zero, it reaches at least this.
};

struct Line {
  std::string name;
  std::vector<std::pair<double, double>> points;  ///< In order of x.
  bool dashed = false;
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Line> lines;
  std::vector<double> marks;  ///< Places along x that get an upright line.
};

/// Empty if there is no point to draw.
std::string line_chart(const Chart& chart);

/// A value that stands out.
struct Mark {
  double value = 0;
  std::string name;
  std::string tone;  ///< "fail" or "warn".
};

/// How some values are distributed, with marks above them. Empty if there are none.
std::string histogram(const std::string& title, const std::vector<double>& values,
                      const std::vector<Mark>& marks,
                      const std::function<std::string(double)>& label);

}  // namespace nodegauge::report
