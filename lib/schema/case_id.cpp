#include "schema/case_id.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace nodegauge {
namespace {

/// Takes the next "/part" off the front of `rest`.
std::string_view take_part(std::string_view& rest) {
  const std::string_view part = rest.substr(1, rest.find('/', 1) - 1);
  rest.remove_prefix(part.size() + 1);
  return part;
}

bool is_setting(std::string_view part) {
  static constexpr std::array keys{"iterations:", "repeats:", "min_time:", "min_warmup_time:"};
  return part == "manual_time" || part == "real_time" || part == "process_time" ||
         std::ranges::any_of(keys, [&](const char* key) { return part.starts_with(key); });
}

const IdKey* find_key(std::span<const IdKey> keys, std::string_view name) {
  const auto found = std::ranges::find(keys, name, &IdKey::name);
  return found == keys.end() || name.empty() ? nullptr : &*found;
}

bool names_part(const IdKey& key) {
  return key == id_key::gpus || key == id_key::workers ||
         std::ranges::find(component_kinds, key, &ComponentKind::key) != component_kinds.end();
}

/// Other programs name their cases "memcpy/4096" too, so one of ours must say what it ran on,
/// unless its family is about the whole node.
const Family& family_for(const CaseId& id) {
  const bool has_part = id[id_key::gpus] || id[id_key::workers] || id[id_key::jobs] ||
                        id[id_key::job] || id[id_key::unknown] ||
                        std::ranges::any_of(component_kinds, [&](const ComponentKind& kind) {
                          return id[kind.key].has_value();
                        });
  for (const SuiteSchema& suite : suite_schemas) {
    if (suite.unknown.name != id.suite()) continue;
    for (const Family& listed : suite.families) {
      if (listed.name != id.family_name()) continue;
      if (has_part || std::ranges::none_of(listed.keys, names_part)) return listed;
    }
    if (has_part) return suite.unknown;
  }
  return family::foreign;
}

}  // namespace

CaseId::CaseId(std::string text) : text_(std::move(text)) { family_ = &family_for(*this); }

CaseId::CaseId(ListedFamily family, std::initializer_list<Text> values)
    : text_(family.family.name), family_(&family.family) {
  for (std::size_t place = 0; const Text& value : values) {
    text_ += fmt::format("/{}:{}", family_->keys.at(place++).name, value.text);
  }
}

CaseId::CaseId(const SuiteSchema& suite, std::string_view short_name)
    : text_(fmt::format("{}/{}", suite.unknown.name, short_name)), family_(&suite.unknown) {}

CaseId& CaseId::add(const IdKey& key, const Text& value) {
  text_ += fmt::format("/{}:{}", key.name, value.text);
  return *this;
}

CaseId CaseId::of_run(std::string_view run_name) {
  std::string id(run_name.substr(0, run_name.find('/')));
  for (std::string_view rest = run_name.substr(id.size()); !rest.empty();) {
    if (const std::string_view part = take_part(rest); !is_setting(part))
      id.append("/").append(part);
  }
  return CaseId(std::move(id));
}

std::string_view CaseId::suite() const {
  return std::string_view(text_).substr(0, text_.find('/'));
}

bool CaseId::imported() const {
  return family_->kind != Kind::foreign &&
         std::ranges::any_of(suite_schemas, [&](const SuiteSchema& each) {
           return each.imported && each.unknown.name == suite();
         });
}

std::string_view CaseId::family_name() const {
  const auto colon = text_.find(':', suite().size());
  return std::string_view(text_).substr(
      0, colon == std::string::npos ? colon : text_.rfind('/', colon));
}

std::vector<CaseId::Part> CaseId::parts() const {
  std::vector<Part> parts;
  for (auto rest = std::string_view(text_).substr(family_name().size()); !rest.empty();) {
    const std::string_view part = take_part(rest);
    const auto colon = part.find(':');
    const std::string_view name = part.substr(0, colon == std::string_view::npos ? 0 : colon);
    const IdKey* key = find_key(family_->keys, name);
    if (key == nullptr) key = find_key(id_key::common, name);
    parts.push_back({key != nullptr ? *key : IdKey{name}, part.substr(colon + 1), part});
  }
  return parts;
}

std::optional<std::string_view> CaseId::operator[](const IdKey& key) const {
  for (auto rest = std::string_view(text_).substr(suite().size()); !rest.empty();) {
    const std::string_view part = take_part(rest);
    if (part.starts_with(key.name) && part.substr(key.name.size()).starts_with(':')) {
      return part.substr(key.name.size() + 1);
    }
  }
  return std::nullopt;
}

std::optional<int> CaseId::number(const IdKey& key) const {
  const std::string_view value = (*this)[key].value_or("");
  int found = 0;
  const auto [stop, error] = std::from_chars(value.data(), value.data() + value.size(), found);
  if (error != std::errc{} || stop != value.data() + value.size()) return std::nullopt;
  return found;
}

CaseId CaseId::with(const IdKey& key, const Text& value) const {
  CaseId changed = *this;
  if (const auto old = (*this)[key]) {
    changed.text_.replace(old->data() - text_.data(), old->size(), value.text);
    return changed;
  }
  std::size_t place = text_.size();
  for (const Part& part : parts()) {
    if (find_key(family_->keys, part.key.name) != nullptr || part.key.name < key.name) continue;
    place = std::min<std::size_t>(place, part.text.data() - text_.data() - 1);
  }
  changed.text_.insert(place, fmt::format("/{}:{}", key.name, value.text));
  return changed;
}

CaseId CaseId::without(const IdKey& key) const {
  CaseId changed = *this;
  if (const auto old = (*this)[key]) {
    const std::size_t lead = key.name.size() + 2;
    changed.text_.erase(old->data() - text_.data() - lead, lead + old->size());
  }
  return changed;
}

CaseId CaseId::in(ListedFamily other) const {
  return CaseId(std::string(other.family.name) + text_.substr(family_name().size()));
}

}  // namespace nodegauge
