#include "support/fuzz.hpp"

#include <array>

#include "base/text.hpp"

namespace nodegauge::test {

std::string mutated(std::string text, std::mt19937_64& random) {
  static const std::array<std::string, 18> pieces{
      "{", "}",   "[",     "]",    "\"", ",",    ":",      "\\",          "-",
      "0", "NaN", "1e308", "null", "\n", "\xff", "/gpu:9", "99999999999", std::string(1, '\0')};
  for (auto edits = 1 + random() % 4; edits > 0 && !text.empty(); --edits) {
    std::size_t at = random() % text.size();
    const auto kind = random() % 16;
    if (kind == 0) {
      text.resize(at);
    } else if (kind < 4) {
      const auto length = random() % 4;
      text.replace(at, length, pieces.at(random() % pieces.size()));
    } else if (at = text.find_first_of("123456789", at); at != std::string::npos) {
      // Most edits leave the syntax whole, so that odd values reach the rules and the reports.
      const std::array numbers{"0", "1", "7", "-1", "1e29", "1e-29", "2147483647"};
      text.replace(at, text.find_first_not_of("0123456789.e+-", at) - at,
                   numbers.at(random() % numbers.size()));
    }
  }
  return text;
}

int fuzz_rounds() {
  return parse_number<int>(environment("NODEGAUGE_FUZZ_ROUNDS").value_or("")).value_or(200);
}

}  // namespace nodegauge::test
