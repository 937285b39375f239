#include <array>

#include <nodegauge/memcpy.hpp>

#include "base/units.hpp"
#include "measure/memcpy/transfer.hpp"
#include "node/locality.hpp"
#include "schema/case_id.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::suites {
namespace {

using enum Direction;
using enum HostMemoryType;

constexpr std::uint64_t large_copy = 64 * mib;
constexpr std::uint64_t small = 4 * kib;

constexpr std::array<ListedFamily, 6> by_direction{family::h2d,          family::d2h,
                                                   family::duplex,       family::peer_copy,
                                                   family::relayed_copy, family::device_copy};

std::string_view name_of(HostMemoryType memory) {
  return std::array<std::string_view, 7>{word::pageable,     word::pinned,     "registered",
                                         "registered_huge",  "write_combined", "managed",
                                         "managed_on_demand"}
      .at(static_cast<int>(memory));
}

CaseId plain_id_of(const CopyRequest& request) {
  const ListedFamily family = by_direction.at(static_cast<int>(request.direction));
  const int gpu = request.gpu.value;
  if (request.direction == device) return {family, {gpu, request.bytes}};
  if (request.direction > duplex) return {family, {gpu, request.peer.value, request.bytes}};
  const auto* numa = std::get_if<NumaId>(&request.numa);
  const CaseId::Text place = request.numa == CopyRequest().numa ? word::local : word::remote;
  return {family,
          {gpu, name_of(request.memory), numa != nullptr ? numa->value : place, request.bytes}};
}

CaseId id_of(const CopyRequest& request) {
  CaseId id = plain_id_of(request);
  if (request.engine == CopyEngine::kernel) id = id.with(id_key::engine, "kernel");
  return request.busy_neighbours.empty() ? id : id.with(id_key::neighbours, word::busy);
}

bool is_kept_out_of_caches(const CopyRequest& request) {
  return request.direction <= duplex && request.memory < write_combined &&
         request.bytes >= measure::smallest_uncached_copy;
}

/// Sampling, and then allocating, writing and checking host memory at about 2 GB/s in all.
Seconds estimate(const CopyRequest& request) {
  const auto bytes = static_cast<double>(request.bytes);
  if (request.bytes <= 64 * kib) return Seconds(0.02);
  if (request.direction == device || request.direction == peer) return Seconds(0.04);
  if (request.direction == peer_via_host) return Seconds(0.08);
  const bool slow = request.memory == pageable || request.memory == managed ||
                    request.memory == managed_on_demand;
  return Seconds((slow ? 0.08 : 0.04) + bytes / (slow || request.direction == duplex ? 1e9 : 2e9));
}

class CopyPlanner {
 public:
  CopyPlanner(const Node& node, const Options& options)
      : node_(node), gpus_(selected_gpus(node, options)), profile_(options.profile) {}

  /// A GPU's own cases stay together, and within them each type of memory, so that contexts and
  /// buffers are reused. Those that wake the neighbours follow, and those that can hang come last.
  std::vector<Group> plan() {
    for (const GpuIndex gpu : gpus_) add_own(gpu);
    if (gpus_.size() < 2) return groups_;
    if (profile_ == Profile::quick) {
      add_ring();
      return groups_;
    }
    const std::size_t first_busy = groups_.size();
    for (const GpuIndex gpu : gpus_) add_busy(gpu);
    if (full()) groups_[first_busy].reopened = static_cast<int>(gpus_.size()) - 1;
    for (const Direction direction : {peer_via_host, peer}) {
      for (const GpuIndex from : gpus_) {
        for (const GpuIndex to : gpus_) {
          if (from != to)
            add({.gpu = from, .direction = direction, .peer = to},
                direction == peer ? Rank::detail : Rank::lengthy);
        }
      }
    }
    return groups_;
  }

 private:
  bool full() const { return profile_ == Profile::full; }

  void add(const CopyRequest& request, Rank rank) {
    groups_.push_back(single(id_of(request), estimate(request), rank, [request](Session& session) {
      return measure_copy(session, request);
    }));
    if (is_kept_out_of_caches(request)) groups_.back().method = 2;
  }

  void add_both(CopyRequest request, Rank rank) {
    for (const Direction direction : {h2d, d2h}) {
      request.direction = direction;
      add(request, rank);
    }
  }

