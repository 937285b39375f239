#pragma once

#include "guest/harness/guest.hpp"

namespace nodegauge::test {

/// A guest with the Soft-RoCE ports rxe0 and rxe1, on the interfaces v0 and v1, in which Debian's
/// own libibverbs finds them.
GuestOptions with_soft_roce(const std::string& script);

/// As `guest_missing`, with what those ports need.
std::optional<std::string> soft_roce_missing(const GuestOptions& options);

}  // namespace nodegauge::test
