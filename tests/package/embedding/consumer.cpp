#include <iostream>

#include <nodegauge/host.hpp>

int main() {
  nodegauge::Session session;
  const nodegauge::Measurement result = nodegauge::measure_host_cores(session, {});
  std::cout << result.rate().value_or(0) << " rounds a second " << result.reason << '\n';
  return result.ok() ? 0 : 1;
}