  void add_own(GpuIndex gpu) {
    add_both({.gpu = gpu}, Rank::headline);
    if (profile_ == Profile::quick) return add({.gpu = gpu, .memory = pageable}, Rank::detail);

    // What depends on the platform more than on the card is measured on one card in `standard`.
    const bool thorough = full() || gpu == gpus_.front();
    add_both({.gpu = gpu, .bytes = small}, Rank::detail);
    add({.gpu = gpu, .direction = duplex}, Rank::detail);
    if (thorough) add_both({.gpu = gpu, .engine = CopyEngine::kernel}, Rank::lengthy);
    if (full()) add_sweep(gpu, pinned);
    add_both({.gpu = gpu, .memory = pageable}, Rank::detail);
    if (thorough) add_both({.gpu = gpu, .memory = pageable, .bytes = small}, Rank::lengthy);
    if (full()) add_sweep(gpu, pageable);

    if (node::remote_memory(node_, node_.find_gpu(gpu)->numa)) {
      add_both({.gpu = gpu, .numa = Locality::remote}, Rank::detail);
      if (thorough)
        add_both({.gpu = gpu, .memory = pageable, .numa = Locality::remote}, Rank::lengthy);
    }
    for (const NumaNode& numa : node_.numa) {
      if (full() && numa.memory_bytes != 0) add_both({.gpu = gpu, .numa = numa.id}, Rank::lengthy);
    }
    add({.gpu = gpu, .direction = device, .bytes = gib}, Rank::detail);
    if (!thorough) return;
    for (const HostMemoryType memory :
         {registered, registered_huge, write_combined, managed, managed_on_demand}) {
      add_both({.gpu = gpu, .memory = memory}, Rank::lengthy);
    }
    add_pinning(gpu);
  }

  void add_sweep(GpuIndex gpu, HostMemoryType memory) {
    for (const Direction direction : {h2d, d2h}) {
      const CopyRequest whole{.gpu = gpu, .direction = direction, .memory = memory, .bytes = gib};
      groups_.push_back(
          single(CaseId(family::copy_fit, {gpu.value, id_of(whole).short_name(), name_of(memory)}),
                 1.5 * estimate(whole), Rank::lengthy,
                 [whole](Session& session) { return measure_copy_fit(session, whole); }));
      for (CopyRequest point = whole; point.bytes >= 8; point.bytes /= 8) {
        if (point.bytes != large_copy && point.bytes != small) add(point, Rank::lengthy);
      }
    }
  }

  void add_pinning(GpuIndex gpu) {
    for (const auto& [step, name] :
         {std::pair{PinningStep::allocate, word::allocate},
          std::pair{PinningStep::register_memory, std::string_view("register")},
          std::pair{PinningStep::free, word::free}}) {
      groups_.push_back(single(
          CaseId(family::pinning, {gpu.value, name}), Seconds(0.12), Rank::lengthy,
          [gpu, which = step](Session& session) { return measure_pinning(session, gpu, which); }));
    }
  }

  /// Each GPU sends once and receives once.
  void add_ring() {
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      add({.gpu = gpus_[i], .direction = peer, .peer = gpus_[(i + 1) % gpus_.size()]},
          Rank::detail);
    }
  }

  /// The pinned copies are the control: an idle neighbour leaves them alone.
  void add_busy(GpuIndex gpu) {
    std::vector<GpuIndex> others = gpus_;
    std::erase(others, gpu);
    add_both({.gpu = gpu, .memory = pageable, .busy_neighbours = others}, Rank::lengthy);
    if (full() || gpu == gpus_.front())
      add_both({.gpu = gpu, .busy_neighbours = others}, Rank::lengthy);
  }

  const Node& node_;
  std::vector<GpuIndex> gpus_;
  Profile profile_;
  std::vector<Group> groups_;
};

}  // namespace

const Suite memcpy_suite{
    .name = "memcpy",
    .summary =
        "Measures copies between the host and each GPU, and between GPUs, and checks their bytes.",
    .example = "nodegauge-memcpy --benchmark_filter='h2d.*pinned' --benchmark_out=node.json",
    .flags = {&gpu_flags},
    .needs_gpu = true,
    .plan = [](const Node& node, const Options& options) {
      return CopyPlanner(node, options).plan();
    }};

}  // namespace nodegauge::suites
