#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <latch>  // GCC has it from release 11.

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  fmt::print("{}\n", std::latch::max());
}
