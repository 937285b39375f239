#include "importers/nccl_log.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.hpp"
#include "importers/draft.hpp"

namespace nodegauge::importers::nccl_tests {
namespace {

using Words = std::vector<std::string_view>;

/// The parts of a test's output, in order. A part that does not follow the last begins a new test.
enum class Stage { none, version, name, settings, ranks, columns, over };

bool starts_with_letter(std::string_view word) {
  return !word.empty() && std::isalpha(static_cast<unsigned char>(word.front())) != 0;
}

/// "#  Rank  0 Group  0 Pid 41 on gpu01 device  0 [0000:1b:00] NVIDIA H100 80GB HBM3"
std::optional<Rank> rank_in(std::string_view line) {
  const auto device = parse_number<int>(word_after(line, " device "));
  const std::string_view bus = text_after(line, " [");
  if (!contains(line, " Pid ") || !(device >= 0) || !contains(bus, "]")) return std::nullopt;
  return Rank{parse_number<int>(word_after(line, " Group ")).value_or(0),
              std::string(word_after(line, " on ")), *device,
              std::string(bus.substr(0, bus.find(']'))), std::string(text_after(bus, "]"))};
}

/// Only what differs from a plain run is set, as old logs do not state all of it.
Facts params_in(std::string_view line) {
  const auto number = [&](std::string_view mark) {
    return parse_number<double>(word_after(line, mark)).value_or(0);
  };
  Facts params;
  const double gpus = number("nThread ") * number(" nGpus ");
  if (gpus > 1) param::gpus_per_process.set(params, gpus);
  if (number("agg iters:") > 1) param::aggregated.set(params, number("agg iters:"));
  if (number(" graph:") > 0) param::graph.set(params, true);
  return params;
}

class StreamParser {
 public:
  explicit StreamParser(std::vector<Test>& tests, std::vector<std::string>& stray_failures)
      : tests_(tests), stray_failures_(stray_failures) {}

  void parse(std::string_view text) {
    for (const std::string_view whole : split(text, '\n')) {
      std::string_view line = trim(whole);
      if (take_failure(line)) continue;
      line = without_debug(line);
      if (line.starts_with('#')) line = trim(line.substr(1));
      if (line.empty() || take_heading(line) || take_figures(line)) continue;
      if (contains(line, "_perf")) hint_ = line;
    }
  }

 private:
  Test& at(Stage stage) {
    if (stage_ == Stage::none || stage < stage_ || (stage == stage_ && stage != Stage::ranks)) {
      check_limit(tests_.size() + 1, most_runs, "tests");
      tests_.push_back({.hint = std::string(std::exchange(hint_, {}))});
      hosts_.clear();
    }
    stage_ = stage;
    pending_.clear();
    return tests_.back();
  }

  bool take_failure(std::string_view line) {
    for (const char* sign : {": Test NCCL failure", ": Test CUDA failure", ": Test timeout"}) {
      const std::size_t mark = line.find(sign);
      if (mark == std::string_view::npos) continue;
      const std::string failure(line.substr(host_start(line.substr(0, mark))));
      if (stage_ == Stage::none || stage_ == Stage::over) {
        if (stray_failures_.size() < most_runs) stray_failures_.push_back(failure);
      } else if (tests_.back().failure.empty()) {
        tests_.back().failure = failure;
      }
      return true;
    }
    return false;
  }

  /// Where the host's name starts with which `text` ends. It may be glued to half of a row.
  std::size_t host_start(std::string_view text) const {
    const std::size_t word = text.find_last_of(" \t") + 1;
    constexpr std::size_t longest_glued = 16;
    for (std::size_t at = word; at < std::min(text.size(), word + longest_glued); ++at) {
      if (hosts_.contains(text.substr(at))) return at;
    }
    return std::min(text.find_first_not_of("-.0123456789", word), text.size());
  }

  /// NCCL writes "host:pid:tid [0] NCCL INFO ..." wherever it likes, even in the middle of a row.
  std::string_view without_debug(std::string_view line) const {
    std::size_t mark = line.find("NCCL version ");
    if (mark != std::string_view::npos && !contains(line, "] NCCL ")) return line.substr(0, mark);
    if (!contains(line, " NCCL ")) return line;
    mark = line.find(':');
    return line.substr(0, mark == std::string_view::npos ? 0 : host_start(line.substr(0, mark)));
  }

  bool take_heading(std::string_view line) {
    if (line.starts_with("nccl-tests version ")) {
      Test& test = at(Stage::version);
      test.version = word_after(line, "version ");
      test.library = word_after(line, "nccl-library=");
    } else if (line.starts_with("Collective test starting:")) {
      const std::string_view program = word_after(line, ":");
      const std::string_view name = program.substr(program.rfind('/') + 1);
      at(Stage::name).name = contains(name, "_perf") ? name.substr(0, name.find("_perf")) : "";
    } else if (line.starts_with("nThread ") && contains(line, " nGpus ")) {
      at(Stage::settings).params = params_in(line);
    } else if (line.starts_with("Blocking Enabled") && stage_ == Stage::settings) {
      param::blocking.set(tests_.back().params, true);
    } else if (const auto rank = line.starts_with("Rank ") ? rank_in(line) : std::nullopt) {
      std::vector<Rank>& ranks = at(Stage::ranks).ranks;
      check_limit(ranks.size() + 1, most_figures, "ranks");
      ranks.push_back(*rank);
      hosts_.insert(rank->host);
    } else if (line.starts_with("size ") && contains(line, " busbw ")) {
      take_columns(words(line));
    } else if (line.starts_with("Out of bounds values") && stage_ == Stage::columns) {
      Test& test = at(Stage::over);
      test.concluded = true;
      test.out_of_bounds = parse_number<double>(word_after(line, ":")).value_or(0);
    } else {
      return false;
    }
    return true;
  }

