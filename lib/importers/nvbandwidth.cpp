// nvbandwidth's text and JSON. Its GB are 10^9 bytes, and a GPU's number is CUDA's.

#include <fmt/format.h>

#include <algorithm>

#include "base/pci_address.hpp"
#include "base/text.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers::nvbandwidth {
namespace {

/// Zero stands for "N/A".
using Matrix = std::vector<std::vector<double>>;

struct Testcase {
  std::string name;
  std::string description;
  Matrix matrix;
  bool waived = false;
  bool whole = false;
};

/// What the two formats share.
struct Output {
  std::string version;
  std::string driver;
  std::string host;
  std::vector<std::string> devices;  ///< "NVIDIA L4 (00000000:31:00)".
  std::vector<Testcase> tests;
  std::string error;
  bool small_buffer = false;
  bool complete = true;
};

constexpr std::string_view small_buffer_sign = "buffer size that is smaller than the default";
constexpr std::string_view wrong_data_sign = "Invalid value when checking the pattern";

Gpu gpu_from(std::string_view device, std::size_t index) {
  const std::size_t bracket = device.rfind(" (");
  const auto pci = PciAddress::parse(
      bracket == std::string_view::npos || !device.ends_with(')')
          ? ""
          : fmt::format("{}.0", device.substr(bracket + 2, device.size() - bracket - 3)));
  return {.index = GpuIndex(static_cast<int>(index)),
          .model = std::string(pci ? device.substr(0, bracket) : device),
          .pci = pci ? pci->text() : ""};
}

void add_figures(const Testcase& test, const Facts& params, Draft& draft) {
  const bool pairs = test.name.starts_with("device_to_device");
  const bool latency = contains(test.name, "latency") || contains(test.description, "(ns)");
  for (std::size_t row = 0; row < test.matrix.size(); ++row) {
    for (std::size_t column = 0; column < test.matrix[row].size(); ++column) {
      const double value = test.matrix[row][column];
      CaseId id(nvbandwidth_schema, id_word(test.name));
      id.add(id_key::gpu, pairs ? row : column);
      if (pairs) id.add(id_key::to, column);
      if (!pairs && row > 0) id.add(id_key::row, row);
      if (contains(test.description, " Total ")) id.add(id_key::sum, "both");
      // Its time is that for a gigabyte.
      if (value > 0)
        draft.add(id, latency ? Sample{0, 0, 1e-9 * value} : Sample{1e9 * value, 0, 1 / value},
                  params);
    }
  }
}

Draft draft_of(const Output& output) {
  Draft draft(tool::nvbandwidth);
  draft.origin().version = output.version;
  draft.node().driver = output.driver;
  if (output.host != "localhost") draft.node().name = output.host;
  check_limit(output.devices.size(), most_gpus, "GPUs on one node");
  for (const std::string& device : output.devices)
    draft.node().gpus.push_back(gpu_from(device, draft.node().gpus.size()));
  Facts params;
  if (output.small_buffer) param::small_buffer.set(params, true);
  std::size_t waived = 0;
  for (const Testcase& test : output.tests) {
    if (test.name.starts_with("multinode")) {
      draft.caveat(test.name, "it spans nodes, and was not imported");
    } else {
      add_figures(test, params, draft);
    }
    waived += test.waived ? 1 : 0;
  }
  draft.caveat("copies from the host against their links",
               "nvbandwidth does not say what links there are");
  if (waived > 0) {
    draft.caveat(fmt::format("{} test{} of nvbandwidth", waived, waived == 1 ? "" : "s"),
                 "waived, as it does without peer access");
  }
  draft.result().complete = output.complete || !output.error.empty();
  if (!output.error.empty()) {
    const bool in_test = !output.tests.empty() && !output.tests.back().whole;
    const bool wrong =
        contains(output.error, wrong_data_sign) || contains(output.error, "h_errorFlag");
    draft.end(in_test ? CaseId(nvbandwidth_schema, id_word(output.tests.back().name))
                      : CaseId(std::string(nvbandwidth_schema.unknown.name)),
              Status::failed, wrong ? errors::data_mismatch : errors::tool_failed, output.error);
  }
  return draft;
}

Testcase testcase_from(const Value& entry) {
  Testcase test{.name = entry["name"].text().value_or(""),
                .description = entry["bandwidth_description"].text().value_or(""),
                .waived = entry["status"] == "Waived"};
  test.whole = test.waived || entry["status"] == "Passed";
  for (const Value& cells : entry["bandwidth_matrix"].list()) {
    std::vector<double>& row = test.matrix.emplace_back();
    for (const Value& cell : cells.list())
      row.push_back(
          cell.number().value_or(parse_number<double>(cell.text().value_or("")).value_or(0)));
  }
  // The matrices of both directions and of their total stand one below the other.
  const std::size_t size = test.matrix.empty() ? 0 : test.matrix.front().size();
  if (contains(test.description, " Total ") && test.matrix.size() > size)
    test.matrix.erase(test.matrix.begin(), test.matrix.end() - static_cast<std::ptrdiff_t>(size));
  return test;
}

Output from_json(const JsonDocument& document) {
  const Value& root = document.value["nvbandwidth"];
  Output output{.version = root["version"].text().value_or(root["git_version"].text().value_or("")),
                .driver = root["Driver Version"].text().value_or(""),
                .host = root["Hostname"].text().value_or(""),
                .error = std::string(trim(root["error"].text().value_or(""))),
                .small_buffer = contains(root["warning"].text().value_or(""), small_buffer_sign),
                .complete = !document.cut_off};
  // "0: NVIDIA L4 (00000000:31:00): (host)"
  for (const Value& entry : root["GPU Device list"].list()) {
    std::string device(text_after(entry.text().value_or(""), ":"));
    if (const std::size_t host = device.rfind(": (");
        host != std::string::npos && device.ends_with(')')) {
      output.host = device.substr(host + 3, device.size() - host - 4);
      device.resize(host);
    }
    output.devices.push_back(std::move(device));
  }
  for (const Value& entry : root["testcases"].list()) {
    if (entry["name"].text()) output.tests.push_back(testcase_from(entry));
    if (entry["status"] == "Error" && output.error.empty())
      output.error = fmt::format("{} ended with an error", entry["name"].text().value_or("a test"));
  }
  return output;
}

class TextParser {
 public:
  std::vector<Output> parse(std::string_view text) {
    for (const std::string_view whole : split(text, '\n')) {
      const std::string_view line = trim(whole);
      if (line.starts_with("nvbandwidth Version:")) {
        begin();
        outputs_.back().version = text_after(line, ":");
        outputs_.back().complete = false;  // Until its closing note.
      } else if (is_test_start(line)) {
        if (outputs_.empty()) begin();
        const std::string_view name = word_after(line, "Running ");
        outputs_.back().tests.push_back({.name = std::string(name.substr(0, name.size() - 1))});
        check_limit(outputs_.back().tests.size(), most_runs, "tests");
      } else if (!outputs_.empty() && !line.empty()) {
        take(line, outputs_.back());
      }
      before_ = line;
    }
    for (Output& output : outputs_)
      output.complete &= output.tests.empty() || output.tests.back().whole;
    return std::move(outputs_);
  }

