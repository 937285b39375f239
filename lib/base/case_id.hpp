#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// A case id is a path such as "memcpy/h2d/gpu:0/memory:pinned/numa:local/bytes:67108864".

namespace nodegauge {

/// A Google Benchmark run name, less the parts that the library appends for its own settings.
std::string case_id_of(std::string_view run_name);

/// The first part: "memcpy".
std::string_view suite_of(std::string_view id);

/// The parts before the first `key:value`: "memcpy/h2d".
std::string_view family_of(std::string_view id);

/// The value of the part `key:value`.
std::optional<std::string_view> id_part(std::string_view id, std::string_view key);

/// `id` with `/key:value` appended for each variant, keys sorted.
std::string with_variants(std::string id, const std::map<std::string, std::string>& variants);

}  // namespace nodegauge
