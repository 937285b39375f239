#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/facts.hpp>

#include "report/text.hpp"

namespace nodegauge::report {

inline const std::vector<std::string> format_choices{"text", "json", "csv", "html", "prometheus"};

/// A comparison in one of `format_choices`.
std::string render(const analysis::Comparison& comparison, std::string_view format,
                   const TextStyle& style = {});

/// An empty text is null in JSON.
inline Value unless_empty(const std::string& text) { return text.empty() ? Value() : text; }

Value::List to_list(const std::vector<UnreadFile>& files);
Value::List to_list(const std::vector<Unchecked>& entries);

/// The verdict as `--format json` has it.
Value to_value(const Verdict& verdict);

std::string verdict_csv(const Verdict& verdict);
/// A row for the newest figure of each case of each node.
std::string figures_csv(const analysis::Comparison& comparison);
std::string comparison_prometheus(const analysis::Comparison& comparison);
std::string comparison_html(const analysis::Comparison& comparison);
/// The page of a lone node.
std::string node_html(const analysis::Comparison& comparison);

}  // namespace nodegauge::report
