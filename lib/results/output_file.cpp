#include "results/output_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include <nodegauge/error.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "results/input_file.hpp"

namespace nodegauge::results {
namespace {

constexpr std::array output_names{"a result",  "a baseline",         "a job's timeline",
                                  "a report",  "a table of figures", "a history",
                                  "an answer", "a self-test"};

std::optional<Output> kind_of_document(const Value& document) {
  const Value& ours = document["nodegauge"];
  if (document["sampler_cpu_seconds"].known()) return Output::timeline;
  if (ours["format"].known() && !ours["origin"].known()) return Output::result;
  if (document["nodegauge_selftest"].known()) return Output::selftest;
  if (!document["format"].number()) return std::nullopt;
  if (document["types"].is_list()) return Output::baseline;
  if (document["groups"].known() && document["coverage"].known()) return Output::report;
  if (document["cards"].known() && document["findings"].known()) return Output::history;
  if (document["answer"].known() && document["tasks"].known()) return Output::answer;
  return std::nullopt;
}

std::optional<Output> kind_of_page(std::string_view html) {
  if (!contains(html, "content=\"default-src 'none'; style-src 'unsafe-inline'"))
    return std::nullopt;
  if (contains(html, "<title>nodegauge: ")) return Output::report;
  if (contains(html, "<title>nodegauge history: ")) return Output::history;
  if (contains(html, "<title>A job on ")) return Output::timeline;
  if (contains(html, "<title>Is it the node or the job?")) return Output::answer;
  return std::nullopt;
}

/// A log or a note may quote a report, so the first line must be the report's too.
std::optional<Output> kind_of_text(std::string_view text) {
  const std::string_view first = text.substr(0, text.find('\n'));
  if (first.starts_with("# HELP nodegauge_") || first.starts_with("node,type,component,severity,"))
    return Output::report;
  if (first.starts_with("node,type,measured,tool,")) return Output::figures;
  if (text.ends_with(" shows only in `nodegauge compare`.\n") &&
      contains_any(first, {" remain", "No verdict on ", "No change of speed "}))
    return Output::history;
  if (contains(text, "\nCases: ") && contains(text, " with no reference.") &&
      contains_any(first, {"No fault found on ", "No verdict on ", " fail", " warning",
                           " not measured", " between ", "..."}))
    return Output::report;
  if ((first.starts_with("A job on ") || first.starts_with("Job ")) && contains(text, " watched"))
    return Output::answer;
  // Google Benchmark's own console and CSV formats.
  if (text.substr(first.size()).starts_with("\nRunning ") && contains(text, "\nRun on ("))
    return Output::result;
  return std::nullopt;
}

std::optional<Output> kind_of(const std::filesystem::path& file) {
  try {
    std::string text;
    read_input(file, text);
    return trim(text).starts_with('{')           ? kind_of_document(parse_json(text))
           : text.starts_with("<!DOCTYPE html>") ? kind_of_page(text)
                                                 : kind_of_text(text);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

}  // namespace

bool same_file(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::error_code missing;
  return std::filesystem::equivalent(first, second, missing) ||
         (!second.empty() && std::filesystem::absolute(first, missing).lexically_normal() ==
                                 std::filesystem::absolute(second, missing).lexically_normal());
}

bool is_replaceable(const std::filesystem::path& file, Output kind) {
  std::error_code missing;
  const std::uintmax_t size = std::filesystem::file_size(file, missing);
  return missing || size == 0 || is_stream(file) || kind_of(file) == kind;
}

void require_output(std::string_view flag, const std::filesystem::path& file, Output kind,
                    const std::vector<std::filesystem::path>& others) {
  if (file.empty()) return;
  const auto refuse = [&](const std::string& what) {
    throw UsageError(
        fmt::format("{} {} would overwrite {}; choose another name", flag, file.string(), what));
  };
  if (!is_stream(file) &&
      std::ranges::any_of(others, [&](const auto& other) { return same_file(file, other); }))
    refuse("another file of this command");
  if (!is_replaceable(file, kind)) {
    const auto name = [](Output each) { return output_names.at(static_cast<int>(each)); };
    const auto found = kind_of(file);
    refuse(found ? name(*found) : fmt::format("a file that is not {} of nodegauge", name(kind)));
  }
  require_writable(file);
}

}  // namespace nodegauge::results
