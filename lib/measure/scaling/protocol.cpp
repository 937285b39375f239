#include "measure/scaling/protocol.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace nodegauge::measure::scaling {

bool send_packet(int socket, const void* data, std::size_t bytes) {
  return send(socket, data, bytes, MSG_NOSIGNAL) == static_cast<ssize_t>(bytes);
}

bool receive_packet(int socket, void* data, std::size_t bytes) {
  ssize_t count = 0;
  while ((count = recv(socket, data, bytes, MSG_TRUNC)) < 0 && errno == EINTR) continue;
  return count == static_cast<ssize_t>(bytes);
}

}  // namespace nodegauge::measure::scaling
