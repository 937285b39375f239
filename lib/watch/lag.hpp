#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "watch/worker.hpp"

namespace nodegauge::watch {

/// Some ranks of a job that keep the others waiting.
struct Lag {
  std::vector<const Worker*> slow;  ///< The slowest first.
  std::vector<const Worker*> waiting;
  bool on_gpu = false;  ///< It is their GPUs that take longer, and not what feeds those.
};

/// Empty if all fare alike, or if the others are seen to work on regardless.
std::optional<Lag> find_lag(const std::vector<Worker>& workers);

/// The mean of a figure over some workers.
template <class Figure>
double mean_of(const std::vector<const Worker*>& workers, Figure figure) {
  Mean mean;
  for (const Worker* worker : workers) mean.add(std::invoke(figure, *worker), 1);
  return mean.or_zero();
}

}  // namespace nodegauge::watch
