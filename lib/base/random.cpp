#include "base/random.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/errors.hpp"

namespace nodegauge {

std::uint64_t random_seed() {
  std::uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) throw system_failure("cannot get a random number");
  return seed;
}

std::string random_hex(std::size_t digits) {
  return fmt::format("{:016x}", random_seed()).substr(0, digits);
}

}  // namespace nodegauge
