#include "measure/storage/limits.hpp"

#include <fmt/format.h>

#include "measure/storage/data_file.hpp"

namespace nodegauge::measure::storage {

void require_within(std::string_view what, double value, double least, double most) {
  if (value >= least && value <= most) return;
  throw UsageError(fmt::format("{} must be from {} to {}, not {}", what, least, most, value));
}

void require_block_size(std::uint64_t bytes) {
  if (bytes > 0 && bytes <= largest_block && bytes % least_alignment == 0) return;
  throw UsageError(
      fmt::format("a block must be a multiple of 4 KiB, up to 64 MiB, not {} bytes", bytes));
}

}  // namespace nodegauge::measure::storage
