// Formats that are told apart only to be named.

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "importers/tools.hpp"

namespace nodegauge::importers {
namespace {

struct Refusal {
  std::string_view format;
  std::string_view instead;
  /// A text is in this format if it holds both signs of any pair.
  std::array<std::array<std::string_view, 2>, 7> signs;
};

constexpr std::array<Refusal, 11> refusals{{
    {"a timeline of release 0.1, which holds no figure of the node,",
     "give it to `nodegauge explain`",
     {{{"\"sampler_cpu_seconds\"", "\"timeline\""}}}},
    {"fio's text or terse output",
     "run fio with --output-format=json",
     {{{"Run status group "},
       {"(groupid=", "jobs="},
       {"(g=0): rw="},
       {"3;fio-"},
       {"4;fio-"},
       {"5;fio-"}}}},
    {"SuperBench's summary",
     "run it with --log_raw_data, and import the output of nccl-tests, nvbandwidth, fio or "
     "perftest that this keeps",
     {{{"mem-bw/"},
       {"kernel-launch/"},
       {"gemm-flops/"},
       {"nccl-bw", "_busbw"},
       {"/steptime_train"},
       {"/return_code"},
       {"\"raw_data\"", "\"reduce_op\""}}}},
    {"nvbench's output",
     "it times a program's own kernels. For the node, use `nvbandwidth --json` or `nodegauge run`",
     {{{"\"nvbench\"", "\"devices\""},
       {"\"nv/cold/"},
       {"\"devices\"", "\"axes\""},
       {"# Benchmark Results", "Samples"},
       {"Benchmark,Device,Device Name"}}}},
    {"DCGM's output",
     "`nvidia-smi -q -x` gives the same GPUs' state",
     {{{"DCGM GPU Diagnostic"},
       {"DCGM Diagnostic"},
       {"Successfully ran diagnostic"},
       {"| Diagnostic ", "| Result"},
       {"Health Monitor Report"},
       {"DCGM_FI_"},
       {"#Entity "}}}},
    {"Google Benchmark's console or CSV output",
     "run the program with --benchmark_out=FILE.json",
     {{{"Run on (", "Iterations"}, {"name,iterations,real_time"}}}},
    {"the JSON of nccl-tests",
     "give what the test prints, which needs no -J",
     {{{"\"out_of_place\"", "\"bus_bw\""}}}},
    {"perftest's JSON",
     "give what the test prints, which needs no --out_json",
     {{{"test_info", "BW_average"}}}},
    {"a latency test of perftest",
     "use ib_write_bw, ib_read_bw or ib_send_bw",
     {{{" Latency Test", "Connection type"}, {"t_avg[usec]"}}}},
    {"the output of a CUDA sample",
     "use `nvbandwidth --json`",
     {{{"[CUDA Bandwidth Test]"}, {"GPU Bandwidth Latency Test]"}}}},
    {"nvidia-smi's table or CSV",
     "run nvidia-smi -q",
     {{{"| NVIDIA-SMI "}, {"memory.total [MiB]"}, {"utilization.gpu [%]"}, {"power.draw [W]"}}}},
}};

}  // namespace

std::string refusal_for(std::string_view text) {
  for (const Refusal& refusal : refusals) {
    for (const auto& [first, second] : refusal.signs) {
      if (!first.empty() && contains(text, first) && contains(text, second))
        return fmt::format("{} is not read; {}", refusal.format, refusal.instead);
    }
  }
  return {};
}

}  // namespace nodegauge::importers
