#include "results/run_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "results/cut_off.hpp"
#include "results/json.hpp"
#include "results/json_parse.hpp"
#include "results/node_json.hpp"
#include "results/run_builder.hpp"

namespace nodegauge::results {
namespace {

namespace od = simdjson::ondemand;

// A value of another kind than the one expected is unknown, like one that is missing.

char first_of(od::value& value) { return *value.raw_json_token().data(); }

/// Steps over a value, holding it to the limit on nesting.
void skip(od::value& value, int depth) {
  if (depth > deepest_nesting) throw UsageError(too_deep());
  if (first_of(value) == '[') {
    for (od::value item : value.get_array()) skip(item, depth + 1);
  } else if (first_of(value) == '{') {
    for (od::field field : value.get_object()) skip(field.value(), depth + 1);
  }
}

template <class Visit>
void each_field(od::value& value, int depth, Visit visit) {
  if (first_of(value) != '{' || depth > deepest_nesting) return skip(value, depth);
  for (od::field field : value.get_object()) {
    const std::string_view key = field.unescaped_key().value();
    visit(key, field.value());
  }
}

std::string_view text_of(od::value& value, int depth) {
  if (first_of(value) == '"') return value.get_string().value();
  skip(value, depth);
  return {};
}

std::optional<double> number_of(od::value& value, int depth) {
  const char first = first_of(value);
  if (first == 't' || first == 'f') return value.get_bool().value() ? 1 : 0;
  if (double number = 0; first != '[' && first != '{' && !value.get_double().get(number)) {
    return number;
  }
  skip(value, depth);
  return std::nullopt;
}

/// Calls `take(name, number or text)` for each leaf, with nested names joined by dots.
template <class Take>
void each_leaf(od::value& value, std::string_view name, int depth, const Take& take) {
  const char first = first_of(value);
  if (first == '{') {
    each_field(value, depth, [&](std::string_view key, od::value& item) {
      if (name.empty()) return each_leaf(item, key, depth + 1, take);
      each_leaf(item, fmt::format("{}.{}", name, key), depth + 1, take);
    });
  } else if (first == '[' && depth <= deepest_nesting) {
    for (od::value item : value.get_array()) each_leaf(item, name, depth + 1, take);
  } else if (first == '"') {
    take(name, text_of(value, depth));
  } else if (const auto number = number_of(value, depth)) {
    take(name, *number);
  }
}

Row read_row(od::value& value) {
  constexpr int depth = 3;
  Row row;
  each_field(value, depth - 1, [&](std::string_view key, od::value& item) {
    if (key == "name") {
      row.name = text_of(item, depth);
    } else if (key == "run_name") {
      row.run_name = text_of(item, depth);
    } else if (key == "run_type") {
      row.run_type = text_of(item, depth);
    } else if (key == "aggregate_name") {
      row.aggregate_name = text_of(item, depth);
    } else if (key == "time_unit") {
      row.time_unit = text_of(item, depth);
    } else if (key == "real_time") {
      row.real_time = number_of(item, depth).value_or(0);
    } else if (key == "bytes_per_second") {
      row.bytes_per_second = number_of(item, depth).value_or(0);
    } else if (key == "items_per_second") {
      row.items_per_second = number_of(item, depth).value_or(0);
    } else if (key == "error_occurred" || key == "skipped") {
      if (number_of(item, depth) == 1) {
        row.status = key == "skipped" ? Status::skipped : Status::failed;
      }
    } else if (key == "error_message" || key == "skip_message") {
      row.message = text_of(item, depth);
    } else {
      skip(item, depth);
    }
  });
  return row;
}

}  // namespace

class RunReader::Parser {
 public:
  explicit Parser(Names& names) : builder_(names) {}

