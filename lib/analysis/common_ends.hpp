#pragma once

#include <cstddef>
#include <vector>

// Whether the bad pairs among some ends, which are nodes or ports, have one in common.

namespace nodegauge::analysis {

/// Two ends that were tested together. Each such two stand once.
struct Edge {
  std::size_t first;
  std::size_t second;
  bool bad;
};

struct CommonEnd {
  std::size_t end;
  // Of the partners that are well with some other end.
  std::size_t bad;
  std::size_t partners;
};

/// The ends of which far more pairs are bad than chance and their partners explain.
std::vector<CommonEnd> common_ends(std::size_t ends, std::vector<Edge> edges);

}  // namespace nodegauge::analysis
