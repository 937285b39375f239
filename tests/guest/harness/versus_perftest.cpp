// Runs scripts/compare_perftest.sh on a Soft-RoCE port of the guest.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "guest/harness/soft_roce.hpp"

int main() {
  using namespace nodegauge;
  return guarded_main("versus-perftest", [] {
    const std::string script = NODEGAUGE_SCRIPTS "/compare_perftest.sh";
    // The emulated CPUs share one thread, so where a program polls would decide its rate.
    test::GuestOptions options = test::with_soft_roce("taskset 1 sh " + script + " rxe0 1 >table");
    options.programs.emplace_back("ib_write_bw");
    options.files.emplace_back(script);
    if (const auto why = test::soft_roce_missing(options)) throw UsageError(*why);
    const test::Guest guest(options);
    fmt::print("{}\n", guest.status() == 0 ? guest.text("table") : guest.console());
    return guest.status();
  });
}
