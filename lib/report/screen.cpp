#include "report/screen.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace nodegauge::report {
namespace {

/// The start of the character that holds the byte at `place`.
std::size_t character_at(std::string_view text, std::size_t place) {
  while (place > 0 && (static_cast<unsigned char>(text[place]) & 0xc0) == 0x80) --place;
  return place;
}

}  // namespace

bool colour_wanted(int descriptor) {
  return isatty(descriptor) == 1 && !environment("NO_COLOR") && environment("TERM") != "dumb";
}

std::string painted(std::string_view text, std::string_view code, const TextStyle& style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string fitted(std::string_view text, std::size_t width, const TextStyle& style) {
  std::string safe = printable(text);
  if (style.all || safe.size() <= width) return safe;
  constexpr std::size_t longest_word = 12;
  const std::size_t end = character_at(safe, width - 3);
  const std::size_t space = safe.rfind(' ', end);
  return safe.substr(
             0, space < end && space > end / 2 && end - space < longest_word ? space + 1 : end) +
         "...";
}

std::string wrapped(std::string_view lead, std::string_view text) {
  const std::string safe = printable(text);
  const std::size_t room = screen_width - lead.size();
  std::string lines;
  std::string line;
  const auto end_line = [&] {
    lines += fmt::format("{:<{}}{}\n", lines.empty() ? lead : "", lead.size(), line);
    line.clear();
  };
  for (std::string_view word : words(safe)) {
    if (!line.empty() && line.size() + word.size() >= room) end_line();
    while (word.size() > room) {
      line = word.substr(0, std::max<std::size_t>(character_at(word, room), 1));
      word.remove_prefix(line.size());
      end_line();
    }
    line.append(line.empty() ? "" : " ").append(word);
  }
  if (!line.empty()) end_line();
  return lines;
}

std::ptrdiff_t lines_in(std::string_view text) { return std::ranges::count(text, '\n'); }

}  // namespace nodegauge::report
