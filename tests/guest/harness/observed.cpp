#include "guest/harness/observed.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/number_list.hpp"
#include "base/text.hpp"

namespace nodegauge::test {

const char* const observing_functions = R"(
# The kernel would move unbound pages at a time of its choosing. The stand-in driver cannot pin them.
echo 0 >/proc/sys/kernel/numa_balancing

observe() {
  name=$1; shift
  "$@" --benchmark_out="$name.json" >/dev/null &
  pid=$!
  while [ -e /proc/$pid/exe ]; do
    cat /proc/$pid/task/*/status /proc/$pid/numa_maps 2>/dev/null |
      grep -e Cpus_allowed_list -e ' N[01]=[0-9][0-9][0-9][0-9]' || true
    echo end
    sleep 0.05
  done >"$name.looks"
  wait $pid
}

confined() {
  echo +cpu +cpuset +memory >/sys/fs/cgroup/cgroup.subtree_control
  group=$(mktemp -d /sys/fs/cgroup/jobXXXXXX)
  chmod 755 "$group"
  for limit in "$@"; do echo "${limit#*=}" >"$group/${limit%%=*}"; done
  echo 0 >"$group/cgroup.procs"
}
)";

namespace {

constexpr int least_pages = 4096;
constexpr std::size_t guest_cpus = 4;

/// The nodes in a line of numa_maps, if it has enough pages for a buffer.
std::set<int> nodes_of(const std::vector<std::string_view>& fields) {
  std::set<int> nodes;
  int pages = 0;
  for (const std::string_view field : fields) {
    if (!field.starts_with('N')) continue;
    const auto sides = split(field, '=');
    nodes.insert(parse_number<int>(sides[0].substr(1)).value());
    pages += parse_number<int>(sides.at(1)).value();
  }
  return pages >= least_pages ? nodes : std::set<int>{};
}

}  // namespace

Observed observed(const Guest& guest, const std::string& name, std::string_view mark) {
  using Look = std::pair<std::set<int>, std::set<int>>;
  std::map<Look, int> counts;
  Look look;
  const std::string looks = guest.text(name + ".looks");
  for (const std::string_view line : split(looks, '\n')) {
    const auto fields = words(line);
    if (line == "end") {
      if (!look.second.empty()) ++counts[look];
      look = {};
    } else if (line.starts_with("Cpus_allowed_list:")) {
      std::set<int> cpus = parse_number_list(fields.at(1)).value();
      if (cpus.size() < guest_cpus) look.first.merge(cpus);
    } else if (line.find(mark) != std::string_view::npos) {
      look.second.merge(nodes_of(fields));
    }
  }
  if (counts.empty()) throw std::runtime_error(name + " never held a buffer:\n" + looks);
  const Look& usual =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  return {usual.first, usual.second};
}

results::CaseRecord case_in(const Guest& guest, const std::string& name, const std::string& id) {
  const results::Result result = load_result(guest.file(name + ".json"));
  const results::CaseRecord* record = result.find(id);
  if (record == nullptr) throw std::runtime_error(id + " is not in " + guest.text(name + ".json"));
  return *record;
}

}  // namespace nodegauge::test
