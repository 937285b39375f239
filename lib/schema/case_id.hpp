#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/component.hpp"
#include "schema/schema.hpp"

namespace nodegauge {

/// A family and values for its keys, as in "memcpy/h2d/gpu:0/memory:pinned/numa:local/bytes:4096".
/// Nothing else builds, splits or searches such a text.
class CaseId {
 public:
  /// A word or a whole number.
  struct Text {
    template <class T>
    Text(const T& value) {
      if constexpr (std::is_integral_v<T>) {
        text = std::to_string(value);
      } else {
        text = value;
      }
    }
    std::string text;
  };

  /// Another program's ids may hold parts with no key.
  struct Part {
    IdKey key;
    std::string_view value;
    std::string_view text;  ///< "key:value".
  };

  /// Any text is an id, if only of another program.
  explicit CaseId(std::string text);
  /// `values` are those of the family's first keys.
  CaseId(ListedFamily family, std::initializer_list<Text> values);
  /// The start of an id whose family another tool names. `add` gives it its keys.
  CaseId(const SuiteSchema& suite, std::string_view short_name);
  CaseId& add(const IdKey& key, const Text& value);

  /// A Google Benchmark run name, less the parts that the library appends for its own settings.
  static CaseId of_run(std::string_view run_name);

  const std::string& text() const { return text_; }
  /// As declared, or else what stands for the unknown families of its suite, or `family::foreign`.
  const Family& family() const { return *family_; }
  /// Whether it is of a tool whose output is imported.
  bool imported() const;
  /// "memcpy".
  std::string_view suite() const;
  /// The parts before the first key: "memcpy/h2d".
  std::string_view family_name() const;
  /// That less the suite: "h2d".
  std::string_view short_name() const { return family_name().substr(family_name().find('/') + 1); }
  /// Those after the family's name.
  std::vector<Part> parts() const;

  std::optional<std::string_view> operator[](const IdKey& key) const;
  std::optional<int> number(const IdKey& key) const;

  /// With another value for a key, or with one more variant: these are sorted by key.
  CaseId with(const IdKey& key, const Text& value) const;
  CaseId without(const IdKey& key) const;
  /// The same values in another family.
  CaseId in(ListedFamily other) const;

 private:
  std::string text_;
  const Family* family_ = &family::foreign;
};

}  // namespace nodegauge
