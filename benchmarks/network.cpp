#include <nodegauge/benchmark.hpp>

int main(int argc, char** argv) { return nodegauge::benchmark_main(argc, argv, {"network"}); }
