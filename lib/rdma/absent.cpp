#include "base/errors.hpp"
#include "rdma/endpoint.hpp"

namespace nodegauge::rdma {

std::unique_ptr<Endpoint> open_endpoint(const std::string& /*adapter*/, int /*port*/,
                                        std::optional<int> /*gid_index*/) {
  throw unavailable(errors::no_verbs, "this nodegauge was built without infiniband/verbs.h");
}

}  // namespace nodegauge::rdma
