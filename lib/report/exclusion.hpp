#pragma once

#include <string>
#include <vector>

#include <nodegauge/verdict.hpp>

namespace nodegauge::report {

/// The nodes to keep jobs off.
struct Exclusion {
  std::vector<std::string> failed;
  /// Not at fault. Without them and the failed ones, no two nodes have a bad path.
  std::vector<std::string> for_paths;
  bool fewest = true;  ///< Unless there were too many bad paths to be sure.

  /// All of them, as a host list.
  std::string hosts() const;
  /// "To keep jobs off the failed nodes", with a word on those for paths.
  std::string purpose() const;
};

Exclusion exclusion_for(const Verdict& verdict);

/// The lines with which a report on several nodes ends.
std::string exclusion_text(const Verdict& verdict);

}  // namespace nodegauge::report
