#pragma once

#include <memory>
#include <optional>
#include <span>

#include <nodegauge/memcpy.hpp>

#include "gpu/device.hpp"
#include "node/binding.hpp"

namespace nodegauge::measure {

/// Host memory of any type for copies to and from a GPU: placed on a NUMA node, touched and
/// checked.
class Staging {
 public:
  Staging(const node::Topology& topology, gpu::Device& device, HostMemoryType type,
          std::optional<NumaId> numa, std::size_t bytes);
  Staging(const Staging&) = delete;
  ~Staging();

  /// At least as many as were asked for.
  std::span<std::byte> bytes() const { return bytes_; }
  /// Where a copy finds it.
  gpu::Address address() const { return gpu::address_of(bytes_.data()); }
  /// Where a kernel finds it. Not for pageable memory.
  gpu::Address mapped() const { return cuda_ ? cuda_->address() : 0; }
  node::Placement placement() const { return placement_; }
  std::optional<double> huge_share() const { return huge_share_; }

 private:
  std::optional<node::HostMemory> own_;
  std::unique_ptr<gpu::Memory> cuda_;
  std::span<std::byte> bytes_;
  node::Placement placement_ = node::Placement::unknown;
  std::optional<double> huge_share_;
};

bool is_managed(HostMemoryType type);

/// `wanted`, or the largest power of two within `room` if that is less. Throws `Error`
/// "allocation_refused" when `room` is too small to measure anything.
std::uint64_t shrink_to_fit(std::uint64_t wanted, std::uint64_t room);

}  // namespace nodegauge::measure
