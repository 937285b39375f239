#include "harness/benchmark_flags.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <optional>
#include <ranges>

#include <nodegauge/error.hpp>

#include "base/text.hpp"

namespace nodegauge::harness {
namespace {

/// The last `--benchmark_NAME[=value]`, or else BENCHMARK_NAME from the environment.
std::optional<std::string> setting(const std::vector<std::string>& given, const std::string& name) {
  const std::string flag = "--benchmark_" + name;
  for (const std::string& argument : std::views::reverse(given)) {
    if (argument == flag) return "";
    if (argument.starts_with(flag + "=")) return argument.substr(flag.size() + 1);
  }
  std::string variable = flag.substr(2);
  for (char& c : variable) c = static_cast<char>(std::toupper(c));
  return environment(variable.c_str());
}

std::string one_of(const std::vector<std::string>& given, const std::string& name,
                   const std::vector<std::string>& choices) {
  const std::string value = setting(given, name).value_or(choices.front());
  if (std::ranges::find(choices, value) != choices.end()) return value;
  throw UsageError(
      fmt::format("--benchmark_{}: '{}' is not one of {}", name, value, join(choices, ", ")));
}

bool is_true(std::string value) {
  for (char& c : value) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::vector<std::string> no{"0", "f", "n", "false", "no", "off"};
  return std::ranges::find(no, value) == no.end();
}

}  // namespace

BenchmarkFlags take_benchmark_flags(std::vector<std::string>& arguments) {
  BenchmarkFlags flags;
  std::erase_if(arguments, [&](const std::string& argument) {
    const bool theirs = argument.starts_with("--benchmark_") || argument.starts_with("--v=");
    if (theirs) flags.given.push_back(argument);
    return theirs;
  });
  flags.filter = setting(flags.given, "filter").value_or("");
  flags.format = one_of(flags.given, "format", {"console", "json", "csv"});
  flags.out = setting(flags.given, "out").value_or("");
  flags.out_format = one_of(flags.given, "out_format", {"json", "console", "csv"});
  flags.list = is_true(setting(flags.given, "list_tests").value_or("no"));
  one_of(flags.given, "time_unit", {"us", "ns", "ms", "s"});
  flags.has_time_unit = setting(flags.given, "time_unit").has_value();

  const std::string repetitions = setting(flags.given, "repetitions").value_or("1");
  flags.repetitions = parse_number<int>(repetitions).value_or(0);
  if (flags.repetitions < 1 || flags.repetitions > 10000) {
    throw UsageError(fmt::format(
        "--benchmark_repetitions: '{}' is not a whole number from 1 to 10000", repetitions));
  }
  return flags;
}

std::vector<std::string> filter_ids(const std::vector<std::string>& ids,
                                    const std::string& filter) {
  if (filter.empty() || filter == "all") return ids;
  const bool negated = filter.starts_with('-');
  regex_t pattern{};
  if (regcomp(&pattern, filter.c_str() + (negated ? 1 : 0), REG_EXTENDED | REG_NOSUB) != 0) {
    throw UsageError(fmt::format("--benchmark_filter: '{}' is not a regular expression", filter));
  }
  const std::unique_ptr<regex_t, void (*)(regex_t*)> owner(&pattern, regfree);
  std::vector<std::string> selected;
  for (const std::string& id : ids) {
    const std::string name = id + "/iterations:1/manual_time";
    if ((regexec(&pattern, name.c_str(), 0, nullptr, 0) == 0) != negated) selected.push_back(id);
  }
  return selected;
}

}  // namespace nodegauge::harness
