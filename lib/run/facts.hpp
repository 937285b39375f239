#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/child.hpp"
#include "suites/storage_options.hpp"

// The node's facts, each part read by a child of its own, so that a dead mount or a stuck driver
// costs only that part. A part that fails is recorded under `cases`.

namespace nodegauge::run {

/// Fills `result.node` with all that needs no driver and no mount. Returns whether it could.
bool read_host(results::Result& result, const Limits& limits);

void read_mounts(results::Result& result, const std::vector<suites::LabelledPath>& paths,
                 const Limits& limits);

/// Replaces the installed GPUs with those that the job may use, and reads their state.
void read_gpus(results::Result& result, const Limits& limits);

/// Reads their state again, without starting CUDA, in place of a child that did not live to do it.
void read_health_after(results::Result& result, Limits limits);

/// Reads the ports' counters again, as the run ends.
void read_ports_after(results::Result& result, Limits limits);

/// The child's side: `nodegauge-worker facts ARGUMENTS`.
int serve_facts(const std::vector<std::string>& arguments);

}  // namespace nodegauge::run
