#include "analysis/criteria.hpp"

#include <fmt/format.h>

#include <nodegauge/error.hpp>

#include "analysis/causes/table.hpp"
#include "analysis/host_list.hpp"
#include "base/text.hpp"
#include "results/input_file.hpp"
#include "schema/component.hpp"

namespace nodegauge::analysis {
namespace {

/// Calls `take(hosts, rest)` for each line that says something.
template <class Take>
void each_line(std::string_view text, Take take) {
  int number = 0;
  std::size_t listed = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    try {
      if (line.find('\0') != std::string_view::npos) throw UsageError("not text in UTF-8");
      const std::string_view list = words(line).front();
      if (list.ends_with(',')) throw UsageError("write the host list without spaces");
      const std::vector<std::string> hosts = unfold_hosts(list);
      listed += hosts.size();
      if (listed > most_listed_hosts) {
        throw UsageError(fmt::format("the file names more than {} nodes", most_listed_hosts));
      }
      take(hosts, trim(line.substr(list.size())));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("line {}: {}", number, error.what()));
    }
  }
}

template <class Parse>
auto read_with(const std::filesystem::path& path, Parse parse) {
  if (path.empty()) return decltype(parse("")){};
  try {
    std::string text;
    results::read_input(path, text);
    return parse(text);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

bool Acceptance::covers(const Finding& finding) const {
  return (nodes.empty() || nodes.contains(finding.node)) &&
         (cause.empty() || cause == finding.cause) &&
         (component.empty() || component == finding.component);
}

std::map<std::string, std::string> parse_types(std::string_view text) {
  std::map<std::string, std::string> types;
  each_line(text, [&](const std::vector<std::string>& hosts, std::string_view type) {
    if (!is_label(type)) {
      throw UsageError("expected a host list and a label of A-Za-z0-9_.-, as in 'gpu[01-16] dgx'");
    }
    for (const std::string& host : hosts) {
      const std::string& given = types.emplace(host, type).first->second;
      if (given != type) throw UsageError(fmt::format("{} is of type {} already", host, given));
    }
  });
  return types;
}

std::vector<Acceptance> parse_accepted(std::string_view text) {
  std::vector<Acceptance> accepted;
  each_line(text, [&](const std::vector<std::string>& hosts, std::string_view rest) {
    const auto fields = words(rest);
    if (fields.empty() || fields.size() > 2) {
      throw UsageError(
          "expected a host list, a cause and perhaps a component, as in 'gpu07 gpu_thermal gpu:1'");
    }
    if (fields[0] != "*" && find_cause(fields[0]) == nullptr) {
      throw UsageError(fmt::format("'{}' is not a cause", fields[0]));
    }
    const std::string_view component = fields.size() == 2 ? fields[1] : "*";
    if (component != "*" && !Component::parse(component)) {
      std::string forms = Component().text();
      for (const ComponentKind& kind : component_kinds) {
        forms += fmt::format("{} {}:{}", &kind == &component_kinds.back() ? " or" : ",",
                             kind.key.name, kind.placeholder);
      }
      throw UsageError(fmt::format("'{}' is not {}", component, forms));
    }
    Acceptance& line = accepted.emplace_back();
    line.nodes.insert(hosts.begin(), hosts.end());
    if (line.nodes.contains("*")) line.nodes.clear();
    if (fields[0] != "*") line.cause = fields[0];
    if (component != "*") line.component = component;
  });
  return accepted;
}

Criteria read_criteria(const JudgeOptions& options) {
  Criteria criteria;
  criteria.baseline = read_with(options.baseline, parse_baseline);
  criteria.baseline_file = options.baseline;
  criteria.types = read_with(options.types, parse_types);
  criteria.accepted = read_with(options.accept, parse_accepted);
  criteria.parts = read_with(options.parts, parts_with);
  if (!options.expect.empty()) criteria.purchase = parse_purchase(options.expect);
  return criteria;
}

}  // namespace nodegauge::analysis