  /// Nothing, if the document has no part of a result. Throws `simdjson_error` too.
  std::optional<Run> parse(std::string& text) {
    const std::size_t size = text.size();
    text.append(simdjson::SIMDJSON_PADDING, ' ');
    od::document document = parser_.iterate(text.data(), size, text.size());
    builder_.start();
    Value context;
    bool has_rows = false;
    for (od::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key().value();
      od::value& value = field.value();
      if (key == "nodegauge" && first_of(value) == '{') {
        read_ours(value);
      } else if (key == "context") {
        context = read_value(value, 1);
      } else if (key == "benchmarks" && first_of(value) == '[') {
        has_rows = true;
        for (od::value row : value.get_array()) builder_.add_row(read_row(row));
      } else {
        skip(value, 1);
      }
    }
    if (!document.current_location().error()) {
      throw UsageError("more follows the end of its JSON object; keep one result a file");
    }
    Run& run = builder_.run();
    if (!run.ours && !has_rows && !context["date"].known()) return std::nullopt;
    if (run.node.name.empty()) run.node.name = context["host_name"].text().value_or("");
    if (run.started.empty()) builder_.set_started(context["date"].text().value_or(""));
    return builder_.finish();
  }

 private:
  void read_ours(od::value& ours) {
    constexpr int depth = 2;
    Run& run = builder_.run();
    run.ours = true;
    each_field(ours, depth - 1, [&](std::string_view key, od::value& value) {
      if (key == "format") {
        check_format(number_of(value, depth));
      } else if (key == "profile") {
        run.profile = text_of(value, depth);
      } else if (key == "run_id") {
        run.run_id = text_of(value, depth);
      } else if (key == "started") {
        builder_.set_started(text_of(value, depth));
      } else if (key == "complete") {
        run.complete = number_of(value, depth) != 0;
      } else if (key == "node") {
        builder_.set_node(node_from(read_value(value, depth)));
      } else if (key == "cases") {
        each_field(value, depth,
                   [&](std::string_view id, od::value& item) { read_case(id, item); });
      } else {
        skip(value, depth);
      }
    });
  }

  static void check_format(std::optional<double> format) {
    if (!format) throw UsageError("its format is not a number");
    if (*format <= result_format) return;
    throw UsageError(fmt::format("its format, {}, is newer than this nodegauge reads ({}); upgrade",
                                 *format, result_format));
  }

  void read_case(std::string_view id, od::value& entry) {
    constexpr int depth = 4;
    builder_.begin_case(id);
    Status status = Status::ok;
    settings_.clear();
    const auto setting = [&](std::string_view name, auto value) {
      settings_.push_back(fmt::format("{}={}", name, value));
    };
    const auto fact = [&](std::string_view name, auto value) { builder_.add_fact(name, value); };
    each_field(entry, depth - 1, [&](std::string_view key, od::value& value) {
      if (key == "status") {
        // A status from a later release is at least not a figure.
        status = parse_status(text_of(value, depth)).value_or(Status::skipped);
      } else if (key == "method" || key == "params") {
        each_leaf(value, key == "method" ? key : "", depth, setting);
      } else if (key == "evidence") {
        each_leaf(value, "", depth, fact);
      } else if (key == "error" || key == "reason") {
        fact(key == "error" ? error_fact : reason_fact, text_of(value, depth));
      } else {
        skip(value, depth);
      }
    });
    std::ranges::sort(settings_);
    builder_.end_case(status, join(settings_, ";"));
  }

  od::parser parser_;
  RunBuilder builder_;
  std::vector<std::string> settings_;
};

RunReader::RunReader(Names& names) : parser_(std::make_unique<Parser>(names)) {}

RunReader::~RunReader() = default;

Run RunReader::read(std::string& text) {
  const std::string foreign = "not a result: it has no \"benchmarks\" list";
  if (trim(text).empty()) throw UsageError("the file is empty");
  if (!trim(text).starts_with('{')) throw UsageError("not a result: not a JSON object in UTF-8");

  bool cut_off = false;
  while (true) {
    const std::size_t size = text.size();
    try {
      std::optional<Run> run = parser_->parse(text);
      if (!run) throw UsageError(cut_off ? "cut off before any result" : foreign);
      run->cut_off = cut_off;
      return std::move(*run);
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::DEPTH_ERROR) throw UsageError(too_deep());
      text.resize(size);
      if (cut_off || !close_cut_off(text)) {
        throw UsageError(fmt::format("not valid JSON: {}", error.what()));
      }
      cut_off = true;
    }
  }
}

}  // namespace nodegauge::results
