#pragma once

#include <string>

#include "analysis/case_info.hpp"
#include "analysis/fleet.hpp"

namespace nodegauge::analysis {

/// What a case's figure depends on, of the machine and the job's share of it, in a healthy node.
/// Only figures with equal conditions compare. Baselines hold these texts, so they must not change.
std::string conditions_of(const Run& run, const CaseInfo& info);

/// Within one run, cases with equal keys have equal conditions.
std::string conditions_key(const CaseInfo& info);

/// The shares of the node that others used during a case. Each is 0 unless it could slow that case.
struct Crowd {
  double cpus = 0;
  double link = 0;

  bool counts() const { return cpus > 0 || link > 0; }
};

Crowd crowd_of(const Figure& figure, const CaseInfo& info);

/// A read that was meant to come from storage, and came from this node's memory.
bool is_cached_by_accident(const Figure& figure, const CaseInfo& info);

}  // namespace nodegauge::analysis
