#pragma once

#include <filesystem>
#include <string_view>

#include <nodegauge/facts.hpp>

namespace nodegauge::measure::network {

/// What NCCL's log at the level INFO says of its way between nodes, as evidence.
Facts transport_in(std::string_view log);

/// NCCL tells its transport only in its log. While this lives, the workers that are started write
/// theirs to a private folder. It sets this process's environment.
class NcclLog {
 public:
  NcclLog();
  NcclLog(const NcclLog&) = delete;
  ~NcclLog();

  Facts transport() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace nodegauge::measure::network
