#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

// The kernel's notation for sets of CPUs, used for GPUs too: "0-3,8".

namespace nodegauge {

inline constexpr int largest_listed_number = 65535;

/// Empty when the text is malformed or names a number above `largest_listed_number`.
std::optional<std::set<int>> parse_number_list(std::string_view text);

std::string format_number_list(const std::set<int>& numbers);

}  // namespace nodegauge
