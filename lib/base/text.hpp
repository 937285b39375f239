#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nodegauge {

std::string_view trim(std::string_view text);

/// Every piece between separators, empty ones too. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The pieces between runs of white space. They point into `text`.
std::vector<std::string_view> words(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// The whole of `text`, white space aside, as a number.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  text = trim(text);
  T number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

/// `text` with its control characters spelled out, so that it cannot drive a terminal or break a
/// line. So are all bytes beyond ASCII, if it is not UTF-8.
std::string printable(std::string_view text);

/// Whether `text` can label a path or a node type: one or more of `A-Za-z0-9_.-`.
bool is_label(std::string_view text);

/// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

}  // namespace nodegauge
