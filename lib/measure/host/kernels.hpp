#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// The inner loops of the host suite. Instructions are chosen at run time: the binary is portable.

namespace nodegauge::measure::host {

/// A way to copy `bytes`, a multiple of 256, between buffers aligned to 64.
struct CopyKernel {
  const char* name;
  void (*copy)(std::byte* to, const std::byte* from, std::size_t bytes);
};

/// Those that this CPU can run. Which is fastest depends on the CPU and on how many cores copy:
/// streaming stores spare the memory a read of each line, but one core has fewer of them in flight.
std::vector<CopyKernel> copy_kernels();

/// `rounds` of integer work, each of which waits for the one before. That leaves most of a core
/// idle, so its speed follows the clock alone, and two hardware threads do not slow each other.
std::uint64_t churn(std::uint64_t state, int rounds);

/// The clock of the calling core right now, from the time for a chain of one-cycle instructions.
/// Unlike cpufreq, this works in a guest. Empty on architectures other than x86-64 and AArch64.
std::optional<double> core_mhz();

}  // namespace nodegauge::measure::host
