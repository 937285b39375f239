#pragma once

#include <random>
#include <string>

namespace nodegauge::test {

/// `text` with a few random edits.
std::string mutated(std::string text, std::mt19937_64& random);

/// NODEGAUGE_FUZZ_ROUNDS, or a number that takes a moment.
int fuzz_rounds();

}  // namespace nodegauge::test
