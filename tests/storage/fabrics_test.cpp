// File systems and networks whose counters do not mean what the others' do.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "measure/storage/data_file.hpp"
#include "measure/storage/proof.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

namespace storage = measure::storage;

class Fabrics : public testing::Test {
 protected:
  void add_ethernet(const std::string& name) {
    for (const auto& [file, content] : std::map<std::string, std::string>{
             {"type", "1"}, {"operstate", "up"}, {"speed", "200000"}, {"statistics/rx_bytes", "0"}})
      root.write(fmt::format("sys/class/net/{}/{}", name, file), content);
  }
  void add_port(const std::string& adapter, const std::string& layer) {
    for (const auto& [file, content] : std::map<std::string, std::string>{
             {"link_layer", layer}, {"state", "4: ACTIVE"}, {"rate", "100 Gb/sec (4X EDR)"}})
      root.write(fmt::format("sys/class/infiniband/{}/ports/1/{}", adapter, file), content);
  }

  /// The label of a read during which only `meanwhile` moves a counter.
  static std::string label_on(
      const Mount& mount, const storage::ReadTally& reading,
      const std::function<void()>& meanwhile = [] {}) {
    storage::CounterWatch watch(mount);
    meanwhile();
    return text(storage::prove(node::backing_of(mount.type), reading, watch.finish()), "cache");
  }
  static Mount lustre(const std::string& network) {
    return {.type = "lustre", .source = "mgs@" + network + ":/fs"};
  }

  TempDir root;
  ScopedEnvironment in_root{{{"NODEGAUGE_SYSROOT", root.path()}}};
  storage::ReadTally large{.bytes = 8e8, .operations = 800};
};

TEST_F(Fabrics, ZfsProvesAReadColdOnlyFromRelease23) {
  const auto label = [&](const std::string& type) {
    root.write("proc/self/io", "read_bytes: 0\n");
    return label_on({.type = type, .transport = "local"}, large,
                    [&] { root.write("proc/self/io", "read_bytes: 800000000\n"); });
  };
  EXPECT_EQ(label("zfs"), "unknown");
  EXPECT_EQ(label("overlay"), "cold");
  root.write("sys/module/zfs/version", "2.2.7-1\n");
  EXPECT_EQ(label("zfs"), "unknown");
  EXPECT_EQ(label("overlay"), "unknown");
  EXPECT_EQ(label("ext4"), "cold");
  root.write("sys/module/zfs/version", "2.10.0-1\n");
  EXPECT_EQ(label("zfs"), "cold");
}

TEST_F(Fabrics, QuietLinksSayNothingOfRdmaThatTheyDoNotCount) {
  add_ethernet("eth0");
  EXPECT_EQ(label_on(lustre("tcp"), large), "warm");
  EXPECT_EQ(label_on(lustre("tcp"), {.operations = 1e5, .cache_answers = true}), "unknown");
  EXPECT_EQ(label_on(lustre("kfi"), large), "unknown");
  EXPECT_EQ(label_on({.type = "beegfs"}, large), "warm");
  add_ethernet("hsn0");
  EXPECT_EQ(label_on({.type = "beegfs"}, large), "unknown");
}

TEST_F(Fabrics, EfaIsNotInfinibandAndHasNoCounters) {
  add_ethernet("eth0");
  add_port("rdmap16s27", "Unknown");
  EXPECT_EQ(node::describe_links().at(1).kind, "other");
  EXPECT_EQ(label_on({.type = "beegfs"}, large), "unknown");
  EXPECT_EQ(label_on(lustre("tcp"), large), "warm");
}

TEST_F(Fabrics, OmniPathCountsEightBytesAtATime) {
  const auto count = [&](const std::string& words) {
    for (const char* adapter : {"hfi1_0", "mlx5_0", "opap24s0"}) {
      add_port(adapter, "InfiniBand");
      root.write(fmt::format("sys/class/infiniband/{}/ports/1/counters/port_rcv_data", adapter),
                 words);
    }
  };
  count("0");
  root.write("sys/class/infiniband/opap24s0/device/vendor", "0x8086");
  std::filesystem::create_symlink("../../bus/pci/drivers/hfi1",
                                  root / "sys/class/infiniband/opap24s0/device/driver");
  node::LinkMeter meter;
  count("1000");
  std::vector<std::uint64_t> bytes;
  for (const node::LinkTraffic& link : meter.lap()) bytes.push_back(link.received);
  EXPECT_EQ(bytes, (std::vector<std::uint64_t>{8000, 4000, 8000}));
}

TEST_F(Fabrics, LustreIsReadInWholePages) {
  EXPECT_EQ(storage::alignment_on({.type = "lustre"}, 65536), 65536U);
  EXPECT_EQ(storage::alignment_on({.type = "xfs"}, 65536), 4096U);
  EXPECT_EQ(storage::aligned_up(65537, 65536), 131072U);
}

}  // namespace
}  // namespace nodegauge::test
