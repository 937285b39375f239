// What ib_write_bw, ib_read_bw and ib_send_bw print, on either end.

#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers::perftest {
namespace {

struct Test {
  std::string verb = "bandwidth";  ///< Without its heading, a table does not say.
  bool both_ways = false;
  bool gpu_memory = false;
  std::string device;
  int qps = 1;
  std::string connection = "RC";
  Facts params;
  std::set<std::string> local_addresses;
  bool met_remote = false;
  std::size_t average_at = 0;  ///< Among the columns, once their heading has come.
  double bytes_per_unit = 0;
  bool has_rows = false;
  bool failed = false;
};

/// The value of "Name   : value", of which a line has up to two.
std::string_view setting_in(std::string_view line, std::string_view name) {
  const std::string_view rest = text_after(line, name);
  return rest.starts_with(':') ? word_after(rest, ":") : "";
}

CaseId id_of(const Test& test, std::optional<std::uint64_t> bytes = {}) {
  CaseId id(perftest_schema, test.verb);
  if (!test.device.empty()) id.add(id_key::port, id_word(test.device));
  if (bytes) id.add(id_key::bytes, *bytes);
  if (test.qps != 1) id.add(id_key::qps, test.qps);
  if (test.connection != "RC") id.add(id_key::connection, id_word(test.connection));
  if (test.both_ways) id.add(id_key::direction, "both");
  if (test.gpu_memory) id.add(id_key::memory, "gpu");
  if (test.device.empty()) id.add(id_key::unknown, "port");
  return id;
}

bool is_failure(std::string_view line) {
  return contains_any(
      line, {"Completion with error", "Failed to complete run_iter", "Failed to modify QP",
             "Unable to Connect the HCA", "Failed to exchange", "Did not get Message for"});
}

class Parser {
 public:
  std::vector<Draft> parse(std::string_view text) {
    for (const std::string_view whole : split(text, '\n')) {
      const std::string_view line = trim(whole);
      if (line.ends_with(" Test") && contains(line, " BW ")) {
        begin(line);
      } else if (line.ends_with("Latency Test")) {
        end();
      } else if (contains(line, "initializing CUDA") || contains(line, "allocated GPU buffer")) {
        // Releases differ in whether this comes before the heading or after it.
        (test_ && test_->average_at == 0 ? test_->gpu_memory : next_on_gpu_) = true;
      } else if (line.starts_with("#bytes") && contains(line, "BW average[")) {
        take_columns(line);
      } else if (test_ && is_failure(line)) {
        test_->failed = true;
        draft_.end(id_of(*test_), Status::failed, errors::tool_failed, std::string(line));
      } else if (test_ && test_->average_at > 0) {
        take_row(line);
      } else if (test_) {
        take_setting(line, *test_);
      }
    }
    end();
    std::vector<Draft> drafts;
    if (any_) drafts.push_back(std::move(draft_));
    return drafts;
  }

 private:
  void begin(std::string_view heading) {
    end();
    const std::string_view name = words(heading).front();
    if (name == "Atomic" || !(name.starts_with("RDMA_") || name.starts_with("Send"))) return;
    test_ = Test{.verb = name.starts_with("RDMA_Write") ? "write"
                         : name == "RDMA_Read"          ? "read"
                                                        : "send",
                 .both_ways = contains(heading, "Bidirectional"),
                 .gpu_memory = std::exchange(next_on_gpu_, false)};
    if (name.ends_with("_imm")) test_->verb += "_imm";
    any_ = true;
    closed_ = false;
  }

  /// Where both ends write to one file, their lines may be mixed, so only the last must be whole.
  void end() {
    if (test_) draft_.result().complete = test_->failed || (test_->has_rows && closed_);
    test_.reset();
  }

  static void take_setting(std::string_view line, Test& test) {
    const auto take = [&](std::string_view name, std::string& target) {
      if (!setting_in(line, name).empty()) target = setting_in(line, name);
    };
    take("Device", test.device);
    take("Connection type", test.connection);
    test.qps = parse_number<int>(setting_in(line, "Number of qps")).value_or(test.qps);
    if (const std::string_view mtu = setting_in(line, "Mtu"); !mtu.empty())
      param::mtu.set(test.params, parse_number<int>(mtu.substr(0, mtu.find('['))));
    if (const std::string_view layer = setting_in(line, "Link type"); !layer.empty())
      param::link_layer.set(test.params, layer);
    // RoCE has no LIDs, and gives a GID in the line after each address.
    const bool by_lid = contains(line, "address: LID ") && word_after(line, " LID ") != "0000";
    test.met_remote |= line.starts_with("remote address:");
    if (!by_lid && !line.starts_with("GID:")) return;
    const std::string address(by_lid ? word_after(line, " LID ") : text_after(line, ":"));
    if (!test.met_remote) {
      test.local_addresses.insert(address);
    } else {
      param::loopback.set(test.params, test.local_addresses.contains(address));
    }
  }

  void take_columns(std::string_view line) {
    if (!test_) test_.emplace();
    any_ = true;
    closed_ = false;
    test_->average_at = contains(line, "#sl") ? 4 : 3;
    // Its "MB" has always been 2^20 bytes. Newer releases call it so.
    test_->bytes_per_unit =
        contains(line, "BW average[Gb/sec]") ? 1e9 / 8 : static_cast<double>(mib);
  }

  void take_row(std::string_view line) {
    closed_ |= line.starts_with("-----");
    const std::vector<std::string_view> cells = words(line);
    // The rate of messages follows the average, and shows that this is whole.
    if (cells.size() < test_->average_at + 2) return;
    const auto bytes = parse_number<std::uint64_t>(cells[0]);
    const auto average = parse_number<double>(cells[test_->average_at]);
    if (!bytes || !average || !parse_number<std::uint64_t>(cells[1])) return;
    test_->has_rows = true;
    closed_ = false;
    const double rate = *average * test_->bytes_per_unit;
    if (rate > 0)
      draft_.add(id_of(*test_, bytes), {rate, 0, static_cast<double>(*bytes) / rate},
                 test_->params);
  }

  Draft draft_{tool::perftest};
  std::optional<Test> test_;
  bool next_on_gpu_ = false;
  bool closed_ = false;  // A rule has followed the rows.
  bool any_ = false;
};

}  // namespace

std::vector<Draft> read(std::string_view text) {
  if (!contains(text, " BW ")) return {};
  return Parser().parse(text);
}

}  // namespace nodegauge::importers::perftest
