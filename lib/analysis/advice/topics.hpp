#pragma once

#include <string>
#include <vector>

#include "analysis/advice.hpp"

namespace nodegauge::analysis::advice {

/// A node's newest figure of one case.
struct Sample {
  const FleetNode* node;
  CaseResult figure;
  const CaseInfo* info;
};

/// What the advice for one type may rest on.
struct AdviceInputs {
  std::vector<const FleetNode*> nodes;

  /// Feed, copy, pinning, step and checkpoint figures that no fault can have slowed, node by node.
  std::vector<Sample> samples;
};

/// Also notes in `advice` what was passed over.
AdviceInputs find_inputs(const Comparison& comparison, const NodeType& type, TypeAdvice& advice);

// Each fills its part of `advice`, or adds to `left_out`.
void advise_cores(const AdviceInputs& inputs, const AdviceRequest& request, TypeAdvice& advice);
void advise_binding(const AdviceInputs& inputs, TypeAdvice& advice);
void advise_pinning(const AdviceInputs& inputs, TypeAdvice& advice);
void advise_offload(const AdviceInputs& inputs, const Offload& offload, TypeAdvice& advice);
void advise_checkpoints(const AdviceInputs& inputs, const AdviceRequest& request,
                        TypeAdvice& advice);

inline const std::string measure_copies = "nodegauge run --suite memcpy";

}  // namespace nodegauge::analysis::advice
