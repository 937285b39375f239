#include "measure/storage/batch.hpp"

#include <algorithm>
#include <map>

#include "base/statistics.hpp"
#include "base/units.hpp"

namespace nodegauge::measure::storage {
namespace {

constexpr int trials = 9;
constexpr double clearly_faster = 1.05;  ///< Such short trials scatter by about as much.
constexpr Seconds longest_tuning{1};

}  // namespace

std::optional<int> tune_batch(Readers& readers, std::span<Blocks> shares, const Mount& mount,
                              Seconds duration) {
  const Readers::Options& options = readers.options();
  if (options.engine != ReadEngine::io_uring || options.depth < 8 ||
      options.block_bytes > 64 * kib) {
    return std::nullopt;
  }
  std::vector<Tally> tallies(shares.size());
  const auto reads = [&] { return total_reads(tallies); };
  const int usual = options.depth / 8;
  std::map<int, std::vector<double>> rates{
      {1, {}}, {usual, {}}, {options.depth / 4, {}}, {options.depth / 2, {}}};
  const Seconds time = std::min(duration / 4, longest_tuning);
  const Instant end = after(time);
  do {
    for (auto& entry : rates) {
      const Limit limit{after(time / (trials * rates.size())), readers.pool().stopping()};
      const auto trial = [&](std::size_t thread) {
        Engine& engine = *readers.thread(thread).engine;
        engine.set_batch(entry.first);
        engine.read(shares[thread], limit, tallies[thread]);
      };
      const std::uint64_t before = reads();
      const Seconds taken =
          readers.pool().run("reading files under " + mount.directory, trial, reads);
      entry.second.push_back(static_cast<double>(reads() - before) / taken.count());
    }
  } while (Clock::now() < end);

  const int chosen = std::ranges::max_element(rates, {}, [&](const auto& entry) {
                       return median(entry.second) * (entry.first == usual ? clearly_faster : 1);
                     })->first;
  for (std::size_t thread = 0; thread < shares.size(); ++thread) {
    readers.thread(thread).engine->set_batch(chosen);
  }
  return chosen;
}

}  // namespace nodegauge::measure::storage
