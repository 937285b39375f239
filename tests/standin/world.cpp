#include "standin/world.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

namespace nodegauge::standin {
namespace {

constexpr Nanos tenth = 100'000'000;

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "stand-in driver: %s\n", why);
  std::abort();
}

flock slot_lock(int gpu, int slot) {
  return {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = gpu * most_processes + slot, .l_len = 1};
}

int open_locks() { return open((folder() + "/locks").c_str(), O_RDWR | O_CLOEXEC); }

void raise_to(std::atomic<Nanos>& value, Nanos least) {
  for (Nanos seen = value; seen < least && !value.compare_exchange_weak(seen, least);) continue;
}

/// Lists the functions that are used, so that a test can fail them all in turn.
void note_call(const std::string& name) {
  static auto& mutex = *new std::mutex;
  static auto& seen = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (seen.insert(name).second || shared().model.logs_every_call) log_line("calls", name);
}

}  // namespace

Nanos now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void sleep_until(Nanos time) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - now()));
}

void hang() {
  while (true) pause();
}

std::string folder() {
  static const auto& path = *new std::string([] {
    const char* chosen = std::getenv("NODEGAUGE_STANDIN");
    if (chosen == nullptr) give_up("NODEGAUGE_STANDIN is not set");
    return chosen;
  }());
  return path;
}

Shared& shared() {
  static Shared& mapped = []() -> Shared& {
    const int file = open((folder() + "/model").c_str(), O_RDWR | O_CLOEXEC);
    void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) give_up("the model cannot be mapped");
    close(file);
    return *static_cast<Shared*>(memory);
  }();
  return mapped;
}

const GpuModel& model_of(int gpu) { return shared().model.gpus.at(gpu); }
GpuState& state_of(int gpu) { return shared().gpus.at(gpu); }

int bus_of(int gpu) { return bus_of(shared().model, gpu); }

std::string uuid_of(int gpu, bool instance) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "57a2d120-0000-0000-000%d-0000000000%02x",
                instance ? 1 : 0, gpu & 0xff);
  return text.data();
}

void log_line(const char* file, const std::string& line) {
  const int log = open((folder() + "/" + file).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log < 0) return;  // A test that was on the stand-in itself has removed the folder by now.
  dprintf(log, "%s\n", line.c_str());
  close(log);
}

void violation(const std::string& what) { log_line("violations", what); }

int injected(const char* function, int gpu) {
  const std::string_view full = function;
  const std::string name(full.substr(0, full.find("_v")));
  note_call(name);
  const Fault& fault = shared().model.fault;
  if (fault.action == Fault::Action::none || name != fault.call.data()) return 0;
  if (fault.gpu >= 0 && fault.gpu != gpu) return 0;
  const std::int64_t turn = shared().fault_matches++ - fault.skip;
  if (turn < 0 || turn >= fault.times) return 0;
  if (fault.action == Fault::Action::hang) hang();
  if (fault.action == Fault::Action::pause) {
    sleep_until(now() + nanos(0.05));
    return 0;
  }
  if (fault.action == Fault::Action::crash) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  }
  if (fault.action == Fault::Action::lose_gpu) state_of(gpu).lost = true;
  return fault.code;
}

Claim claim_slot(int gpu) {
  const int descriptor = open_locks();
  for (int slot = 0; slot < most_processes; ++slot) {
    flock lock = slot_lock(gpu, slot);
    if (fcntl(descriptor, F_OFD_SETLK, &lock) != 0) continue;
    state_of(gpu).processes[slot].pid = getpid();
    state_of(gpu).processes[slot].memory_bytes = 0;
    return {descriptor, slot};
  }
  give_up("too many processes on one GPU");
}

bool hold_driver() {
  const int descriptor = open_locks();
  flock lock = slot_lock(most_gpus, 0);
  const bool held = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  lock = slot_lock(most_gpus, 0);
  lock.l_type = F_RDLCK;
  fcntl(descriptor, F_OFD_SETLK, &lock);
  return held || shared().model.driver_held;
}

std::vector<int> live_slots(int gpu) {
  static const int descriptor = open_locks();
  std::vector<int> slots;
  for (int slot = 0; slot < most_processes && state_of(gpu).processes[slot].pid != 0; ++slot) {
    flock lock = slot_lock(gpu, slot);
    if (fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) slots.push_back(slot);
  }
  return slots;
}

