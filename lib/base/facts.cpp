#include <algorithm>
#include <cmath>

#include <nodegauge/facts.hpp>

namespace nodegauge {
namespace {

template <class T, class Variant>
std::optional<T> copy_if_held(const Variant& data) {
  const T* held = std::get_if<T>(&data);
  return held ? std::optional<T>(*held) : std::nullopt;
}

template <class T, class Variant>
const T& held_or_empty(const Variant& data) {
  static const T empty;
  const T* held = std::get_if<T>(&data);
  return held ? *held : empty;
}

}  // namespace

Facts::Facts() = default;
Facts::Facts(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}
Facts::Facts(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::erase_if(entries_, [](const Entry& entry) { return !entry.second.known(); });
}
Facts::Facts(const Facts& other) = default;
Facts::Facts(Facts&& other) noexcept = default;
Facts& Facts::operator=(const Facts& other) = default;
Facts& Facts::operator=(Facts&& other) noexcept = default;
Facts::~Facts() = default;

void Facts::set(std::string_view name, Value value) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  if (found == entries_.end()) {
    if (value.known()) entries_.emplace_back(name, std::move(value));
  } else if (value.known()) {
    found->second = std::move(value);
  } else {
    entries_.erase(found);
  }
}

void Facts::merge(const Facts& other) {
  for (const auto& [name, value] : other.entries_) set(name, value);
}

const Value& Facts::operator[](std::string_view name) const {
  static const Value unknown;
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? unknown : found->second;
}

bool Facts::empty() const { return entries_.empty(); }

bool Facts::operator==(const Facts& other) const {
  return entries_.size() == other.entries_.size() &&
         std::ranges::all_of(entries_, [&](const Entry& e) { return other[e.first] == e.second; });
}

Value::Value() = default;
Value::Value(bool flag) : data_(flag) {}
Value::Value(double number) {
  if (std::isfinite(number)) data_ = number;
}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(std::string_view text) : data_(std::string(text)) {}
Value::Value(const char* text) : data_(std::string(text)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(Facts facts) : data_(std::move(facts)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::known() const { return !std::holds_alternative<std::monostate>(data_); }
std::optional<bool> Value::flag() const { return copy_if_held<bool>(data_); }
std::optional<double> Value::number() const { return copy_if_held<double>(data_); }
std::optional<std::string> Value::text() const { return copy_if_held<std::string>(data_); }
const Value::List& Value::list() const { return held_or_empty<List>(data_); }
const Facts& Value::facts() const { return held_or_empty<Facts>(data_); }
bool Value::is_list() const { return std::holds_alternative<List>(data_); }
bool Value::is_facts() const { return std::holds_alternative<Facts>(data_); }

std::optional<std::int64_t> Value::integer() const {
  constexpr double largest_exact = 0x1p53;
  const auto held = number();
  if (!held || std::abs(*held) > largest_exact || *held != std::trunc(*held)) return std::nullopt;
  return static_cast<std::int64_t>(*held);
}

const Value& Value::operator[](std::string_view name) const { return facts()[name]; }

bool Value::operator==(const Value& other) const { return data_ == other.data_; }

}  // namespace nodegauge
