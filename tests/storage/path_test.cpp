#include <gtest/gtest.h>

#include <sstream>

#include "node/links.hpp"
#include "node/mounts.hpp"
#include "node/transport.hpp"
#include "support/programs.hpp"

namespace nodegauge::test {
namespace {

/// "NAME KIND STATE GIGABITS" for each link, on one line.
std::string links_text() {
  std::ostringstream out;
  for (const Link& link : node::describe_links()) {
    out << link.name << ' ' << link.kind << (link.up == true ? " up " : " down ");
    out << link.bits_per_second.value_or(0) / 1e9 << "; ";
  }
  return out.str();
}

std::string mount_text(const std::string& path, std::optional<int> id = std::nullopt) {
  const Mount mount = node::find_mount(path, id);
  const char* sharing = !mount.shared ? "?" : *mount.shared ? "shared" : "own";
  return mount.path + " " + mount.type + " " + mount.transport + " " + sharing;
}

class Snapshots : public testing::Test {
 protected:
  void SetUp() override {
    if (!test_data("data/sysfs")) GTEST_SKIP() << "NODEGAUGE_TEST_DATA is not set";
  }
  void use(const std::string& name) {
    root_.emplace(Environment{{"NODEGAUGE_SYSROOT", *test_data("data/sysfs/" + name)}});
  }

 private:
  std::optional<ScopedEnvironment> root_;
};

TEST_F(Snapshots, GiveEveryLink) {
  use("lustre-o2ib-node");
  EXPECT_EQ(links_text(), "eth0 ethernet up 1; eth1 ethernet down 0; ib0 infiniband up 56; ");
  use("ib-procfs");
  EXPECT_EQ(links_text(),
            "hfi1_0:1 infiniband up 100; mlx4_0:1 infiniband up 40; mlx4_0:2 infiniband up 40; "
            "mlx5_0:1 infiniband up 25; ");
  EXPECT_EQ(node::LinkMeter().lap().size(), 4U);
  use("ib-bond-node-exporter");
  EXPECT_EQ(links_text(),
            "bond0 ethernet up 0; dmz ethernet up 1; i40iw0:1 infiniband up 10; int ethernet up 1; "
            "mlx4_0:1 infiniband up 40; mlx4_0:2 infiniband up 40; ");
  EXPECT_EQ(node::LinkMeter().lap().size(), 2U) << "a port without counters measures nothing";
}

TEST_F(Snapshots, GiveEveryMountAndItsTransport) {
  use("lustre-o2ib-node");
  EXPECT_EQ(mount_text("/scratch/ann"), "/scratch lustre rdma shared");
  EXPECT_EQ(mount_text("/admin"), "/admin nfs udp shared");
  EXPECT_EQ(mount_text("/workshop"), "/ ext3 local own");
  use("lustre-o2ib-numbered");
  EXPECT_EQ(mount_text("/lustre16"), "/lustre16 lustre rdma shared");
  EXPECT_EQ(mount_text("/lustre18/a"), "/lustre18 lustre rdma shared");
  use("beegfs-lustre-tcp");
  EXPECT_EQ(mount_text("/lustre"), "/lustre lustre tcp shared");
  EXPECT_EQ(mount_text("/beegfs/a"), "/beegfs beegfs  shared");
  EXPECT_EQ(mount_text("/home-ext/a"), "/home-ext nfs tcp shared");
  use("gpfs");
  EXPECT_EQ(mount_text("/pfs/nobackup/a"), "/pfs/nobackup gpfs  shared");
  EXPECT_EQ(mount_text("/dev/shm"), "/dev/shm tmpfs local own");
  use("lustre-client-2.10");
  EXPECT_EQ(node::transport_of({.type = "lustre", .source = "mgs@tcp:/lustrefs/a"}).name, "rdma");
  EXPECT_EQ(node::transport_of({.type = "lustre", .source = "mgs@tcp:/lustre"}).name, "tcp");
}

TEST_F(Snapshots, GiveStackedNfsMountsAndTheirCounters) {
  use("nfs-tcp");
  EXPECT_EQ(node::mount_table().size(), 8U);
  EXPECT_EQ(mount_text("/root"), "/root rootfs local own");
  EXPECT_EQ(mount_text("/mnt/nfs/test"), "/mnt/nfs/test nfs udp shared");
  EXPECT_EQ(mount_text("/mnt/nfs/test", 177), "/mnt/nfs/test nfs4 tcp shared");
  EXPECT_EQ(node::find_mount("/mnt/nfs/test").source, "192.168.1.1:/srv/test");
  EXPECT_EQ(node::nfs_bytes({.path = "/mnt/nfs/test"}).value().fetched, 1210214218);
  EXPECT_FALSE(node::nfs_bytes({.path = "/"}));
  use("nfs-rdma");
  EXPECT_EQ(mount_text("<mountpoint>"), "<mountpoint> nfs rdma shared");
  EXPECT_EQ(node::nfs_bytes({.path = "<mountpoint>"}).value().fetched, 2013200952170479);
}

class MadeUp : public testing::Test {
 protected:
  void put(const std::string& folder, const std::map<std::string, std::string>& files) const {
    for (const auto& [name, content] : files) {
      root_.write((std::filesystem::path(folder) / name).string(), content + "\n");
    }
  }
  void interface(const std::string& name, const std::map<std::string, std::string>& files) const {
    put("sys/class/net/" + name,
        {{"type", "1"}, {"operstate", "up"}, {"statistics/rx_bytes", "0"}});
    put("sys/class/net/" + name, files);
  }