  /// "size count type [redop] [root]", then twice "time algbw busbw #wrong" and perhaps more.
  void take_columns(const Words& names) {
    at(Stage::columns).has_op_column = std::ranges::count(names, "redop") > 0;
    has_root_ = std::ranges::count(names, "root") > 0;
    const auto first = std::ranges::find(names, "busbw");
    half_ = std::max<std::size_t>(std::find(first + 1, names.end(), "busbw") - first, 4);
    // The old column holds the largest rounding error, which need not be zero.
    const auto wrong = std::ranges::find(names, "#wrong");
    wrong_at_ = wrong > first && wrong != names.end() ? wrong - first + 2 : 0;
  }

  bool take_figures(std::string_view line) {
    if (stage_ != Stage::columns ||
        !parse_number<double>(line.substr(0, line.find_first_of(" \t"))))
      return false;
    const Words cells = words(line);
    const bool begins = cells.size() >= 3 && parse_number<std::uint64_t>(cells[0]) &&
                        parse_number<std::uint64_t>(cells[1]) && starts_with_letter(cells[2]);
    if (begins) {
      pending_.clear();
      row_added_ = false;
    } else if (pending_.empty()) {
      return false;
    }
    pending_.insert(pending_.end(), cells.begin(), cells.end());
    take_row();
    return true;
  }

  /// A row counts from when its first half is there, and is read again as the rest comes.
  void take_row() {
    Row row{.bytes = *parse_number<std::uint64_t>(pending_[0]), .type = std::string(pending_[2])};
    std::size_t at = 3;
    if (at < pending_.size() && starts_with_letter(pending_[at])) row.op = pending_[at++];
    if (has_root_ && at < pending_.size())
      row.root = parse_number<int>(pending_[at++]).value_or(-1);
    if (pending_.size() < at + 4) return;
    const auto number = [&](std::size_t column) {
      return at + column < pending_.size() ? parse_number<double>(pending_[at + column])
                                           : std::nullopt;
    };
    row.microseconds = number(0).value_or(0);
    row.algorithm_gb = number(1).value_or(0);
    row.bus_gb = number(2).value_or(0);
    const std::size_t check = wrong_at_ > 0 ? wrong_at_ : 3;
    row.checked = number(check).has_value();
    row.checked_in_place = at + half_ + check >= pending_.size() || number(half_ + check);
    if (wrong_at_ > 0) row.wrong = number(check).value_or(0) + number(half_ + check).value_or(0);

    std::vector<Row>& rows = tests_.back().rows;
    if (std::exchange(row_added_, true)) rows.pop_back();
    check_limit(rows.size() + 1, most_figures, "figures");
    rows.push_back(std::move(row));
    if (pending_.size() >= at + 2 * half_) pending_.clear();
  }

  std::vector<Test>& tests_;
  std::vector<std::string>& stray_failures_;
  Stage stage_ = Stage::none;
  std::string_view hint_;
  std::set<std::string, std::less<>> hosts_;
  bool has_root_ = false;
  std::size_t half_ = 4;      // Columns out of place.
  std::size_t wrong_at_ = 0;  // Among those, or 0.
  Words pending_;             // The cells of a row so far.
  bool row_added_ = false;
};

}  // namespace

std::vector<Test> parse_log(const std::vector<Stream>& streams) {
  std::vector<Test> tests;
  std::vector<std::string> strays;
  for (const Stream& stream : streams) {
    if (contains(stream.text, "busbw") || contains(stream.text, " nGpus ") ||
        contains(stream.text, ": Test "))
      StreamParser(tests, strays).parse(stream.text);
  }
  // Under labels, a rank's failure stands apart from the table that the first rank prints.
  std::map<std::string_view, std::string_view> by_host;
  for (const std::string_view failure : strays)
    by_host.emplace(failure.substr(0, failure.find(':')), failure);
  if (tests.empty() && !strays.empty()) tests.emplace_back();
  for (Test& test : tests) {
    if (test.concluded || !test.failure.empty() || strays.empty()) continue;
    if (test.ranks.empty()) test.failure = strays.front();
    for (const Rank& rank : test.ranks) {
      if (test.failure.empty() && by_host.contains(rank.host)) test.failure = by_host[rank.host];
    }
  }
  return tests;
}

int groups_in(const Test& test) {
  std::set<int> groups;
  for (const Rank& rank : test.ranks) groups.insert(rank.group);
  return std::max(1, static_cast<int>(groups.size()));
}

}  // namespace nodegauge::importers::nccl_tests
