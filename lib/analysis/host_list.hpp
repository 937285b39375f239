#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Slurm's notation for sets of nodes: "gpu[001-016,020],login1".

namespace nodegauge::analysis {

inline constexpr std::size_t most_listed_hosts = 1'000'000;

/// The order in which people count: "gpu2" comes before "gpu10".
bool host_before(std::string_view first, std::string_view second);

/// Each distinct name once, folded on its last number.
std::string fold_hosts(const std::vector<std::string>& names);

/// Throws `UsageError` for a malformed list, or one of more than `most_listed_hosts` names.
std::vector<std::string> unfold_hosts(std::string_view list);

}  // namespace nodegauge::analysis
