#include "guest/harness/observed.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/number_list.hpp"
#include "base/text.hpp"

namespace nodegauge::test {

const char* const observing_functions = R"(
observe() {
  name=$1; shift
  "$@" --benchmark_out="$name.json" >/dev/null &
  pid=$!
  while [ -e /proc/$pid/exe ]; do
    cat /proc/$pid/task/*/status /proc/$pid/numa_maps 2>/dev/null |
      grep -e Cpus_allowed_list -e 'anon=[0-9][0-9][0-9]' || true
    echo end
    sleep 0.05
  done >"$name.looks"
  wait $pid
}

confined() {
  echo +cpu +cpuset +memory >/sys/fs/cgroup/cgroup.subtree_control
  group=$(mktemp -d /sys/fs/cgroup/jobXXXXXX)
  for limit in "$@"; do echo "${limit#*=}" >"$group/${limit%%=*}"; done
  echo 0 >"$group/cgroup.procs"
}
)";

namespace {

constexpr std::uint64_t page_bytes = 4096;
constexpr std::size_t guest_cpus = 4;

/// The nodes in a line of numa_maps, if it has that many anonymous bytes.
std::set<int> nodes_of(const std::vector<std::string_view>& fields, std::uint64_t least_bytes) {
  std::set<int> nodes;
  for (const std::string_view field : fields) {
    const auto sides = split(field, '=');
    if (sides[0] == "file") return {};
    if (sides[0] == "anon" && parse_number<std::uint64_t>(sides[1]) < least_bytes / page_bytes) {
      return {};
    }
    if (field.starts_with('N')) nodes.insert(parse_number<int>(sides[0].substr(1)).value());
  }
  return nodes;
}

}  // namespace

Observed observed(const Guest& guest, const std::string& name, std::uint64_t least_bytes) {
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
    } else {
      look.second.merge(nodes_of(fields, least_bytes));
    }
  }
  if (counts.empty()) throw std::runtime_error(name + " never held a buffer:\n" + looks);
  const Look& usual =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  return {usual.first, usual.second, load_result(guest.file(name + ".json"))};
}

}  // namespace nodegauge::test
