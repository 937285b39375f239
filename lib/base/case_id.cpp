#include "base/case_id.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace nodegauge {
namespace {

bool is_setting(std::string_view part) {
  static constexpr std::array keys{"iterations:", "repeats:", "min_time:", "min_warmup_time:"};
  return part == "manual_time" || part == "real_time" || part == "process_time" ||
         std::ranges::any_of(keys, [&](const char* key) { return part.starts_with(key); });
}

}  // namespace

std::string case_id_of(std::string_view run_name) {
  const auto parts = split(run_name, '/');
  std::string id(parts.front());
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (!is_setting(parts[i])) id.append("/").append(parts[i]);
  }
  return id;
}

std::string_view suite_of(std::string_view id) { return id.substr(0, id.find('/')); }

std::string_view family_of(std::string_view id) {
  const auto colon = id.find(':');
  return colon == std::string_view::npos ? id : id.substr(0, id.rfind('/', colon));
}

std::optional<std::string_view> id_part(std::string_view id, std::string_view key) {
  for (auto slash = id.find('/'); slash != std::string_view::npos; slash = id.find('/')) {
    id.remove_prefix(slash + 1);
    if (id.starts_with(key) && id.substr(key.size()).starts_with(':')) {
      return id.substr(0, id.find('/')).substr(key.size() + 1);
    }
  }
  return std::nullopt;
}

std::string with_variants(std::string id, const std::map<std::string, std::string>& variants) {
  for (const auto& [key, value] : variants) id.append("/").append(key).append(":").append(value);
  return id;
}

}  // namespace nodegauge
