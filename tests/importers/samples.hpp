#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"
#include "base/text.hpp"
#include "importers/tools.hpp"

// Invented output in the tools' formats. No figure here was measured.

namespace nodegauge::test {

/// A sweep of all_reduce_perf from 256 MiB to 1 GiB. `hosts` has one entry a rank.
inline std::string nccl_log(const std::vector<std::string>& hosts, double bus_gb) {
  std::string log =
      "# nccl-tests version 2.17.8 nccl-headers=22902 nccl-library=22902\n"
      "# Collective test starting: all_reduce_perf\n"
      "# nThread 1 nGpus 1 minBytes 268435456 maxBytes 1073741824 step: 2(factor) warmup iters: 5 "
      "iters: 20 agg iters: 1 validation: 1 graph: 0\n#\n# Using devices\n";
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    log += fmt::format(
        "#  Rank {0:2} Group  0 Pid 4{0} on {1:>10} device {0:2} [0000:1{0}:00] NVIDIA H100 80GB "
        "HBM3\n",
        rank, hosts[rank]);
  }
  log +=
      "#\n#   size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  "
      "#wrong\n"
      "#   (B)  (elements)  (us)  (GB/s)  (GB/s)  (us)  (GB/s)  (GB/s)\n";
  const auto ranks = static_cast<double>(hosts.size());
  const double algorithm_gb = bus_gb * ranks / (2 * (ranks - 1));
  for (const int bytes : {1 << 28, 1 << 29, 1 << 30}) {
    log += fmt::format(
        "{0:12}  {1:12}  float     sum      -1  {2:.1f}  {3:.2f}  {4:.2f}  0  {2:.1f}  {3:.2f}  "
        "{5:.2f}  0\n",
        bytes, bytes / 4, bytes / algorithm_gb / 1e3, algorithm_gb, bus_gb, bus_gb + 1);
  }
  return log + "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1\n#\n";
}

inline std::string nccl_node(const std::string& host, double bus_gb = 450) {
  return nccl_log(std::vector(8, host), bus_gb);
}

inline std::string smi_text(int gpus = 1) {
  std::string text = fmt::format(R"(==============NVSMI LOG==============

Timestamp                 : Thu Jan 15 10:00:00 2026
Driver Version            : 570.86

Attached GPUs             : {}
)",
                                 gpus);
  for (int gpu = 0; gpu < gpus; ++gpu) {
    text += fmt::format(R"(GPU 00000000:1{0}:00.0
    Product Name          : NVIDIA H100 80GB HBM3
    MIG Mode
        Current           : Disabled
        Pending           : Disabled
    GPU UUID              : GPU-invented-{0}
    VBIOS Version         : 96.00.74.00.01
    GPU Recovery Action   : None
    PCI
        GPU Link Info
            PCIe Generation
                Max       : 5
                Current   : 1
            Link Width
                Max       : 16x
                Current   : 16x
        Replays Since Reset : 1200
    Clocks Event Reasons
        HW Slowdown       : Not Active
            HW Thermal Slowdown : Not Active
            HW Power Brake Slowdown : Not Active
    ECC Errors
        Volatile
            SRAM Uncorrectable Parity : 0
            DRAM Uncorrectable : 0
        Aggregate
            DRAM Uncorrectable : 0
            SRAM Threshold Exceeded : No
    Remapped Rows
        Uncorrectable Error : 0
        Pending           : No
        Remapping Failure Occurred : No
    Clocks
        SM                : 345 MHz
    Max Clocks
        SM                : 1980 MHz
    Fabric
        State             : Completed
        Status            : Success
    Processes             : None

)",
                        gpu);
  }
  return text;
}

inline const std::string smi_xml = R"(<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v11.dtd">
<nvidia_smi_log>
  <timestamp>Thu Jan 15 10:00:00 2026</timestamp>
  <driver_version>470.57</driver_version>
  <gpu id="00000000:3B:00.0">
    <product_name>Tesla V100-SXM2-16GB</product_name>
    <pci><replay_counter>0</replay_counter></pci>
    <ecc_errors>
      <volatile><single_bit><total>3</total></single_bit><double_bit><total>0</total></double_bit></volatile>
      <aggregate><double_bit><total>0</total></double_bit></aggregate>
    </ecc_errors>
    <retired_pages><pending_blacklist>No</pending_blacklist></retired_pages>
  </gpu>
</nvidia_smi_log>
)";

inline const std::string nvbandwidth_text = R"(nvbandwidth Version: v0.8
Built from Git version: v0.8

Driver Version: 570.86

gpu07
Device 0: NVIDIA L40S (00000000:17:00)
Device 1: NVIDIA L40S (00000000:ca:00)

Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0         1
 0     25.10     25.20

SUM host_to_device_memcpy_ce 50.30

Running device_to_device_bidirectional_memcpy_read_ce.
memcpy CE GPU(row) <-> GPU(column) Read1 bandwidth (GB/s)
           0         1
 0       N/A     20.00
 1     21.00       N/A

