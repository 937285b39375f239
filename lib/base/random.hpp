#pragma once

#include <cstdint>
#include <string>

namespace nodegauge {

/// A number that no other call, process or node is likely to get.
std::uint64_t random_seed();

/// Up to 16 random hexadecimal digits.
std::string random_hex(std::size_t digits);

}  // namespace nodegauge
