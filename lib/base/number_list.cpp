#include "base/number_list.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace nodegauge {

std::optional<std::set<int>> parse_number_list(std::string_view text) {
  std::set<int> numbers;
  if (trim(text).empty()) return numbers;
  std::vector<std::pair<int, int>> ranges;
  for (const std::string_view range : split(text, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_number<int>(ends.front());
    const auto last = parse_number<int>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last > largest_listed_number) {
      return std::nullopt;
    }
    ranges.emplace_back(*first, *last);
  }
  // In order, so that overlapping ranges cost nothing.
  std::ranges::sort(ranges);
  int next = 0;
  for (const auto& [first, last] : ranges) {
    for (next = std::max(next, first); next <= last; ++next) numbers.insert(numbers.end(), next);
  }
  return numbers;
}

std::string format_number_list(const std::set<int>& numbers) {
  std::vector<std::string> ranges;
  for (auto at = numbers.begin(); at != numbers.end();) {
    const int first = *at;
    int last = first;
    for (++at; at != numbers.end() && *at == last + 1; ++at) ++last;
    ranges.push_back(std::to_string(first) + (last == first ? "" : "-" + std::to_string(last)));
  }
  return join(ranges, ",");
}

}  // namespace nodegauge
