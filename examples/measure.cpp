// Usage: measure FOLDER
//
// Measures copies to each of the job's GPUs, and reads from a folder's file system.

#include <cstdio>
#include <string>

#include <nodegauge/memcpy.hpp>
#include <nodegauge/storage.hpp>

namespace {

void show(const std::string& what, const nodegauge::Measurement& result) {
  if (result.ok()) {
    std::printf("%s: %.2f GB/s\n", what.c_str(), *result.rate() / 1e9);
  } else {
    std::printf("%s: %s\n", what.c_str(), result.reason.c_str());
  }
}

}  // namespace

int main(int argc, char** argv) {
  nodegauge::Session session;
  for (const nodegauge::Gpu& gpu : session.node().gpus) {
    show("to " + gpu.model, nodegauge::measure_copy(session, {.gpu = gpu.index}));
  }

  // This writes up to 240 MiB of scratch files, which go with the session.
  const auto reads = nodegauge::measure_storage(
      session, {.files = {.directory = argc > 1 ? argv[1] : "."}, .readers = 4});
  show(reads.evidence["cache"].text().value_or("no") + " reads", reads);
}
