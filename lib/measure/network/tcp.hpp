#pragma once

#include <cstdint>
#include <string>

#include <nodegauge/measurement.hpp>

#include "base/files.hpp"

// Checked bytes over several TCP connections at once. A connection counts only if it opens with
// the token.

namespace nodegauge::measure::network {

/// One connection is limited by one core, long before a fast link is.
inline constexpr int tcp_streams = 4;

class TcpListener {
 public:
  /// Listens on that address alone, on a port that the kernel chooses.
  explicit TcpListener(const std::string& address);

  int port() const { return port_; }

  /// Waits for the sender, stops listening, and gives the rate at which the pattern `seed` comes.
  Measurement receive(const std::string& token, std::uint64_t seed, Seconds duration) &&;

 private:
  FileDescriptor socket_;
  int port_ = 0;
};

/// Sends that pattern until the listener hangs up. Throws `Error` "tcp" if it cannot connect.
void send_over_tcp(const std::string& address, int port, const std::string& token,
                   std::uint64_t seed);

}  // namespace nodegauge::measure::network
