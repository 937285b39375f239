#pragma once

#include <set>
#include <string>

#include "guest/harness/guest.hpp"

// A program's own evidence cannot vouch for itself, so these watch it from outside, through /proc.

namespace nodegauge::test {

/// Shell functions for a guest's script.
///
///   observe NAME COMMAND...  runs a suite's program, with its result in NAME.json, and watches it
///   confined LIMIT=VALUE...  moves the shell to a new cgroup; use it in a subshell
extern const char* const observing_functions;

/// A program while it held its buffers.
struct Observed {
  std::set<int> cpus;   ///< Those allowed to its threads that were bound to fewer than all.
  std::set<int> nodes;  ///< Those with pages of the buffers.
};

/// What `observe NAME` saw in most of the looks that found a buffer, since threads move while they
/// set up. A buffer is a mapping of 16 MiB or more whose line in numa_maps holds `mark`. Throws if
/// no look found one.
Observed observed(const Guest& guest, const std::string& name, std::string_view mark);

/// The entry of a case in NAME.json. Throws if there is none.
results::CaseRecord case_in(const Guest& guest, const std::string& name, const std::string& id);

}  // namespace nodegauge::test
