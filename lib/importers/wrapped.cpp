#include "importers/wrapped.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "importers/pasted.hpp"

// For each tool, this looks at a line that is at least as wide as those with its figures.

namespace nodegauge::importers {
namespace {

std::string joined(std::string_view line, std::string_view next) {
  return std::string(line).append(next);
}

bool has_twice(std::string_view text, std::string_view word) {
  return contains(text_after(text, word), word);
}

/// The heading of nccl-tests names its check out of place, and again in place.
bool splits_nccl_heading(std::string_view line, std::string_view next) {
  if (!contains(line, " size ") || contains(next, " count ")) return false;
  return std::ranges::any_of(std::array{"#wrong", "error"}, [&](const char* check) {
    return !has_twice(line, check) && has_twice(joined(line, next), check) &&
           has_twice(joined(line, next), "busbw");
  });
}

/// A row's last cell, which need only have begun, starts under the heading's "[Mp".
bool splits_perftest_heading(std::string_view line, std::string_view next) {
  return !contains(line, "MsgRate[Mp") && !contains(next, "#bytes") &&
         contains(joined(line, next), "MsgRate[Mpps]");
}

/// A short one may also have been blanked out by whoever posted the dump.
bool splits_uuid(std::string_view line, std::string_view next) {
  constexpr std::size_t uuid_length = 40;
  return !next.empty() && !contains(next, ":") &&
         word_after(text_after(line, "GPU UUID"), ":").size() + next.size() == uuid_length;
}

/// nvbandwidth numbers the columns in the line after a matrix's title. Rows hold more than
/// integers.
bool splits_matrix_columns(std::string_view line, std::string_view next) {
  const auto only_integers = [](std::string_view text) {
    return !text.empty() && text.find_first_not_of(" 0123456789") == std::string_view::npos;
  };
  return only_integers(line) && only_integers(next);
}

struct Sign {
  std::string_view mark;
  std::size_t lines_below;
  bool (*is_split)(std::string_view line, std::string_view next);
};

constexpr std::array signs{
    Sign{" count ", 0, splits_nccl_heading}, Sign{"#bytes", 0, splits_perftest_heading},
    Sign{"GPU UUID", 0, splits_uuid}, Sign{"GPU(column)", 1, splits_matrix_columns}};

bool shows(std::string_view text, const Sign& sign) {
  if (!contains(text, sign.mark)) return false;
  std::vector<std::string_view> lines = split(text, '\n');
  lines.pop_back();  // A last line without its end may be cut off.
  for (std::size_t mark = 0, at = sign.lines_below; at + 1 < lines.size(); ++mark, ++at) {
    if (contains(lines[mark], sign.mark) && sign.is_split(trim(lines[at]), trim(lines[at + 1])))
      return true;
  }
  return false;
}

}  // namespace

bool is_wrapped(std::string_view text) {
  return std::ranges::any_of(signs, [&](const Sign& sign) { return shows(text, sign); });
}

}  // namespace nodegauge::importers
