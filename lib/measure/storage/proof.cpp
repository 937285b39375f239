#include "measure/storage/proof.hpp"

#include <algorithm>
#include <cmath>

#include "base/activity.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::storage {
namespace {

using node::Backing;

constexpr double cold_share = 0.9;       ///< Of the bytes read, those that must have been fetched.
constexpr double bytes_per_status = 64;  ///< Less than any inode, or any server's reply about one.
constexpr double header_share = 0.07;    ///< Of Ethernet, IP and TCP, at the smallest usual MTU.
constexpr double reply_bytes = 400;      ///< The most that a file protocol adds to one read.
constexpr Seconds idle_time{0.02};

double rounded(double share) { return std::round(share * 1e3) / 1e3; }
double received(const LinkUse& link) { return static_cast<double>(link.traffic.received); }
double rise(const LinkUse& link) { return std::max(0.0, received(link) - link.background); }

template <class Amount>
double total(const std::vector<LinkUse>& links, Amount amount) {
  double sum = 0;
  for (const LinkUse& link : links) sum += amount(link);
  return sum;
}

/// Whether one link, or all together, rose by an amount that our reads explain.
bool carried_alone(const std::vector<LinkUse>& links, double needed, double most) {
  const auto explained = [&](double bytes) {
    return bytes >= cold_share * needed && bytes <= most;
  };
  return explained(total(links, rise)) || std::ranges::any_of(links, explained, rise);
}

struct Label {
  std::string_view cache = word::unknown;
  std::optional<double> fetched;
};

Label by_links(Backing backing, const ReadTally& reading, const Counters& counters, double needed) {
  if (counters.links.empty()) return {};
  const double all = total(counters.links, received);
  if (all >= cold_share * needed) {
    // Links with too little traffic to matter may be as busy with others' as they like.
    const double others = total(counters.links, [&](const LinkUse& link) {
      return rise(link) >= 0.1 * needed ? link.background : 0;
    });
    const double ours = total(counters.links, rise);
    const double most =
        2 * (std::max(needed, counters.own_bytes.value_or(0)) + reading.operations * reply_bytes);
    const bool plain = ours >= cold_share * needed && others < 0.5 * ours &&
                       (reading.bytes == 0 || carried_alone(counters.links, needed, most));
    return plain ? Label{word::cold, ours} : Label{};
  }
  // Too few bytes arrived. That shows a cache only if no link is hidden from us, as the host's are
  // in a container. Some drivers update their counters once a second, so a direct read is doubted
  // only if the links could not have carried it.
  if (counters.uncounted_link || counters.transport.uncounted || reading.cache_answers) return {};
  double capacity = 0;
  for (const LinkUse& link : counters.links) {
    if (link.traffic.link.up != true) continue;
    if (!link.traffic.link.bits_per_second || !link.traffic.received_by_rdma) return {};
    capacity += *link.traffic.link.bits_per_second / 8 * counters.seconds;
  }
  const bool networked = backing == Backing::network || backing == Backing::nfs;
  const bool cached = networked && capacity > 0 && (!reading.direct || needed > capacity);
  return cached ? Label{word::warm, all} : Label{};
}

/// The mount's counters are the whole node's, so what others asked for is taken off.
Label by_nfs(const Counters& counters, double needed) {
  const auto [asked, fetched] = *counters.nfs;
  if (fetched < cold_share * needed) return {word::warm, fetched};
  const double ours =
      std::max(fetched - std::max(0.0, asked - needed), counters.own_bytes.value_or(0));
  return ours >= cold_share * needed ? Label{word::cold, std::min(ours, fetched)} : Label{};
}

Label label_of(Backing backing, const ReadTally& reading, const Counters& counters, double needed) {
  if (backing == Backing::memory) return {word::warm, 0};
  if (counters.nfs && reading.bytes > 0) return by_nfs(counters, needed);
  if (counters.transport.name != word::local) return by_links(backing, reading, counters, needed);
  if (!counters.own_bytes) return {};
  const double share = *counters.own_bytes / needed;
  if (share >= cold_share) return {word::cold, counters.own_bytes};
  const bool cached = backing == Backing::disk || (backing == Backing::packed_disk && share < 0.1);
  return {cached ? word::warm : word::unknown, counters.own_bytes};
}

/// The links that carried about `bytes` for us, the busiest first. Empty if that cannot be told.
std::vector<LinkUse> carriers(std::vector<LinkUse> links, double bytes) {
  std::erase_if(links, [&](const LinkUse& link) { return received(link) < 0.1 * bytes; });
  if (total(links, received) < cold_share * bytes) return {};
  if (links.size() == 1) return links;

  const auto fits = [&](double amount) { return amount >= 0.8 * bytes && amount <= 1.5 * bytes; };
  std::erase_if(links, [&](const LinkUse& link) { return rise(link) < 0.1 * bytes; });
  std::ranges::sort(links, std::greater{}, rise);
  if (links.size() == 1 || fits(total(links, rise))) return links;
  std::erase_if(links, [&](const LinkUse& link) { return !fits(rise(link)); });
  return links.size() == 1 ? links : std::vector<LinkUse>{};
}

void add_link(Facts& evidence, const ReadTally& reading, const Counters& counters, double bytes) {
  const std::vector<LinkUse> links = carriers(counters.links, bytes);
  if (links.empty()) return;
  const LinkUse& main = links.front();
  const double share = links.size() == 1 ? 1 : rise(main) / total(links, rise);
  evidence::link.set(evidence, main.traffic.link.name);
  if (links.size() > 1) evidence::link_share.set(evidence, rounded(share));

  // How much of a scan's traffic is ours is not known, so there the idle moments have to do.
  const double ours = share * (bytes * (1 + header_share) + reading.operations * reply_bytes);
  const double foreign = reading.bytes > 0 ? received(main) - ours : main.background;
  if (const auto rate = main.traffic.link.bits_per_second) {
    evidence::foreign_link.set(
        evidence, rounded(std::clamp(foreign * 8 / counters.seconds / *rate, 0.0, 1.0)));
  }
  if (const auto rdma = main.traffic.received_by_rdma;
      rdma && counters.transport.name.empty() && foreign < 0.5 * ours) {
    evidence::transport.set(evidence, *rdma > main.traffic.received / 2 ? word::rdma : word::tcp);
  }
}

}  // namespace