SUM device_to_device_bidirectional_memcpy_read_ce_read1 41.00

memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)
           0         1
 0       N/A     40.00
 1     42.00       N/A

SUM device_to_device_bidirectional_memcpy_read_ce_total 82.00

Running host_device_latency_sm.
memory latency SM CPU(row) <-> GPU(column) (ns)
           0         1
 0    700.00    710.00

SUM host_device_latency_sm 1410.00

NOTE: The reported results may not reflect the full capabilities of the platform.
)";

inline const std::string nvbandwidth_json = R"json({
"nvbandwidth" : {
  "Driver Version" : "570.86",
  "GPU Device list" : ["0: NVIDIA L40S (00000000:17:00): (gpu07)", "1: NVIDIA L40S (00000000:ca:00): (gpu07)"],
  "testcases" : [
    {"bandwidth_description" : "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)",
     "bandwidth_matrix" : [["25.1", "25.2"]], "name" : "host_to_device_memcpy_ce", "status" : "Passed"},
    {"bandwidth_description" : "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
     "bandwidth_matrix" : [["N/A", "20"], ["21", "N/A"], ["N/A", "20"], ["21", "N/A"], ["N/A", "40"], ["42", "N/A"]],
     "name" : "device_to_device_bidirectional_memcpy_read_ce", "status" : "Passed"},
    {"bandwidth_description" : "memory latency SM CPU(row) <-> GPU(column) (ns)",
     "bandwidth_matrix" : [["700", "710"]], "name" : "host_device_latency_sm", "status" : "Passed"}],
  "version" : "v0.8"}
}
)json";

/// Two clones of one job.
inline std::string fio_json(double bytes_per_second = 1e9, const std::string& block = "4k") {
  const std::string job = fmt::format(
      R"({{"jobname" : "j", "groupid" : 0, "error" : 0, "job options" : {{"rw" : "randread", "bs" : "{}"}},
   "read" : {{"bw_bytes" : {}, "bw" : 1, "iops" : 100}}, "write" : {{"bw_bytes" : 0}}}})",
      block, bytes_per_second / 2);
  return fmt::format(R"({{
  "fio version" : "fio-3.33",
  "timestamp" : 1768471200,
  "global options" : {{"directory" : "/scratch/", "iodepth" : "32", "numjobs" : "2", "direct" : "1"}},
  "jobs" : [{0},
  {0}]
}}
)",
                     job);
}

inline const std::string perftest_text = R"(---------------------------------------------
                    RDMA_Read BW Test
 Dual-port       : OFF		Device         : mlx5_0
 Number of qps   : 4		Transport type : IB
 Connection type : RC		Using SRQ      : OFF
 Mtu             : 4096[B]
 Link type       : IB
---------------------------------------------
 local address: LID 0x11 QPN 0x1 PSN 0x1
 remote address: LID 0x12 QPN 0x2 PSN 0x2
---------------------------------------------
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
 65536      1000             23100.00            23000.00		   0.368000
Conflicting CPU frequency values detected: 1500.0 != 3200.0. CPU Frequency is not max.
 1048576    1000             23600.00            23500.00		   0.023500
---------------------------------------------
)";

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  if (!contains(text, from)) throw std::logic_error(fmt::format("no '{}' to replace", from));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

using Figures = std::map<std::string, double>;

inline Figures figures_of(const results::Result& result) {
  Figures figures;
  const results::Runs loaded = results::runs_from(result);
  for (const results::CaseResult& figure : loaded.runs.at(0).figures()) {
    if (figure.ok()) figures[figure.id()] = figure.value();
  }
  return figures;
}

inline results::Result only_import(const std::string& text, std::string_view file_name = {}) {
  std::vector<results::Result> found = importers::import_text(text, file_name);
  if (found.size() != 1) throw std::logic_error(fmt::format("{} results", found.size()));
  return found.front();
}

/// The findings on some outputs, as "node component severity cause; ...". Those that name no node
/// are n1, n2 and so on.
inline std::string findings_on(const std::vector<std::string>& texts) {
  std::vector<results::Result> results;
  for (const std::string& text : texts) {
    results::Result& result = results.emplace_back(only_import(text));
    if (result.node.name.empty()) result.node.name = fmt::format("n{}", results.size());
  }
  std::vector<std::string> lines;
  for (const Finding& f : analysis::compare(results::runs_from(results)).verdict.findings)
    lines.push_back(
        join({f.node, f.component, std::string(analysis::to_string(f.severity)), f.cause}, " "));
  std::ranges::sort(lines);
  return join(lines, "; ");
}

inline std::string with_prefix(const std::string& text, const std::string& prefix) {
  return prefix + replaced(std::string(trim(text)), "\n", "\n" + prefix) + "\n";
}

}  // namespace nodegauge::test
