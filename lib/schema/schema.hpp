#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>

#include "schema/suites/common.hpp"
#include "schema/suites/compute.hpp"
#include "schema/suites/feed.hpp"
#include "schema/suites/host.hpp"
#include "schema/suites/imported.hpp"
#include "schema/suites/memcpy.hpp"
#include "schema/suites/network.hpp"
#include "schema/suites/scaling.hpp"
#include "schema/suites/storage.hpp"
#include "schema/suites/wake.hpp"
#include "schema/suites/watch.hpp"

// All that measuring writes and judging reads. Neither spells a name that the other must match.

namespace nodegauge {

inline constexpr std::array suite_schemas{
    common_schema,      memcpy_schema, wake_schema,     scaling_schema, compute_schema,
    storage_schema,     host_schema,   feed_schema,     network_schema, nccl_schema,
    nvbandwidth_schema, fio_schema,    perftest_schema, watch_schema};

/// The keys of variants that have a phrase of their own.
inline constexpr std::array phrased_variants{
    id_key::block, id_key::cache,      id_key::engine, id_key::io,    id_key::keep_warm,
    id_key::mode,  id_key::neighbours, id_key::nodes,  id_key::ports, id_key::workers_per_gpu};

/// A family that its suite lists. Any other does not compile.
struct ListedFamily {
  consteval ListedFamily(const Family& declared) : family(declared) {
    for (const SuiteSchema& suite : suite_schemas) {
      for (const Family& listed : suite.families) {
        if (listed == declared) return;
      }
    }
    throw std::logic_error("add this family to its suite's list");
  }

  const Family& family;
};

/// Evidence that a suite lists as judged. Any other does not compile, as loading drops it.
template <class T>
struct JudgedKey {
  consteval JudgedKey(const Key<T>& key) {
    for (const SuiteSchema& suite : suite_schemas) {
      for (const KeyInfo& listed : suite.judged) {
        if (listed.name == key.name) return;
        ++place;
      }
    }
    throw std::logic_error("add this key to its suite's judged evidence");
  }

  std::uint8_t place = 0;  ///< Among all judged keys, suite by suite.
};

}  // namespace nodegauge
