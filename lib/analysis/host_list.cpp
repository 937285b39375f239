#include "analysis/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include <nodegauge/error.hpp>

#include "base/text.hpp"

namespace nodegauge::analysis {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_digits = 18;
constexpr std::size_t longest_name = 255;

/// A name around its last number. Without one, it is all prefix.
struct Parts {
  std::string_view prefix;
  std::string_view number;
  std::string_view suffix;
};

Parts parts_of(std::string_view name) {
  const auto last = name.find_last_of(digits);
  if (last == std::string_view::npos) return {name};
  const auto first = name.find_last_not_of(digits, last) + 1;
  if (last + 1 - first > most_digits) return {name};
  return {name.substr(0, first), name.substr(first, last + 1 - first), name.substr(last + 1)};
}

std::string padded(std::uint64_t number, std::size_t width) {
  return fmt::format("{:0{}}", number, width);
}

/// "001-003,007" for numbers in order of length, then value.
std::string fold_numbers(const std::vector<std::string_view>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    const std::uint64_t start = *parse_number<std::uint64_t>(numbers[first]);
    while (last + 1 < numbers.size() &&
           numbers[last + 1] == padded(start + last + 1 - first, numbers[first].size())) {
      ++last;
    }
    ranges.emplace_back(numbers[first]);
    if (last > first) ranges.back().append("-").append(numbers[last]);
  }
  return join(ranges, ",");
}

[[noreturn]] void refuse(std::string_view list, std::string_view why) {
  throw UsageError(fmt::format("'{}' is not a host list: {}", list.substr(0, 80), why));
}

/// The numbers that "001-003,7" stands for, if there are at most `room`.
std::vector<std::string> unfold_numbers(std::string_view ranges, std::size_t room,
                                        std::string_view list) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(trim(range), '-');
    const auto first = parse_number<std::uint64_t>(ends.front());
    const auto last = parse_number<std::uint64_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first || ends[0].size() > most_digits) {
      refuse(list, "a range reads like [1-4,07]");
    }
    if (*last - *first >= room - numbers.size()) {
      refuse(list, fmt::format("it names more than {} nodes", most_listed_hosts));
    }
    for (std::uint64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(padded(*first + step, ends.front().size()));
    }
  }
  return numbers;
}

}  // namespace

bool host_before(std::string_view first, std::string_view second) {
  const auto key = [](std::string_view name) {
    const Parts parts = parts_of(name);
    return std::tuple(parts.prefix, parts.suffix, parts.number.size(), parts.number);
  };
  return key(first) < key(second);
}

std::string fold_hosts(const std::vector<std::string>& names) {
  std::vector<std::string_view> sorted(names.begin(), names.end());
  std::ranges::sort(sorted, host_before);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());

  std::vector<std::string> pieces;
  for (std::size_t next = 0; next < sorted.size();) {
    const std::string_view name = sorted[next++];
    const Parts head = parts_of(name);
    std::vector<std::string_view> numbers{head.number};
    for (; next < sorted.size() && !head.number.empty(); ++next) {
      const Parts parts = parts_of(sorted[next]);
      if (parts.prefix != head.prefix || parts.suffix != head.suffix) break;
      numbers.push_back(parts.number);
    }
    pieces.push_back(numbers.size() == 1 ? std::string(name)
                                         : fmt::format("{}[{}]{}", head.prefix,
                                                       fold_numbers(numbers), head.suffix));
  }
  return join(pieces, ",");
}

std::vector<std::string> unfold_hosts(std::string_view list) {
  std::vector<std::string> hosts;
  std::vector<std::string> stems{""};  // The names of the item that is being read.
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char c = at < list.size() ? list[at] : ',';
    if (c == ',' || c == ' ' || c == '\t' || c == '\n' || c == '\r') {
      if (!stems.front().empty()) hosts.insert(hosts.end(), stems.begin(), stems.end());
      stems = {""};
    } else if (c == '[') {
      const auto close = list.find(']', at);
      if (close == std::string_view::npos) refuse(list, "a '[' is not closed");
      const std::size_t room = most_listed_hosts - std::min(hosts.size(), most_listed_hosts);
      const auto numbers =
          unfold_numbers(list.substr(at + 1, close - at - 1), room / stems.size(), list);
      std::vector<std::string> longer;
      for (const std::string& stem : stems) {
        for (const std::string& number : numbers) longer.push_back(stem + number);
      }
      stems = std::move(longer);
      at = close;
    } else if (c == ']') {
      refuse(list, "a ']' has no '['");
    } else {
      for (std::string& stem : stems) stem += c;
    }
    if (stems.front().size() > longest_name) refuse(list, "a name is too long");
  }
  return hosts;
}

}  // namespace nodegauge::analysis
