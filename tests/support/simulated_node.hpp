#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "results/result.hpp"
#include "results/runs.hpp"

// Invented nodes with the cases of the standard profile, for testing the verdict. No figure here
// was measured.

namespace nodegauge::test {

/// Numbers that are the same in every run.
inline std::mt19937_64 seeded(std::uint64_t seed) { return std::mt19937_64(seed); }

/// A log-normal factor that is the same with any standard library.
double random_factor(double spread, std::mt19937_64& random);

/// Whether an id holds each word of `pattern` as whole parts.
bool matches(const std::string& id, const std::string& pattern);

struct Hardware {
  std::string cpu = "Simulated CPU";
  std::string gpu = "Simulated GPU";
  int gpus = 4;
  int pcie_gen = 4;
  int numa_nodes = 2;
  int cores = 64;
  int nvlinks = 12;
};

struct SimulatedCase {
  results::CaseRecord record;
  Unit unit = Unit::none;
  double value = 0;
};

/// A healthy node, until a test changes it. A `pattern` takes the cases whose ids hold each of its
/// words as whole parts: "h2d gpu:1 memory:pinned". One that takes none is an error.
struct SimulatedNode {
  explicit SimulatedNode(const std::string& name, const Hardware& hardware = {});

  Node node;
  std::vector<SimulatedCase> cases;
  std::string started = "2026-01-15T10:00:00Z";
  bool complete = true;

  std::vector<SimulatedCase*> matching(const std::string& pattern);
  /// Multiplies the speed of some cases, and adds to their evidence.
  SimulatedNode& slow(const std::string& pattern, double factor, const Facts& evidence = {});
  SimulatedNode& end(const std::string& pattern, Status status, const std::string& error);
  SimulatedNode& drop(const std::string& pattern);
  /// Gives each case its own random factor.
  SimulatedNode& scatter(double spread, std::mt19937_64& random);
  /// Leaves what a job with one GPU and six cores near it would see.
  SimulatedNode& share(int gpu);

  results::Result result(const std::string& time_unit = "ns") const;
  std::string json(const std::string& time_unit = "ns") const;
};

/// gpu001 and so on, a little scattered.
std::vector<SimulatedNode> simulated_fleet(int nodes, const Hardware& hardware = {},
                                           double spread = 0.005, std::uint64_t seed = 1);

/// A large fleet of eight-GPU nodes, made without files. Each case of each node has its own factor.
struct Trial {
  results::Runs runs;
  /// For each node, the component that was slowed, or nothing.
  std::vector<std::string> slowed;
};

/// Every `every`th node, from the first on, has the copies or the arithmetic of one GPU, or the
/// memory of one NUMA node, at `factor` times their speed, with no evidence why.
Trial simulated_trial(int nodes, double spread, int every, double factor, std::uint64_t seed);

/// What became of the nodes of some trials.
struct Rates {
  int healthy = 0;
  int healthy_failed = 0;
  int healthy_warned = 0;
  int slowed = 0;
  int slowed_found = 0;

  /// Judges a trial.
  void add(Trial trial);
};

}  // namespace nodegauge::test
