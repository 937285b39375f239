#include <map>
#include <set>

#include "analysis/advice/topics.hpp"
#include "base/statistics.hpp"

namespace nodegauge::analysis::advice {

void advise_checkpoints(const AdviceInputs& inputs, const AdviceRequest& request,
                        TypeAdvice& advice) {
  std::map<std::pair<std::string, int>, std::vector<double>> rates;
  std::set<std::string> shared;
  for (const Sample& sample : inputs.samples) {
    const CaseInfo& info = *sample.info;
    if (!info.is(family::checkpoint) || sample.figure.unit() != Unit::bytes) continue;
    rates[{info.path, info.count}].push_back(sample.figure.value());
    if (!is_local_path(sample.figure.run(), info.path)) shared.insert(info.path);
  }
  const auto bytes = static_cast<double>(request.checkpoint_bytes.value_or(usual_checkpoint_bytes));
  for (const auto& [key, each] : rates) {
    const double rate = median(each);
    advice.checkpoints.push_back(
        {key.first, key.second, rate, bytes / rate, shared.contains(key.first)});
  }
  if (rates.empty() && request.checkpoint_bytes) {
    advice.left_out.push_back({"a checkpoint's time", "no result has a usable figure of writes",
                               "nodegauge run --suite storage --path DIR"});
  }
}

}  // namespace nodegauge::analysis::advice
