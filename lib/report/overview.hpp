#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"

// The few figures that reports set side by side.

namespace nodegauge::report {

/// One headline figure, over all GPUs or NUMA nodes.
struct Column {
  std::string title;
  const analysis::CaseInfo* info;  ///< Of one of its cases.
  Unit unit;

  std::string format(double value) const {
    return analysis::format_figure(info->id.family(), value, unit);
  }

  bool holds(const analysis::Series& series) const {
    return series.info->pool == info->pool && series.unit == unit;
  }
};

/// At most `most`: first those with findings, then one of each kind, then one of each kind for
/// each type of node that has none yet, then the rest.
std::vector<Column> choose_columns(const analysis::Comparison& comparison, std::size_t most);

/// A node's figure in a column: the one with the worst finding, or the lowest ratio or speed.
const analysis::Headline* worst_in(const std::vector<analysis::Headline>& headlines,
                                   const Column& column);

bool is_worse(const analysis::Headline& first, const analysis::Headline& second);

/// All of a type's figures in a column.
std::vector<double> values_in(const analysis::Comparison& comparison,
                              const analysis::NodeType& type, const Column& column);

/// "2 of 64 nodes fail, and 1 more has a warning."
std::string headline(const Verdict& verdict);

/// "Cases: 412 judged, 12 skipped, 30 with no reference."
std::string coverage_line(const Verdict& verdict);

/// "Measured 2026-01-15 to 2026-01-22.", of each node's newest run.
std::string dates_line(const Verdict& verdict);

/// The nodes of an entry as a host list, or nothing if they are all that the verdict has.
std::string unchecked_nodes(const Verdict& verdict, const Unchecked& entry);

/// "1 node", "2 nodes".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace nodegauge::report
