#include "analysis/case_title.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "analysis/case_info.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

std::string spaced(std::string_view name, char mark) {
  std::string text(name);
  std::ranges::replace(text, mark, ' ');
  return text;
}

std::string phrase_for(const CaseId::Part& part) {
  std::string value(part.value == word::cublas ? "cuBLAS" : part.value);
  const auto number = parse_number<std::uint64_t>(value);
  if (number && (part.key == id_key::bytes || part.key == id_key::block))
    value = format_bytes(*number);
  if (part.key.name.empty()) return std::string(part.text);
  // A word in place of a count says all: "threads".
  if (part.key.role == IdKey::Role::count && !number) return value;
  std::string phrase(part.key.phrase);
  if (const auto* known = std::ranges::find(phrased_variants, part.key);
      phrase.empty() && known != phrased_variants.end())
    phrase = known->phrase;
  if (phrase.empty()) return fmt::format("{} {}", spaced(part.key.name, '_'), value);
  if (const auto plural = phrase.find("(s)"); plural != std::string::npos)
    phrase.replace(plural, 3, number == 1U ? "" : "s");
  return fmt::format(fmt::runtime(phrase), value);
}

bool is_usual_size(const CaseId& id, std::string_view size) {
  const std::uint64_t bytes = parse_number<std::uint64_t>(size).value_or(0);
  const Kind kind = id.family().kind;
  if (id.imported()) return false;
  if (kind != Kind::port && kind != Kind::between_nodes) return bytes == headline_bytes;
  return bytes == usual_write_bytes || id.family() != family::loopback;
}

}  // namespace

std::string case_title(const CaseId& id) {
  const Family& family = id.family();
  if (id.text() == "node") return "reading the node's facts";
  if (family.kind == Kind::foreign) return id.text();
  std::string title =
      family.title.empty() ? spaced(id.family_name(), '/') : std::string(family.title);
  std::vector<std::string> places;
  std::vector<std::string> details;
  for (const CaseId::Part& part : id.parts()) {
    const IdKey& key = part.key;
    if (part.value == "*" || (key == id_key::numa && part.value == word::local) ||
        (key == id_key::bytes && is_usual_size(id, part.value)))
      continue;
    if (key == id_key::memory) {
      title.insert(0, (part.value == word::gpu ? "GPUDirect" : spaced(part.value, '_')) + " ");
    } else if (key == id_key::numa && part.value == word::remote) {
      title.insert(0, "far ");
    } else if (key == id_key::numa && family.kind == Kind::host_copy) {
      details.push_back(fmt::format("memory {}", phrase_for(part)));
    } else if (key == id_key::gpu && title.ends_with(" GPU")) {
      title.replace(title.size() - 3, 3, part.text);
    } else if (key == id_key::gpu && id[id_key::to]) {
      places.push_back(fmt::format("from {}", part.text));
    } else {
      const bool is_place = key.role == IdKey::Role::component || key.role == IdKey::Role::partner;
      (is_place ? places : details).push_back(phrase_for(part));
    }
  }
  for (const std::string& place : places) title.append(" ").append(place);
  return details.empty() ? title : fmt::format("{} ({})", title, join(details, ", "));
}

}  // namespace nodegauge::analysis
