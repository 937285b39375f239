#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

// RDMA writes over a reliable connection, with none of libibverbs' types. What this node or job
// cannot set up is thrown as unavailable, and a write that goes wrong as `Error` "rdma".

namespace nodegauge::rdma {

/// Memory that a port may use. It outlives the endpoint.
struct Region {
  std::uint64_t address = 0;
  std::size_t bytes = 0;
  int dmabuf = -1;  ///< A descriptor that stands for it, if it is a GPU's.
};

/// What the other end must know to write here. It is text, as JSON's numbers are too narrow.
using Contact = std::string;

/// One end of a connection: it writes its source to the other's target.
class Endpoint {
 public:
  /// The most writes that may be under way.
  static constexpr int queue_depth = 128;

  virtual ~Endpoint() = default;

  /// Throws "locked_memory" if the limit on that is too low, and otherwise "unsupported".
  virtual void use(const Region& source, const Region& target) = 0;
  /// After `use`.
  virtual Contact contact() const = 0;
  /// Returns the largest packet, in bytes. With its own contact, it writes to itself.
  virtual int connect(const Contact& other) = 0;

  /// Queues `count` writes of the source's first `bytes`, as one batch.
  virtual void post(std::size_t bytes, int count) = 0;
  /// How many batches have ended since the last call. It does not wait.
  virtual int poll() = 0;
};

/// RoCE needs `gid_index`. Throws "no_verbs" without the library or its driver for the adapter.
std::unique_ptr<Endpoint> open_endpoint(const std::string& adapter, int port,
                                        std::optional<int> gid_index);

}  // namespace nodegauge::rdma
