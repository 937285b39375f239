#pragma once

#include <optional>
#include <span>

#include "measure/storage/readers.hpp"

namespace nodegauge::measure::storage {

/// Sets how many reads each ring submits at a time, and returns that, if it can matter.
///
/// A wake-up and a submission cost more than a small read, so large batches save CPU time. But
/// while a batch gathers the queue runs down, which slows a device that has latency to hide. Only a
/// trial can tell, so this reads for a quarter of `duration`, and keeps an eighth of the depth
/// unless another batch is clearly faster. `shares` has endless blocks for each thread.
std::optional<int> tune_batch(Readers& readers, std::span<Blocks> shares, const Mount& mount,
                              Seconds duration);

}  // namespace nodegauge::measure::storage
