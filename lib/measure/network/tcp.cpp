#include "measure/network/tcp.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/pattern.hpp"
#include "base/units.hpp"
#include "measure/network/connection.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::network {
namespace {

constexpr timeval tcp_patience{.tv_sec = 8};

using AddressInfo = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

AddressInfo parse_address(const std::string& address, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    throw Error(errors::tcp, fmt::format("'{}' is no IP address", address));
  return {found, freeaddrinfo};
}

FileDescriptor socket_for(const addrinfo& address, int flags = 0) {
  FileDescriptor made(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!made) throw system_failure("cannot make a socket");
  return made;
}

/// Its length is no power of two, so that a block that is lost or repeated shows.
std::vector<std::byte> stream_pattern(std::uint64_t seed) {
  std::vector<std::byte> pattern(256 * kib + 8);
  fill_pattern(pattern, seed);
  return pattern;
}

/// A stranger, silent or not, holds nobody up.
std::vector<FileDescriptor> accept_holders(int listener, const std::string& token) {
  constexpr std::size_t most_callers = 64;
  std::vector<FileDescriptor> holders;
  std::deque<FileDescriptor> callers;
  for (const Instant end = after(Seconds(tcp_patience.tv_sec + 1)); holders.size() < tcp_streams;) {
    if (Clock::now() > end) throw Error(errors::tcp, "the other node's connections did not arrive");
    pollfd waiting{.fd = listener, .events = POLLIN};
    poll(&waiting, 1, 5);
    if (FileDescriptor caller(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)); caller)
      callers.push_back(std::move(caller));
    if (callers.size() > most_callers) callers.pop_front();
    std::erase_if(callers, [&](FileDescriptor& caller) {
      std::string said(token.size(), '\0');
      if (recv(caller.get(), said.data(), said.size(), MSG_PEEK | MSG_DONTWAIT) < std::ssize(said))
        return false;
      recv(caller.get(), said.data(), said.size(), 0);
      if (said == token) holders.push_back(std::move(caller));
      return true;
    });
  }
  return holders;
}

/// Reads and checks the streams, each on a thread, for as long as it lives.
class Inflow {
 public:
  Inflow(std::vector<FileDescriptor> sockets, std::uint64_t seed)
      : sockets_(std::move(sockets)), pattern_(stream_pattern(seed)) {
    for (const FileDescriptor& each : sockets_)
      readers_.push_back(std::async(std::launch::async, [this, &each] { read(each.get()); }));
  }
  ~Inflow() {
    over_ = true;
    for (const FileDescriptor& each : sockets_) shutdown(each.get(), SHUT_RDWR);
  }

  /// Bytes per second from now on, for at least that long.
  double rate_over(Seconds duration) {
    const Instant start = Clock::now();
    const std::uint64_t before = bytes_;
    std::this_thread::sleep_for(duration);
    for (; bytes_ == before && !broke_ && !wrong_; std::this_thread::sleep_for(duration / 10)) {
      if (since(start) > duration + Seconds(tcp_patience.tv_sec))
        throw Error(errors::no_progress, "the bytes stopped coming", Status::timed_out);
    }
    if (wrong_) throw Error(errors::data_mismatch, "other bytes arrived than were sent");
    if (broke_) throw Error(errors::tcp, "a connection broke");
    return static_cast<double>(bytes_ - before) / since(start).count();
  }

 private:
  void read(int socket) {
    std::vector<std::byte> block(pattern_.size());
    for (std::size_t at = 0; !over_;) {
      const ssize_t count = recv(socket, block.data(), pattern_.size() - at, 0);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) break;
      if (std::memcmp(block.data(), &pattern_[at], count) != 0) wrong_ = true;
      at = (at + count) % pattern_.size();
      bytes_ += count;
    }
    broke_ = true;
  }

  std::vector<FileDescriptor> sockets_;
  std::vector<std::byte> pattern_;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<bool> wrong_ = false;
  std::atomic<bool> broke_ = false;
  std::atomic<bool> over_ = false;
  std::vector<std::future<void>> readers_;
};

void send_until_hung_up(int socket, const std::vector<std::byte>& pattern) {
  for (std::size_t at = 0;;) {
    const ssize_t count = send(socket, &pattern[at], pattern.size() - at, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    at = (at + std::max<ssize_t>(count, 0)) % pattern.size();
  }
}

}  // namespace

TcpListener::TcpListener(const std::string& address) {
  const AddressInfo place = parse_address(address, 0);
  socket_ = socket_for(*place, SOCK_NONBLOCK);
  socklen_t size = place->ai_addrlen;
  if (bind(socket_.get(), place->ai_addr, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0 ||
      getsockname(socket_.get(), place->ai_addr, &size) != 0)
    throw system_failure("cannot listen on " + address);
  // Both families keep the port in the same place.
  port_ = ntohs(reinterpret_cast<const sockaddr_in*>(place->ai_addr)->sin_port);
}

Measurement TcpListener::receive(const std::string& token, std::uint64_t seed,
                                 Seconds duration) && {
  std::vector<FileDescriptor> streams = accept_holders(socket_.get(), token);
  socket_ = {};
  Inflow inflow(std::move(streams), seed);
  Measurement result{.unit = Unit::bytes, .work = mib, .params = {param::streams(tcp_streams)}};
  inflow.rate_over(duration / 3);  // The windows open.
  for (int sample = 0; sample < network_samples; ++sample)
    result.seconds.push_back(result.work / inflow.rate_over(duration / network_samples));
  return result;
}

void send_over_tcp(const std::string& address, int port, const std::string& token,
                   std::uint64_t seed) {
  const AddressInfo place = parse_address(address, port);
  const std::vector<std::byte> pattern = stream_pattern(seed);
  std::array<FileDescriptor, tcp_streams> sockets;
  for (FileDescriptor& each : sockets) {
    each = socket_for(*place);
    setsockopt(each.get(), SOL_SOCKET, SO_SNDTIMEO, &tcp_patience, sizeof tcp_patience);
    if (connect(each.get(), place->ai_addr, place->ai_addrlen) != 0 ||
        send(each.get(), token.data(), token.size(), MSG_NOSIGNAL) != std::ssize(token)) {
      throw Error(errors::tcp, fmt::format("cannot connect to {}: {}", address,
                                           errno_text(errno == EINPROGRESS ? ETIMEDOUT : errno)));
    }
  }
  std::vector<std::future<void>> senders;
  senders.reserve(sockets.size());
  for (const FileDescriptor& each : sockets) {
    senders.push_back(
        std::async(std::launch::async, send_until_hung_up, each.get(), std::cref(pattern)));
  }
}

}  // namespace nodegauge::measure::network