 private:
  TempDir root_;
  ScopedEnvironment entered_{Environment{{"NODEGAUGE_SYSROOT", root_.path()}}};
};

TEST_F(MadeUp, NoByteCountsTwice) {
  interface("bond0", {{"bonding/slaves", "eth0 eth1"}, {"speed", "50000"}});
  interface("eth0", {{"speed", "25000"}});
  interface("eth1", {{"speed", "4294967295"}, {"operstate", "down"}});
  interface("bond0.7", {{"lower_bond0/type", "1"}});
  interface("docker0", {{"bridge/stp_state", "0"}});
  interface("veth1", {{"brport/state", "3"}});
  for (const std::string name : {"bond0", "bond0.7", "docker0", "veth1"}) {
    put("sys/devices/virtual/net/" + name, {{"type", "1"}});
  }
  EXPECT_EQ(links_text(), "bond0 ethernet up 50; eth0 ethernet up 25; eth1 ethernet down 0; ");

  node::LinkMeter meter;
  for (const char* name : {"bond0", "eth0", "bond0.7"}) {
    interface(name, {{"statistics/rx_bytes", "5000"}});
  }
  const auto traffic = meter.lap();
  ASSERT_EQ(traffic.size(), 1U);
  EXPECT_EQ(traffic[0].link.name, "bond0");
  EXPECT_EQ(traffic[0].received, 5000U);
  interface("bond0", {{"statistics/rx_bytes", "7"}});
  EXPECT_TRUE(meter.lap().empty()) << "a counter that was reset says nothing";
}

TEST_F(MadeUp, RdmaPortsJoinTheirInterfacesAndCountWords) {
  const auto port = [&](const std::string& name, const char* layer, const char* state) {
    put("sys/class/infiniband/" + name, {{"link_layer", layer},
                                         {"state", state},
                                         {"rate", "100 Gb/sec (4X EDR)"},
                                         {"counters/port_rcv_data", "0"}});
  };
  port("mlx4_0/ports/1", "InfiniBand", "1: DOWN");
  port("mlx4_0/ports/2", "InfiniBand", "4: ACTIVE");
  port("mlx5_0/ports/1", "Ethernet", "4: ACTIVE");
  const std::string adapter = "device/infiniband/mlx4_0/fw_ver";
  interface("ib0", {{"type", "32"}, {adapter, ""}, {"dev_port", "0"}});
  interface("ib1", {{"type", "32"}, {adapter, ""}, {"dev_port", "0"}, {"dev_id", "0x1"}});
  interface("ib1.8001", {{"type", "32"}, {adapter, ""}, {"dev_port", "1"}});
  interface("eth0", {{"device/infiniband/mlx5_0/fw_ver", ""}, {"speed", "25000"}});
  EXPECT_EQ(links_text(), "eth0 ethernet up 25; ib0 infiniband down 100; ib1 infiniband up 100; ");

  node::LinkMeter meter;
  put("sys/class/infiniband", {{"mlx4_0/ports/2/counters/port_rcv_data", "1000"},
                               {"mlx5_0/ports/1/counters/port_rcv_data", "1000"}});
  put("sys/class/net", {{"ib1/statistics/rx_bytes", "300"}, {"eth0/statistics/rx_bytes", "300"}});
  const auto traffic = meter.lap();
  ASSERT_EQ(traffic.size(), 3U);
  EXPECT_EQ(traffic[0].received, 4300U);
  EXPECT_EQ(traffic[0].received_by_rdma, 4000U);
  EXPECT_EQ(traffic[2].received, 4000U);
  EXPECT_EQ(traffic[2].received_by_rdma, 3700U);
}

TEST_F(MadeUp, MountsWithOddNamesAndBeeGfsOnItsFallback) {
  put("proc/self",
      {{"mountinfo",
        "1 0 0:1 / /my\\040data rw shared:1 - beegfs beegfs_nodev ro,cfgFile=/etc/b.conf\n"
        "2 0 0:2 / /bucket rw - fuse  rw\n"
        "3 0 0:3 / /ceph rw - ceph mon:/ rw\n"
        "nonsense"}});
  put("proc/fs/beegfs/a", {{"config", "cfgFile = /etc/a.conf"},
                           {"storage_nodes", "s1 [ID: 1]\n   Connections: TCP: 1 (s1:8003);"}});
  put("proc/fs/beegfs/b", {{"config", "cfgFile = /etc/b.conf"},
                           {"storage_nodes", "s1 [ID: 1]\n   Connections: RDMA: 2 (s1:8003);"}});
  EXPECT_EQ(mount_text("/my data/x"), "/my data beegfs rdma shared");
  EXPECT_EQ(node::find_mount("/my data").options, "ro,cfgFile=/etc/b.conf");
  EXPECT_EQ(mount_text("/bucket"), "/bucket fuse  ?");
  EXPECT_EQ(mount_text("/ceph"), "/ceph ceph tcp shared");

  put("proc/fs/beegfs/b", {{"storage_nodes", "Connections: TCP: 2 (s1:8003 [fallback route]);"}});
  const node::Transport transport = node::transport_of(node::find_mount("/my data"));
  EXPECT_EQ(transport.name, "tcp");
  EXPECT_TRUE(transport.fallback);
}

}  // namespace
}  // namespace nodegauge::test