 private:
  static bool is_test_start(std::string_view line) {
    return line.starts_with("Running ") && line.ends_with('.') && words(line).size() == 2 &&
           (contains(line, "_ce.") || contains(line, "_sm.") || contains(line, "_copy."));
  }

  void begin() {
    check_limit(outputs_.size() + 1, most_runs, "runs");
    outputs_.emplace_back();
  }

  void take(std::string_view line, Output& output) {
    if (line.starts_with("NOTE: The reported") || line.starts_with("NOTE: This tool")) {
      output.complete = true;
    } else if (contains(line, small_buffer_sign)) {
      output.small_buffer = true;
    } else if (line.starts_with("Driver Version:") && output.tests.empty()) {
      output.driver = text_after(line, ":");
    } else if (line.starts_with("Process ") && contains(line, "): device ")) {
      throw UsageError("nvbandwidth's output under MPI is not read; run it on each node alone");
    } else if (line.starts_with("Device ") && contains(line, ": ") && output.tests.empty()) {
      if (output.devices.empty() && is_label(before_)) output.host = before_;
      output.devices.emplace_back(text_after(line, ":"));
    } else if (line.starts_with("Waived") || line.starts_with("Waiving")) {
      output.tests.push_back({.waived = true, .whole = true});
    } else if (contains(line, wrong_data_sign) || contains(line, " in expression ")) {
      if (output.error.empty()) output.error = line;
    } else if (!output.tests.empty() && !output.tests.back().waived) {
      take_matrix(line, output.tests.back());
    }
  }

  /// Of a test's several matrices the last is kept, which is their total.
  void take_matrix(std::string_view line, Testcase& test) {
    if (line.starts_with("SUM ")) {
      // The directions come before the total, and say nothing without it.
      test.whole = !is_one_direction(test.description);
      columns_ = 0;
    } else if (line.ends_with("(GB/s)") || line.ends_with("(ns)")) {
      test = {.name = test.name, .description = std::string(line)};
      columns_ = 0;
    } else if (!test.description.empty() && !test.whole && !is_one_direction(test.description)) {
      const std::vector<std::string_view> cells = words(line);
      if (columns_ == 0) {
        if (cells.front() == "0") columns_ = cells.size();
      } else if (cells.size() == columns_ + 1 &&
                 parse_number<std::size_t>(cells[0]) == test.matrix.size()) {
        std::vector<double>& row = test.matrix.emplace_back();
        for (std::size_t i = 1; i < cells.size(); ++i) {
          // Fewer than two decimals show a cut.
          const bool whole = cells[i].size() > 3 && cells[i][cells[i].size() - 3] == '.';
          row.push_back(whole ? parse_number<double>(cells[i]).value_or(0) : 0);
        }
      }
    }
  }

  static bool is_one_direction(std::string_view description) {
    return std::ranges::any_of(std::array{" Read1 ", " Read2 ", " Write1 ", " Write2 "},
                               [&](const char* word) { return contains(description, word); });
  }

  std::vector<Output> outputs_;
  std::string_view before_;
  std::size_t columns_ = 0;
};

}  // namespace

std::vector<Draft> read(std::string_view text) {
  std::vector<Draft> drafts;
  for (const JsonDocument& document : json_documents(text, "\"nvbandwidth\"")) {
    if (document.value["nvbandwidth"].is_facts()) drafts.push_back(draft_of(from_json(document)));
  }
  if (!contains(text, "nvbandwidth Version:") && !contains(text, "GPU(column)")) return drafts;
  for (const Output& output : TextParser().parse(text)) {
    // Its help and its list of tests start in the same way.
    if (!output.tests.empty() || !output.error.empty() || !output.driver.empty())
      drafts.push_back(draft_of(output));
  }
  return drafts;
}

}  // namespace nodegauge::importers::nvbandwidth
