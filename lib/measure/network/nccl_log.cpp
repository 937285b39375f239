#include "measure/network/nccl_log.hpp"

#include <cstdlib>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::network {

// The phrases are those of NCCL's init.cc, transport/net.cc and transport/p2p.cc.
Facts transport_in(std::string_view log) {
  const auto rest_after = [](std::string_view line, std::string_view mark) {
    const std::size_t at = line.find(mark);
    return at == std::string_view::npos ? "" : trim(line.substr(at + mark.size()));
  };
  std::set<std::string> used;
  std::string loaded;
  for (const std::string_view line : split(log, '\n')) {
    if (const auto way = rest_after(line, " via NET/"); !way.empty())
      used.emplace(split(way, '/').front());
    if (const auto name = rest_after(line, "Using network "); !name.empty()) loaded = name;
  }
  // Nodes of one NVLink domain load a network, and never use it.
  if (used.empty() && contains(log, " via P2P/MNNVL")) used.emplace(word::nvlink_domain);
  Facts facts;
  if (!used.empty()) {
    evidence::nccl_transport.set(facts, join({used.begin(), used.end()}, "+"));
    evidence::gpudirect.set(facts, contains(log, "/GDRDMA"));
  } else if (!loaded.empty()) {
    evidence::nccl_transport.set(facts, loaded);
  }
  return facts;
}

NcclLog::NcclLog() {
  std::error_code ignored;
  std::string name = std::filesystem::temp_directory_path(ignored) / "nodegauge-nccl-XXXXXX";
  // Without a place for it, the transport stays unknown.
  if (!name.starts_with('/') || mkdtemp(name.data()) == nullptr) return;
  folder_ = name;
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT,NET,P2P", 1);
  setenv("NCCL_DEBUG_FILE", (folder_ / "%p").c_str(), 1);
}

NcclLog::~NcclLog() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Facts NcclLog::transport() const {
  std::string all;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored))
    all += read_file(entry.path()).value_or("");
  return transport_in(all);
}

}  // namespace nodegauge::measure::network
