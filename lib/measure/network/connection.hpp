#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/clock.hpp"
#include "measure/session_state.hpp"
#include "rdma/endpoint.hpp"

namespace nodegauge::measure::network {

/// Throws why this node has no active InfiniBand or RoCE port of that name.
const Port& usable_port(SessionState& state, const std::string& name);

/// One port's end of a connection, with a source and a target near that port.
class Connection {
 public:
  Connection(SessionState& state, const Port& port, std::size_t bytes, bool gpu_memory = false);
  ~Connection();

  const Port& port() const { return port_; }
  std::size_t bytes() const { return bytes_; }
  rdma::Endpoint& endpoint() const { return *endpoint_; }
  void connect(const rdma::Contact& other);

  /// Puts a test pattern into the source.
  void fill(std::uint64_t seed);
  /// Throws `Error` "data_mismatch" unless the target holds that pattern.
  void check(std::uint64_t seed);

  /// Where its memory lies, its line rate, and how the adapter's PCIe link is trained now.
  Facts evidence() const;

 private:
  class Buffers;
  class HostBuffers;
  class GpuBuffers;

  Port port_;
  std::size_t bytes_;
  bool real_machine_;
  Facts evidence_;
  std::unique_ptr<Buffers> buffers_;
  std::unique_ptr<rdma::Endpoint> endpoint_;
};

/// Keeps one connection's queue filled with writes of its whole source.
class WriteStream {
 public:
  explicit WriteStream(Connection& connection);

  void begin(Seconds duration);
  /// Does what is due, without waiting. False once the time is over and every write has ended.
  bool advance();
  /// Since `begin`, for each write.
  double seconds_per_write() const;
  bool any_arrived() const { return any_arrived_; }

 private:
  Connection& connection_;
  int batch_;
  int window_ = 2;  ///< Batches under way at once.
  Instant start_;
  Instant stop_;
  Instant heard_;
  std::int64_t posted_ = 0;
  std::int64_t ended_ = 0;
  bool any_arrived_ = false;
};

/// How many samples a figure of the network has.
inline constexpr int network_samples = 5;

/// Throws `Error` "no_progress" if no write has ended since `heard`, for longer than an adapter
/// takes to give up by itself.
void require_progress(Instant heard);

}  // namespace nodegauge::measure::network
