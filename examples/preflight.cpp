// Usage: preflight [DATASET [SECONDS]]
//
// The start of a training program, which gives up at once on a sick node.

#include <cstdio>
#include <string>

#include <nodegauge/preflight.hpp>

int main(int argc, char** argv) {
  nodegauge::PreflightOptions options;
  if (argc > 1) options.dataset = argv[1];
  if (argc > 2) options.deadline = nodegauge::Seconds(std::stod(argv[2]));
  const auto report = nodegauge::preflight(options);

  std::printf("pre-flight: %zu cases measured\n", report.measured.size());
  for (const std::string& line : report.unchecked) std::printf("not checked: %s\n", line.c_str());
  bool sick = false;
  for (const nodegauge::Finding& finding : report.findings) {
    std::printf("%s %s: %s %s\n", finding.component.c_str(), finding.cause.c_str(),
                finding.evidence.c_str(), finding.action.c_str());
    sick = sick || finding.severity == nodegauge::Severity::fail;
  }
  if (sick) return 1;

  std::puts("training starts here");
}
