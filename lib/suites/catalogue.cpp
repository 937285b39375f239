#include "suites/catalogue.hpp"

namespace nodegauge::suites {

const std::vector<const Suite*>& all_suites() {
  static const std::vector<const Suite*> suites = [] {
    std::vector<const Suite*> all{&wake_suite,    &memcpy_suite, &storage_suite, &host_suite,
                                  &scaling_suite, &feed_suite,   &compute_suite};
    std::erase(all, nullptr);
    return all;
  }();
  return suites;
}

}  // namespace nodegauge::suites
