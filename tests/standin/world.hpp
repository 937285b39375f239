#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "standin/model.hpp"

// What the three stand-in libraries share: the mapped model, its physics, and its faults.

namespace nodegauge::standin {

using Nanos = std::int64_t;

Nanos now();
constexpr Nanos nanos(double seconds) { return static_cast<Nanos>(seconds * 1e9); }
void sleep_until(Nanos time);
[[noreturn]] void hang();

std::string folder();
Shared& shared();
const GpuModel& model_of(int gpu);
GpuState& state_of(int gpu);
int bus_of(int gpu);
std::string uuid_of(int gpu, bool instance);

/// Appends a line to a file of the folder.
void log_line(const char* file, const std::string& line);
/// Records a use of the driver that its documentation forbids. Tests fail on any.
void violation(const std::string& what);

/// Plays the model's fault if it is due for this call. Returns the error to give, or 0.
int injected(const char* function, int gpu);

/// Takes a process slot of a GPU, which lasts until the returned descriptor is closed.
struct Claim {
  int descriptor;
  int slot;
};
Claim claim_slot(int gpu);
/// Holds the driver for the rest of this process. Returns whether anything held it before.
bool hold_driver();
std::vector<int> live_slots(int gpu);
std::uint64_t used_bytes(int gpu);

/// Books `span` of a resource from `start` on, or from when it is free. Returns the end.
Nanos reserve(std::atomic<Nanos>& until, Nanos start, Nanos span);

bool stepped_down(int gpu, Nanos time);
bool overheated(int gpu, Nanos time);
int mhz_at(int gpu, Nanos time);
/// When work that arrives at `time` can start.
Nanos wake(int gpu, Nanos time);
void busy_until(int gpu, Nanos time);

/// The end of a transfer over a GPU's link to the host, at `share` of the pinned rate.
Nanos cross_link(int gpu, bool to_gpu, Nanos start, std::size_t bytes, double share = 1);
/// The end of a kernel that keeps the GPU to itself, and uses `share` of its multiprocessors.
Nanos compute(int gpu, Nanos start, Nanos span, double share = 1);
/// The share of the last `seconds` in which kernels ran, to the last whole tenth of a second.
double busy_share(int gpu, double seconds);

}  // namespace nodegauge::standin
