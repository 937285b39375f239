// The tests of a log of nccl-tests, as one result for each set of hosts.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/pci_address.hpp"
#include "base/text.hpp"
#include "importers/nccl_log.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers::nccl_tests {
namespace {

using Hosts = std::vector<std::string>;

/// The first rank's comes first.
Hosts hosts_of(const Test& test) {
  Hosts hosts;
  std::set<std::string_view> seen;
  for (const Rank& rank : test.ranks) {
    if (seen.insert(rank.host).second) hosts.push_back(rank.host);
  }
  if (hosts.empty()) hosts.push_back(test.failure.substr(0, test.failure.find(':')));
  return hosts;
}

/// Where each rank sees only its own GPU all are device 0, and their order on the bus numbers them.
void add_gpus(const Test& test, Node& node) {
  std::set<int> devices;
  std::map<std::pair<std::string, int>, const Rank*> cards;
  for (const Rank& rank : test.ranks) {
    if (rank.host != test.ranks.front().host) continue;
    devices.insert(rank.device);
    cards.emplace(std::pair(rank.bus, rank.device), &rank);
    check_limit(cards.size(), most_gpus, "GPUs on one node");
  }
  for (int place = 0; const auto& [key, rank] : cards) {
    const GpuIndex index(devices.size() == cards.size() ? rank->device : place++);
    if (node.find_gpu(index) != nullptr) continue;
    const auto pci = PciAddress::parse(contains(rank->bus, ".") ? rank->bus : rank->bus + ".0");
    node.gpus.push_back({.index = index, .model = rank->model, .pci = pci ? pci->text() : ""});
    check_limit(node.gpus.size(), most_gpus, "GPUs on one node");
  }
  std::ranges::sort(node.gpus, {}, &Gpu::index);
}

Value::List ranks_of(const Test& test) {
  Value::List ranks;
  for (const Rank& rank : test.ranks) {
    ranks.emplace_back(Facts{
        {"host", rank.host}, {"device", rank.device}, {"bus", rank.bus}, {"model", rank.model}});
  }
  return ranks;
}

/// NCCL numbers 2.29.2 as 22902.
Value library_version(std::string_view code) {
  const auto number = parse_number<int>(code);
  if (!number) return {};
  return fmt::format("{}.{}.{}", *number / 10000, *number / 100 % 100, *number % 100);
}

/// Makes the ids of one test.
class TestIds {
 public:
  TestIds(const Test& test, const Hosts& hosts, std::string_view file_name)
      : test_(test), hosts_(hosts), names_(possible_collectives(test, file_name)) {}

  bool named() const { return names_.size() == 1; }
  std::string candidates() const { return join({names_.begin(), names_.end()}, " or "); }

  /// Without a row, that of the whole test.
  CaseId of(const Row* row = nullptr) const {
    CaseId id(nccl_schema, named() ? id_word(names_.front()) : "collective");
    if (!test_.ranks.empty()) id.add(id_key::gpus, test_.ranks.size());
    if (row != nullptr) {
      id.add(id_key::bytes, row->bytes);
      if (row->type != "float") id.add(id_key::type, id_word(row->type));
      if (!row->op.empty() && row->op != "sum" && row->op != "none")
        id.add(id_key::op, id_word(row->op));
    }
    if (hosts_.size() == 2) id.add(id_key::peer, id_word(hosts_[1]));
    if (hosts_.size() > 2) id.add(id_key::nodes, hosts_.size());
    if (test_.ranks.empty() || !named()) id.add(id_key::unknown, named() ? "ranks" : "collective");
    return id;
  }

 private:
  const Test& test_;
  const Hosts& hosts_;
  std::vector<std::string_view> names_;
};

void add_test(const Test& test, const TestIds& ids, Draft& draft) {
  Facts params = test.params;
  if (groups_in(test) > 1) param::groups.set(params, groups_in(test));
  bool wrong = false;
  for (const Row& row : test.rows) {
    if (row.bytes == 0) continue;
    if (row.wrong > 0) {
      wrong = true;
      draft.end(ids.of(&row), Status::failed, errors::data_mismatch,
                fmt::format("nccl-tests counted {:g} wrong values", row.wrong));
    } else {
      draft.add(ids.of(&row), {1e9 * row.bus_gb, 0, 1e-6 * row.microseconds}, params);
    }
  }
  if (!test.failure.empty()) {
    draft.end(ids.of(), Status::failed, errors::tool_failed, test.failure);
  } else if (!test.concluded) {
    draft.result().complete = false;
    draft.end(ids.of(), Status::failed, errors::stopped_short,
              fmt::format("the log is cut off, or the test hung, after {} size{}", test.rows.size(),
                          test.rows.size() == 1 ? "" : "s"));
  } else if (test.out_of_bounds > 0 && !wrong) {
    draft.end(ids.of(), Status::failed, errors::data_mismatch,
              "nccl-tests found values out of bounds");
  }
  if (test.rows.empty()) return;
  if (test.ranks.empty()) {
    draft.caveat("nccl-tests", "the log lacks its list of ranks, so its figures meet no others");
  } else if (!ids.named()) {
    draft.caveat(ids.candidates().empty() ? "a collective" : ids.candidates(),
                 "the log does not say which it is; put its name in the file's");
  }
}

}  // namespace

std::vector<Draft> read(const std::vector<Stream>& streams, std::string_view file_name) {
  std::vector<Draft> drafts;
  std::map<Hosts, std::size_t> places;
  std::size_t figures = 0;
  Hosts hosts;
  for (const Test& test : parse_log(streams)) {
    check_limit(figures += test.rows.size(), most_figures, "figures");
    // A test that ends before its ranks are listed ran where the one before it did.
    if (hosts.empty() || !test.ranks.empty() || !test.failure.empty()) hosts = hosts_of(test);
    const auto [place, added] = places.try_emplace(hosts, drafts.size());
    if (added) {
      Draft& fresh = drafts.emplace_back(tool::nccl_tests);
      if (hosts.front() != "localhost") fresh.node().name = hosts.front();
      fresh.origin().version = test.version;
      fresh.origin().nodes = static_cast<int>(hosts.size());
      fresh.origin().software.set("NCCL", library_version(test.library));
      fresh.origin().details.set("ranks", ranks_of(test));
      if (hosts.size() > 2) {
        fresh.caveat(fmt::format("nccl-tests on {} nodes", hosts.size()),
                     "no one node answers for its rate, so it is not judged");
      }
    }
    Draft& draft = drafts[place->second];
    add_gpus(test, draft.node());
    add_test(test, TestIds(test, hosts, file_name), draft);
  }
  return drafts;
}

}  // namespace nodegauge::importers::nccl_tests
