#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace nodegauge {

class Value;

/// Named values, in the order in which they were set. A name that is absent means "unknown".
class Facts {
 public:
  using Entry = std::pair<std::string, Value>;

  Facts();
  Facts(std::initializer_list<Entry> entries);
  /// Takes entries whose names are distinct.
  explicit Facts(std::vector<Entry> entries);
  Facts(const Facts& other);
  Facts(Facts&& other) noexcept;
  Facts& operator=(const Facts& other);
  Facts& operator=(Facts&& other) noexcept;
  ~Facts();

  /// Adds or replaces a value. An unknown value removes the name.
  void set(std::string_view name, Value value);
  /// Sets every value of `other`.
  void merge(const Facts& other);
  /// The value of that name, or an unknown one.
  const Value& operator[](std::string_view name) const;

  const std::vector<Entry>& entries() const { return entries_; }
  bool empty() const;

  /// Order does not matter.
  bool operator==(const Facts& other) const;

 private:
  std::vector<Entry> entries_;
};

/// A flag, a number, a text, a list, further facts, or unknown.
class Value {
 public:
  using List = std::vector<Value>;

  Value();
  Value(bool flag);
  /// A number that is not finite is unknown.
  Value(double number);
  template <std::integral T>
  Value(T number) : Value(static_cast<double>(number)) {}
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(List list);
  Value(Facts facts);
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
  template <class T>
  Value(const std::vector<T>& values) : Value(List(values.begin(), values.end())) {}
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool known() const;

  /// Each of these is empty when the value is of another kind.
  std::optional<bool> flag() const;
  std::optional<double> number() const;
  std::optional<std::int64_t> integer() const;
  std::optional<std::string> text() const;
  const List& list() const;
  const Facts& facts() const;

  bool is_list() const;
  bool is_facts() const;

  /// Short for `facts()[name]`.
  const Value& operator[](std::string_view name) const;

  bool operator==(const Value& other) const;

 private:
  std::variant<std::monostate, bool, double, std::string, List, Facts> data_;
};

}  // namespace nodegauge