std::uint64_t used_bytes(int gpu) {
  std::uint64_t used = model_of(gpu).others_memory_bytes;
  for (const int slot : live_slots(gpu)) used += state_of(gpu).processes[slot].memory_bytes;
  return used;
}

Nanos reserve(std::atomic<Nanos>& until, Nanos start, Nanos span) {
  Nanos seen = until;
  while (!until.compare_exchange_weak(seen, std::max(seen, start) + span)) continue;
  return std::max(seen, start) + span;
}

bool stepped_down(int gpu, Nanos time) {
  const double limit = model_of(gpu).idle_after;
  return limit > 0 && time - state_of(gpu).busy_until > nanos(limit);
}

bool overheated(int gpu, Nanos time) {
  const double limit = model_of(gpu).overheat_after;
  const GpuState& state = state_of(gpu);
  return limit > 0 && time < state.busy_until + 5 * tenth && time - state.load_began > nanos(limit);
}

int mhz_at(int gpu, Nanos time) {
  const GpuModel& model = model_of(gpu);
  if (stepped_down(gpu, time)) return model.idle_mhz;
  if (overheated(gpu, time)) return model.mhz / 2;
  const auto awake = static_cast<double>(time - state_of(gpu).woke_at) * 1e-9;
  const double ramp = std::clamp(awake / model.ramp_seconds, 0.0, 1.0);
  return model.idle_mhz + static_cast<int>(ramp * (model.mhz - model.idle_mhz));
}

Nanos wake(int gpu, Nanos time) {
  GpuState& state = state_of(gpu);
  if (time > state.busy_until + 5 * tenth) state.load_began = time;
  if (stepped_down(gpu, time)) state.woke_at = time + nanos(model_of(gpu).wake_seconds);
  time = std::max<Nanos>(time, state.woke_at);
  busy_until(gpu, time);
  return time;
}

void busy_until(int gpu, Nanos time) { raise_to(state_of(gpu).busy_until, time); }

Nanos cross_link(int gpu, bool to_gpu, Nanos start, std::size_t bytes, double share) {
  static constexpr std::array lane_rate{0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9};
  constexpr Nanos latency = 2'000;
  const GpuModel& model = model_of(gpu);
  const int width = model.uplink_width > 0 ? model.uplink_width : model.width;
  const int gen = model.uplink_gen > 0 ? model.uplink_gen : model.gen;
  const double seconds =
      static_cast<double>(bytes) / (lane_rate.at(gen - 1) * width * model.link_share);
  const std::size_t way = to_gpu ? 0 : 1;
  state_of(gpu).replays += model.replays_per_copy;
  return std::max(reserve(state_of(gpu).link_until[way], start, latency + nanos(seconds / share)),
                  reserve(state_of(model.root_port).uplink_until[way], start, nanos(seconds)));
}

Nanos compute(int gpu, Nanos start, Nanos span, double share) {
  GpuState& state = state_of(gpu);
  state.active += static_cast<Nanos>(share * static_cast<double>(span));
  const Nanos end = reserve(state.compute_until, start, span);
  for (Nanos at = end - span; at < end; at = (at / tenth + 1) * tenth) {
    GpuState::Tenth& entry = state.tenths[at / tenth % state.tenths.size()];
    if (entry.number.exchange(at / tenth) != at / tenth) entry.busy = 0;
    entry.busy += std::min(end, (at / tenth + 1) * tenth) - at;
  }
  return end;
}

double busy_share(int gpu, double seconds) {
  const GpuState& state = state_of(gpu);
  const Nanos last = now() / tenth - 1;
  const Nanos count = std::max<Nanos>(1, nanos(seconds) / tenth);
  Nanos busy = 0;
  for (Nanos number = last - count + 1; number <= last; ++number) {
    const GpuState::Tenth& entry = state.tenths[number % state.tenths.size()];
    if (entry.number == number) busy += entry.busy;
  }
  return std::min(1.0, model_of(gpu).others_busy +
                           static_cast<double>(busy) / static_cast<double>(count * tenth));
}

}  // namespace nodegauge::standin
