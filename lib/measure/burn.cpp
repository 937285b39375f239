#include "measure/burn.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "measure/attempt.hpp"

namespace nodegauge::measure {
namespace {

/// The host needs tens of milliseconds for these, so it works them out once.
const std::vector<float>& expected_sums(std::uint32_t rounds) {
  static std::mutex mutex;
  static std::map<std::uint32_t, std::vector<float>> by_rounds;
  const std::scoped_lock lock(mutex);
  std::vector<float>& sums = by_rounds[rounds];
  for (auto thread = static_cast<std::uint32_t>(sums.size()); thread < gpu::burn_lanes; ++thread) {
    sums.push_back(gpu::burn_result(thread, rounds));
  }
  return sums;
}

}  // namespace

Burn::Burn(Lane& lane, std::uint32_t rounds)
    : lane_(lane),
      rounds_(rounds),
      sums_(lane.device().allocate(gpu::MemoryKind::device, threads() * sizeof(float))),
      fetched_(lane.device().allocate(gpu::MemoryKind::pinned, threads() * sizeof(float))),
      drain_(lane) {
  expected_sums(rounds);
}

std::size_t Burn::threads() const {
  const gpu::Grid grid = lane_.device().full_grid();
  return std::size_t{grid.blocks} * grid.threads;
}

double Burn::flops() const {
  return static_cast<double>(threads()) * gpu::burn_chains * rounds_ * gpu::flops_per_churn;
}

void Burn::launch() {
  lane_.stream().launch(gpu::BurnArgs{sums_->address(), rounds_}, lane_.device().full_grid());
}

void Burn::fetch() {
  const auto fetched = fetched_->host();
  lane_.stream().copy(gpu::address_of(fetched.data()), sums_->address(), fetched.size());
  lane_.fill(sums_->address(), fetched.size(), 0);
}

void Burn::check() const {
  const std::vector<float>& expected = expected_sums(rounds_);
  const std::span sums(reinterpret_cast<const float*>(fetched_->host().data()), threads());
  std::uint64_t wrong = 0;
  for (std::size_t thread = 0; thread < sums.size(); ++thread) {
    wrong += sums[thread] != expected[thread % gpu::burn_lanes];
  }
  require_intact(wrong, sums.size(), "that the GPU computed");
}

}  // namespace nodegauge::measure
