#include "base/random.hpp"

#include <fmt/format.h>

#include <random>

namespace nodegauge {

std::uint64_t random_seed() {
  std::random_device source("/dev/urandom");
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

std::string random_hex(std::size_t digits) {
  return fmt::format("{:016x}", random_seed()).substr(0, digits);
}

}  // namespace nodegauge
