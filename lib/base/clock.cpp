#include "base/clock.hpp"

#include <array>
#include <ctime>

namespace nodegauge {

std::string format_utc(std::int64_t seconds, const char* layout) {
  const std::time_t time = seconds;
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), layout, &parts)};
}

std::string utc_now() { return format_utc(std::time(nullptr)); }

std::optional<std::int64_t> parse_date(const std::string& text) {
  for (const char* layout : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%a %b %d %H:%M:%S %Y",
                             "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    std::tm time{};
    const char* rest = strptime(text.c_str(), layout, &time);
    if (rest == nullptr) continue;
    while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
    std::tm zone{};
    strptime(rest, "%z", &zone);
    return timegm(&time) - zone.tm_gmtoff;
  }
  return std::nullopt;
}

}  // namespace nodegauge
