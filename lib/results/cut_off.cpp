#include "results/cut_off.hpp"

#include <fmt/format.h>

#include <nodegauge/error.hpp>

#include "base/json.hpp"

namespace nodegauge::results {

std::string too_deep() { return fmt::format("nested more than {} levels deep", deepest_nesting); }

bool close_cut_off(std::string& text, bool whole_rows) {
  std::string closers;  // Outermost first.
  std::string closers_at_cut;
  std::size_t cut = 0;
  bool quoted = false;
  const auto may_cut_at = [&](std::size_t position) {
    if (whole_rows && closers.size() > 2 && closers[1] == ']') return;
    cut = position;
    closers_at_cut = closers;
  };
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted) {
      if (c == '\\') ++i;
      quoted = c != '"';
    } else if (c == '"') {
      quoted = true;
    } else if (c == '{' || c == '[') {
      closers += c == '{' ? '}' : ']';
      if (std::ssize(closers) > deepest_nesting + 1) throw UsageError(too_deep());
      may_cut_at(i + 1);
    } else if (c == '}' || c == ']') {
      if (closers.size() < 2 || closers.back() != c) return false;
      closers.pop_back();
      may_cut_at(i + 1);
    } else if (c == ',') {
      may_cut_at(i);
    }
  }
  if (closers.empty()) return false;
  text.resize(cut);
  text.append(closers_at_cut.rbegin(), closers_at_cut.rend());
  return true;
}

}  // namespace nodegauge::results
