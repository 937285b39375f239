#include "base/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.hpp"
#include "base/json.hpp"

namespace nodegauge {
namespace {

bool ready_by(int descriptor, short events, Instant deadline) {
  constexpr double longest_ms = 1e6;
  pollfd wanted{.fd = descriptor, .events = events};
  do {
    const double left_ms = std::clamp(-since(deadline).count() * 1e3, 0.0, longest_ms);
    if (poll(&wanted, 1, static_cast<int>(std::ceil(left_ms))) == 1) return true;
  } while (Clock::now() < deadline);
  return false;
}

/// JSON holds only UTF-8, and a file's name any bytes, so each byte travels as one character.
std::string widened(const std::string& bytes) {
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
  }
  return text;
}

std::string narrowed(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<unsigned char>(text[i]);
    const bool pair = (lead == 0xc2 || lead == 0xc3) && i + 1 < text.size();
    bytes += pair ? static_cast<char>(lead << 6 | (text[++i] & 0x3f)) : text[i];
  }
  return bytes;
}

Value with_texts(const Value& value, std::string (*change)(const std::string&)) {
  if (const auto text = value.text()) return change(*text);
  if (value.is_list()) {
    Value::List items;
    for (const Value& item : value.list()) items.push_back(with_texts(item, change));
    return items;
  }
  if (!value.is_facts()) return value;
  std::vector<Facts::Entry> entries;
  for (const auto& [name, item] : value.facts().entries())
    entries.emplace_back(change(name), with_texts(item, change));
  return Facts(std::move(entries));
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

}  // namespace

Frames Frames::to_child(FileDescriptor& far_end) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_failure("cannot make a socket for a child");
  }
  far_end = FileDescriptor(ends[1]);
  return Frames(FileDescriptor(ends[0]));
}

Frames Frames::to_parent() {
  // Closed on exec, or a child of this child would keep the parent waiting for the end.
  struct stat status{};
  if (fstat(channel_descriptor, &status) != 0 || !S_ISSOCK(status.st_mode) ||
      fcntl(channel_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    throw UsageError("this mode is for `nodegauge run`, which starts it by itself");
  }
  return Frames(FileDescriptor(channel_descriptor));
}

Frames Frames::on_standard_streams() {
  Frames frames{FileDescriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))};
  frames.to_standard_output_ = true;
  frames.closed_ = !frames.in_;
  return frames;
}

void Frames::stop_sending() { shutdown(in_.get(), SHUT_WR); }

bool Frames::send_value(const Value& message, Instant deadline) {
  std::string line = to_json(message.facts(), Layout::one_line);
  if (!is_ascii(line)) line = to_json(with_texts(message, widened), Layout::one_line);
  if (to_standard_output_) return write_all(STDOUT_FILENO, line);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = ::send(in_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && (errno != EAGAIN || !ready_by(in_.get(), POLLOUT, deadline))) return false;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

std::optional<Value> Frames::receive_value(Instant deadline) {
  while (!closed_) {
    if (const auto end = received_.find('\n'); end != std::string::npos) {
      const std::string line = received_.substr(0, end);
      received_.erase(0, end + 1);
      try {
        return is_ascii(line) ? parse_json(line) : with_texts(parse_json(line), narrowed);
      } catch (const UsageError&) {
        continue;
      }
    }
    if (!ready_by(in_.get(), POLLIN, deadline)) break;
    std::array<char, 16384> block;
    const ssize_t count = read(in_.get(), block.data(), block.size());
    closed_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
    received_.append(block.data(), std::max<ssize_t>(count, 0));
  }
  return std::nullopt;
}

}  // namespace nodegauge
