#include "suites/catalogue.hpp"

namespace nodegauge::suites {

const std::vector<const Suite*>& all_suites() {
  static const std::vector<const Suite*> suites{&wake_suite,   &memcpy_suite,  &storage_suite,
                                                &host_suite,   &scaling_suite, &feed_suite,
                                                &compute_suite};
  return suites;
}

}  // namespace nodegauge::suites
