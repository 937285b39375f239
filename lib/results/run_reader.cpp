#include "results/run_reader.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "results/cut_off.hpp"
#include "results/json_walk.hpp"
#include "results/node_json.hpp"
#include "results/run_builder.hpp"

namespace nodegauge::results {

namespace {

/// What a Google Benchmark context says that a machine is. Its clock is that of the moment.
std::string machine_in(const Value& context) {
  const auto cpus = context["num_cpus"].integer();
  if (!(cpus > 0)) return {};
  std::string text = fmt::format("{} CPU{}", *cpus, cpus == 1 ? "" : "s");
  for (const Value& cache : context["caches"].list()) {
    // Before release 1.5.1, Google Benchmark took the kernel's K for 1000.
    const std::int64_t bytes = cache["size"].integer().value_or(0);
    const std::int64_t kibs = bytes % 1000 == 0 ? bytes / 1000 : bytes / 1024;
    text += fmt::format("{} {}{}", &cache == context["caches"].list().data() ? ", caches" : "",
                        kibs % 1024 == 0 ? kibs / 1024 : kibs, kibs % 1024 == 0 ? "M" : "K");
  }
  return text;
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
    texts_ = Texts(text);
    builder_.start();
    Value context;
    bool has_rows = false;
    for (od::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key().value();
      od::value& value = field.value();
      if (is(key, "nodegauge") && first_of(value) == '{') {
        read_ours(value);
      } else if (is(key, "context")) {
        context = read_value(value, 1);
      } else if (is(key, "benchmarks") && first_of(value) == '[') {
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
    if (!run.ours) {
      run.machine = machine_in(context);
      run.program = std::filesystem::path(context["executable"].text().value_or("")).filename();
    }
    run.ours &= !run.imported();
    return builder_.finish();
  }

 private:
  /// Calls `take(name, value, depth)` for each leaf, with nested names joined by dots.
  template <class Take>
  void each_leaf(od::value& value, std::string_view name, int depth, const Take& take) {
    if (first_of(value) == '{') {
      texts_.each_field(value, depth, [&](std::string_view key, od::value& item) {
        if (!name.empty()) return each_leaf(item, fmt::format("{}.{}", name, key), depth + 1, take);
        if (first_of(item) == '{' || first_of(item) == '[')
          return each_leaf(item, key, depth + 1, take);
        take(key, item, depth + 1);
      });
    } else if (first_of(value) == '[' && depth <= deepest_nesting) {
      for (od::value item : value.get_array()) each_leaf(item, name, depth + 1, take);
    } else {
      take(name, value, depth);
    }
  }

  std::optional<Leaf> leaf_of(od::value& value, int depth) {
    if (first_of(value) == '"') return texts_.text_of(value, depth);
    return number_of(value, depth);
  }

  [[gnu::flatten]] Row read_row(od::value& value) {
    constexpr int depth = 3;
    Row row;
    texts_.each_field(value, depth - 1, [&](std::string_view key, od::value& item) {
      if (is(key, "name")) {
        row.name = texts_.text_of(item, depth);
      } else if (is(key, "run_name")) {
        row.run_name = texts_.text_of(item, depth);
      } else if (is(key, "run_type")) {
        row.run_type = texts_.text_of(item, depth);
      } else if (is(key, "aggregate_name")) {
        row.aggregate_name = texts_.text_of(item, depth);
      } else if (is(key, "time_unit")) {
        row.time_unit = texts_.text_of(item, depth);
      } else if (is(key, "real_time")) {
        row.real_time = item.raw_json_token();
        skip(item, depth);
      } else if (is(key, "bytes_per_second")) {
        row.has_rate = true;
        row.bytes_per_second = number_of(item, depth).value_or(0);
      } else if (is(key, "items_per_second")) {
        row.has_rate = true;
        row.items_per_second = number_of(item, depth).value_or(0);
      } else if (is(key, "error_occurred") || is(key, "skipped")) {
        if (number_of(item, depth) == 1) {
          row.status = is(key, "skipped") ? Status::skipped : Status::failed;
        }
      } else if (is(key, "error_message") || is(key, "skip_message")) {
        row.message = texts_.text_of(item, depth);
      } else {
        skip(item, depth);
      }
    });
    return row;
  }

  void read_ours(od::value& ours) {
    constexpr int depth = 2;
    Run& run = builder_.run();
    run.ours = true;
    texts_.each_field(ours, depth - 1, [&](std::string_view key, od::value& value) {
      if (is(key, "format")) {
        check_format(number_of(value, depth));
      } else if (is(key, "profile")) {
        run.profile = texts_.text_of(value, depth);
      } else if (is(key, "run_id")) {
        run.run_id = texts_.text_of(value, depth);
      } else if (is(key, "started")) {
        builder_.set_started(texts_.text_of(value, depth));
      } else if (is(key, "complete")) {
        run.complete = number_of(value, depth) != 0;
      } else if (is(key, "node")) {
        builder_.set_node(node_from(read_value(value, depth)));
      } else if (is(key, "origin")) {
        run.origin = record_from<Origin>(read_value(value, depth));
        run.origin.details = {};
      } else if (is(key, "health")) {
        run.health = record_from<Health>(read_value(value, depth));
      } else if (is(key, "cases")) {
        texts_.each_field(value, depth,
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
    const auto setting = [&](std::string_view name, od::value& value, int level) {
      if (const auto leaf = leaf_of(value, level)) builder_.add_setting(name, *leaf);
    };
    const auto fact = [&](std::string_view name, od::value& value, int level) {
      const auto key = builder_.judged_place(name);
      if (!key) return skip(value, level);
      if (const auto leaf = leaf_of(value, level)) builder_.add_evidence(*key, *leaf);
    };
    texts_.each_field(entry, depth - 1, [&](std::string_view key, od::value& value) {
      if (is(key, "status")) {
        // A status from a later release is at least not a figure.
        status = parse_status(texts_.text_of(value, depth)).value_or(Status::skipped);
      } else if (is(key, "method") || is(key, "params")) {
        each_leaf(value, is(key, "method") ? key : "", depth, setting);
      } else if (is(key, "evidence")) {
        each_leaf(value, "", depth, fact);
      } else if (is(key, "error")) {
        builder_.set_error(texts_.text_of(value, depth));
      } else if (is(key, "reason")) {
        builder_.set_reason(texts_.text_of(value, depth));
      } else {
        skip(value, depth);
      }
    });
    builder_.end_case(status);
  }

  od::parser parser_;
  Texts texts_;
  RunBuilder builder_;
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
        throw UsageError("not valid JSON: " + json_problem(error));
      }
      cut_off = true;
    }
  }
}

}  // namespace nodegauge::results
