#pragma once

#include <algorithm>
#include <concepts>
#include <type_traits>
#include <utility>

#include <nodegauge/facts.hpp>
#include <nodegauge/ids.hpp>

#include "base/clock.hpp"
#include "base/number_list.hpp"
#include "schema/health.hpp"

// A record is a struct that lists its fields, each by name. That one list serves both writing it as
// a `Value` and reading it back. A field that is missing, or of another kind, keeps its default.

namespace nodegauge {

template <class T, class Field>
auto fields(T& record, Field&& field) -> decltype(T::fields(record, field)) {
  T::fields(record, field);
}

template <class T>
concept Record = requires(T& record) { fields(record, [](const char*, auto&) {}); };

struct RecordWriter {
  template <class T>
    requires std::is_arithmetic_v<T>
  static Value write(T number) {
    return number;
  }
  template <class T>
    requires std::is_enum_v<T>
  static Value write(T choice) {
    return static_cast<int>(choice);
  }
  template <class Tag>
  static Value write(Id<Tag> id) {
    return id.value;
  }
  static Value write(Seconds time) { return time.count(); }
  static Value write(Instant instant) { return write(Seconds(instant.time_since_epoch())); }
  static Value write(const std::string& text) { return text.empty() ? Value() : text; }
  static Value write(const CpuSet& cpus) { return write(format_number_list(cpus)); }
  static Value write(const Facts& facts) { return facts.empty() ? Value() : facts; }
  static Value write(const Reading& reading) {
    return reading.value ? Value(reading.value)
                         : absence_names.at(static_cast<int>(reading.absence));
  }
  static Value write(PackedReading reading) {
    if (!reading) return {};
    return write(Reading{reading.number(), reading.absence().value_or(Absence{})});
  }
  template <class T>
  static Value write(const std::map<Component, T>& state) {
    Facts parts;
    for (const auto& [part, readings] : state) parts.set(part.text(), write(readings));
    return write(parts);
  }
  template <class T>
  static Value write(const std::optional<T>& value) {
    return value ? write(*value) : Value();
  }
  template <class T>
  static Value write(const std::vector<T>& items) {
    if (items.empty() && !Record<T>) return {};
    Value::List list;
    for (const T& item : items) list.push_back(write(item));
    return list;
  }
  /// For a type that is stored as one number, and can be made from it.
  template <class T>
    requires std::same_as<typename T::Stored, double>
  static Value write(const T& item) {
    return item.stored();
  }
  static Value write(const Record auto& record) {
    Facts facts;
    fields(record, [&](const char* name, const auto& member) { facts.set(name, write(member)); });
    return write(facts);
  }
};

/// Each `read` returns whether the value was of the target's kind.
struct RecordReader {
  template <class T>
  static bool take(std::optional<T> found, T& target) {
    if (found) target = std::move(*found);
    return found.has_value();
  }
  static bool read(const Value& value, bool& flag) { return take(value.flag(), flag); }
  static bool read(const Value& value, double& number) { return take(value.number(), number); }
  static bool read(const Value& value, std::string& text) { return take(value.text(), text); }
  template <std::integral T>
  static bool read(const Value& value, T& number) {
    const auto found = value.integer();
    if (!found || *found < 0 || !std::in_range<T>(*found)) return false;
    number = static_cast<T>(*found);
    return true;
  }
  template <class T>
    requires std::is_enum_v<T>
  static bool read(const Value& value, T& choice) {
    if (value.integer()) choice = static_cast<T>(*value.integer());
    return value.integer().has_value();
  }
  template <class Tag>
  static bool read(const Value& value, Id<Tag>& id) {
    return read(value, id.value);
  }
  static bool read(const Value& value, Seconds& time) {
    time = Seconds(value.number().value_or(time.count()));
    return value.number().has_value();
  }
  static bool read(const Value& value, Instant& instant) {
    if (value.number()) instant = after(Seconds(*value.number()), Instant{});
    return value.number().has_value();
  }
  static bool read(const Value& value, CpuSet& cpus) {
    return take(parse_number_list(value.text().value_or("")), cpus);
  }
  static bool read(const Value& value, Facts& facts) {
    facts = value.facts();
    return value.is_facts();
  }
  static bool read(const Value& value, Reading& reading) {
    if (const auto number = value.number(); number >= 0 && number < 0x1p64) {
      reading.value = static_cast<std::uint64_t>(*number);
      return true;
    }
    // A word from a later release is at least no value.
    const auto* const found = std::ranges::find(absence_names, value.text().value_or(""));
    reading.absence = found == absence_names.end()
                          ? Absence::failed
                          : static_cast<Absence>(found - absence_names.begin());
    return value.known();
  }
  static bool read(const Value& value, PackedReading& packed) {
    if (Reading reading; read(value, reading)) packed = reading;
    return value.known();
  }
  template <class T>
  static bool read(const Value& value, std::map<Component, T>& state) {
    for (const auto& [name, readings] : value.facts().entries()) {
      if (const auto part = Component::parse(name)) read(readings, state[*part]);
    }
    return value.is_facts();
  }
  template <class T>
  static bool read(const Value& value, std::optional<T>& target) {
    if (T found{}; read(value, found)) target = std::move(found);
    return target.has_value();
  }
  template <class T>
  static bool read(const Value& value, std::vector<T>& items) {
    for (const Value& item : value.list()) {
      if (T found{}; read(item, found)) items.push_back(std::move(found));
    }
    return value.is_list();
  }
  template <class T>
    requires std::same_as<typename T::Stored, double>
  static bool read(const Value& value, T& item) {
    if (value.number()) item = T(*value.number());
    return value.number().has_value();
  }
  static bool read(const Value& value, Record auto& record) {
    fields(record, [&](const char* name, auto& member) { read(value[name], member); });
    return value.is_facts();
  }
};

template <Record T>
T record_from(const Value& value) {
  T record{};
  RecordReader::read(value, record);
  return record;
}

}  // namespace nodegauge