CounterWatch::CounterWatch(Mount mount) : mount_(std::move(mount)) {
  if (mount_.transport != word::local) {
    meter_.emplace();
    idle_before_ = idle_rates();
  }
  if (node::backing_of(mount_.type) == Backing::nfs) nfs_ = node::nfs_bytes(mount_);
  if (!node::counts_cache_hits(mount_.type)) own_bytes_ = node::storage_bytes_read();
  start_ = Clock::now();
}

/// Here `background` is in bytes per second.
std::vector<LinkUse> CounterWatch::idle_rates() {
  const Instant start = Clock::now();
  sleep_until(after(idle_time));
  std::vector<LinkUse> links;
  for (node::LinkTraffic& traffic : meter_->lap()) links.push_back({std::move(traffic)});
  for (LinkUse& link : links) link.background = received(link) / since(start).count();
  return links;
}

Counters CounterWatch::finish() {
  Counters counters{.seconds = since(start_).count()};
  if (meter_) {
    for (node::LinkTraffic& traffic : meter_->lap()) counters.links.push_back({std::move(traffic)});
  }
  if (const auto now = node::storage_bytes_read(); now && own_bytes_) {
    counters.own_bytes = *now - *own_bytes_;
  }
  if (const auto now = nfs_ ? node::nfs_bytes(mount_) : std::nullopt) {
    counters.nfs = {now->asked - nfs_->asked, now->fetched - nfs_->fetched};
  }
  if (meter_) {
    // The quieter moment counts, since our own read-ahead can run on into one of them.
    const std::vector<LinkUse> idle_after = idle_rates();
    for (LinkUse& link : counters.links) {
      const auto rate_in = [&](const std::vector<LinkUse>& idle) {
        const auto same = std::ranges::find(
            idle, link.traffic.link.name, [](const LinkUse& use) { return use.traffic.link.name; });
        return same != idle.end() ? same->background : 0;
      };
      link.background = std::min(rate_in(idle_before_), rate_in(idle_after)) * counters.seconds;
    }
  }
  counters.transport = node::transport_of(mount_);
  counters.uncounted_link = meter_ && counters.transport.name != word::tcp && meter_->misses_rdma();
  return counters;
}

Facts prove(Backing backing, const ReadTally& reading, const Counters& counters) {
  const double needed = reading.bytes > 0 ? reading.bytes : reading.operations * bytes_per_status;
  Label label = label_of(backing, reading, counters, needed);
  // A server sends the zeros of a hole without reading anything.
  if (reading.sparse && label.cache == word::cold && backing != Backing::disk)
    label.cache = word::unknown;

  Facts evidence{evidence::cache(label.cache)};
  if (label.fetched && reading.bytes > 0) {
    evidence::fetched_share.set(evidence, rounded(*label.fetched / reading.bytes));
  }
  if (!counters.transport.name.empty()) evidence::transport.set(evidence, counters.transport.name);
  if (counters.transport.fallback) evidence::fallback_route.set(evidence, true);
  if (label.cache != word::warm) {
    // Read-ahead fetches more than is read, and that traffic is ours too.
    add_link(evidence, reading, counters, std::max(needed, counters.own_bytes.value_or(0)));
  }
  return evidence;
}

}  // namespace nodegauge::measure::storage
