#include "analysis/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/json.hpp"

namespace nodegauge::analysis {
namespace {

BaselineFigure figure_from(const Value& value) {
  const auto* const unit = std::ranges::find(unit_names, value["unit"].text().value_or(""));
  const auto id = value["case"].text();
  const double median = value["median"].number().value_or(0);
  if (!id || unit == unit_names.end() || median <= 1e-30 || median >= 1e30) {
    throw UsageError("a figure lacks its case, its unit or a positive median");
  }
  return {*id, value["like"].text().value_or(""), static_cast<Unit>(unit - unit_names.begin()),
          median, std::max(0.0, value["spread"].number().value_or(0))};
}

}  // namespace

Baseline parse_baseline(std::string_view text) {
  const Value document = parse_json(text);
  const auto format = document["format"].number();
  if (format > baseline_format) {
    throw UsageError(fmt::format("its format, {}, is newer than this nodegauge reads ({}); upgrade",
                                 *format, baseline_format));
  }
  if (!format || !document["types"].is_list()) {
    throw UsageError("not a baseline; make one with --save-baseline");
  }
  Baseline baseline;
  for (const Value& entry : document["types"].list()) {
    BaselineType& type = baseline.emplace_back();
    type.name = entry["type"].text().value_or("");
    type.cpu_model = entry["cpu"].text().value_or("");
    for (const auto& [name, fact] : entry["usual"].facts().entries()) {
      if (const auto number = fact.number()) type.usual.numbers[name] = *number;
      if (const auto words = fact.text()) type.usual.texts[name][*words] = 1;
    }
    for (const Value& figure : entry["figures"].list()) type.figures.push_back(figure_from(figure));
  }
  return baseline;
}

std::string to_json(const Baseline& baseline) {
  Value::List types;
  for (const BaselineType& type : baseline) {
    Facts usual;
    for (const auto& [name, number] : type.usual.numbers) usual.set(name, number);
    for (const auto& [name, counts] : type.usual.texts) {
      usual.set(name,
                std::ranges::max_element(counts, {}, [](auto& n) { return n.second; })->first);
    }
    Value::List figures;
    for (const BaselineFigure& figure : type.figures) {
      figures.emplace_back(Facts{{"case", figure.id},
                                 {"like", figure.like},
                                 {"unit", unit_name(figure.unit)},
                                 {"median", figure.median},
                                 {"spread", figure.spread}});
    }
    types.emplace_back(Facts{
        {"type", type.name}, {"cpu", type.cpu_model}, {"usual", usual}, {"figures", figures}});
  }
  return to_json(Facts{{"format", baseline_format}, {"types", types}});
}

}  // namespace nodegauge::analysis
