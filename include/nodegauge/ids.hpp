#pragma once

#include <compare>
#include <set>

namespace nodegauge {

/// A number that cannot be passed where another kind of number is wanted.
template <class Tag>
struct Id {
  int value = 0;

  constexpr Id() = default;
  constexpr explicit Id(int number) : value(number) {}
  friend constexpr auto operator<=>(const Id&, const Id&) = default;
};

/// A GPU's place among those installed, in PCI order: the N of `gpu:N`. Not a CUDA ordinal.
using GpuIndex = Id<struct GpuTag>;

/// The kernel's number for a NUMA node. These can be sparse.
using NumaId = Id<struct NumaTag>;

/// The kernel's numbers for some hardware threads.
using CpuSet = std::set<int>;

}  // namespace nodegauge
