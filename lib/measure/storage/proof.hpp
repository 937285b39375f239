#pragma once

#include <optional>
#include <vector>

#include <nodegauge/node.hpp>

#include "base/clock.hpp"
#include "node/links.hpp"
#include "node/mounts.hpp"
#include "node/transport.hpp"

// Whether the bytes of a case came from storage, and over which link, by the kernel's counters.

namespace nodegauge::measure::storage {

/// What a case did.
struct ReadTally {
  double bytes = 0;  ///< 0 for a scan.
  double operations = 0;
  bool direct = false;
  bool sparse = false;         ///< Holes were a real part of the files.
  bool cache_answers = false;  ///< The client cannot be made to ask its server.
};

struct LinkUse {
  node::LinkTraffic traffic;
  double background = 0;  ///< The bytes that it would have received without us.
};

/// By how much the counters rose meanwhile.
struct Counters {
  double seconds = 0;
  std::optional<double> own_bytes;  ///< Fetched from storage for this process.
  std::optional<node::NfsBytes> nfs;
  std::vector<LinkUse> links;
  node::Transport transport;
  bool uncounted_link = false;  ///< One that is up carries bytes that no counter shows.
};

/// Reads the counters around a case. For a mount that is not local it also watches the links for a
/// moment before and after, to see what others receive.
class CounterWatch {
 public:
  explicit CounterWatch(Mount mount);
  Counters finish();

 private:
  std::vector<LinkUse> idle_rates();

  Mount mount_;
  std::optional<node::LinkMeter> meter_;
  std::vector<LinkUse> idle_before_;
  std::optional<double> own_bytes_;
  std::optional<node::NfsBytes> nfs_;
  Instant start_;
};

/// The evidence: `cache`, and where known `fetched_share`, `transport`, `fallback_route`, `link`,
/// `link_share` and `foreign_link`.
Facts prove(node::Backing backing, const ReadTally& reading, const Counters& counters);

}  // namespace nodegauge::measure::storage
