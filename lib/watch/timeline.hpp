#pragma once

#include <map>
#include <string>
#include <vector>

#include "watch/tally.hpp"

namespace nodegauge::watch {

/// The samples of a job of any length, in bounded memory: whenever it is full, neighbouring points
/// are merged into their mean.
class Timeline {
 public:
  static constexpr std::size_t most_points = 1024;

  void add(const Sample& sample, const std::vector<WatchedGpu>& gpus);

  /// `seconds`, the time at which each point ends, and for each of `job`, `gpu:N`, `rank:N` and
  /// `link:NAME` its series by name. A point that is unknown is null.
  Facts to_facts() const;

 private:
  using Series = std::map<std::string, std::vector<Mean>, std::less<>>;

  void halve();

  std::vector<double> ends_;
  std::map<std::string, Series> parts_;
  std::size_t samples_ = 0;
  std::size_t samples_per_point_ = 1;
};

}  // namespace nodegauge::watch
