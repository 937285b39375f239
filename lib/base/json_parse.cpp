#include "base/json_parse.hpp"

#include <string>
#include <vector>

#include <nodegauge/error.hpp>

#include "base/json.hpp"
#include "base/text.hpp"

namespace nodegauge {
namespace {

namespace od = simdjson::ondemand;

bool is_not_finite(std::string_view token) {
  token = trim(token);
  if (token.starts_with('-')) token.remove_prefix(1);
  return token == "NaN" || token == "Infinity" || token == "nan" || token == "inf";
}

Facts read_object(od::object object, int depth) {
  std::vector<Facts::Entry> entries;
  for (od::field field : object) {
    std::string name(field.unescaped_key().value());
    entries.emplace_back(std::move(name), read_value(field.value(), depth + 1));
  }
  return Facts(std::move(entries));
}

}  // namespace

Value read_value(od::value value, int depth) {
  if (depth > deepest_nesting) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
  const std::string_view token = value.raw_json_token();
  if (token.starts_with('{')) return read_object(value.get_object(), depth);
  if (token.starts_with('"')) return value.get_string().value();
  if (token.starts_with('[')) {
    Value::List list;
    for (od::value item : value.get_array()) list.push_back(read_value(item, depth + 1));
    return list;
  }
  if (token.starts_with('t') || token.starts_with('f')) return value.get_bool().value();
  if (trim(token) == "null" || is_not_finite(token)) return {};
  return value.get_double().value();
}

std::string json_problem(const simdjson::simdjson_error& error) {
  switch (error.error()) {
    case simdjson::EMPTY:
      return "it is empty";
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8";
    case simdjson::DEPTH_ERROR:
      return "it is nested more than " + std::to_string(deepest_nesting) + " deep";
    case simdjson::UNCLOSED_STRING:
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return "a quote or a bracket is never closed";
    case simdjson::STRING_ERROR:
    case simdjson::UNESCAPED_CHARS:
      return "a text holds a bad escape or a control character";
    case simdjson::NUMBER_ERROR:
    case simdjson::NUMBER_OUT_OF_RANGE:
      return "a number is malformed or too large";
    case simdjson::CAPACITY:
    case simdjson::MEMALLOC:
      return "it is too large";
    default:
      return "a comma, colon, quote, bracket or value is missing or out of place";
  }
}

Value parse_json(std::string_view text) {
  try {
    const simdjson::padded_string padded(text);
    od::parser parser;
    od::document document = parser.iterate(padded);
    return read_object(document.get_object(), 0);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    throw UsageError("not a JSON object: " + json_problem(error));
  }
}

}  // namespace nodegauge
