#include <gtest/gtest.h>

#include <nodegauge/verdict.hpp>

#include "guest/harness/observed.hpp"
#include "storage/reading.hpp"

namespace nodegauge::test {
namespace {

// A kernel NFS server in a network namespace. `use N` mounts it on /mnt over `linkN`. A bare veth
// has no rate that counts, so both links are bonds: link1 of two pairs and link2 of one, on which
// what the server sends is held to 16 Mb/s.
constexpr const char* nfs_server = R"(
  mkdir -p /srv /var/lib/nfs/v4recovery /var/run
  touch /var/lib/nfs/etab /var/lib/nfs/rmtab
  mount -t tmpfs -o size=200m tmpfs /srv
  ip netns add server
  for n in 1 2; do
    ip link add link$n up type bond mode balance-xor miimon 100
    ip -n server link add far$n up type bond mode balance-xor miimon 100
    for pair in $(seq $n 2); do
      ip link add near$n$pair type veth peer name far$n$pair netns server
      ip link set near$n$pair master link$n
      ip -n server link set far$n$pair master far$n
    done
    ip address add 10.0.$n.1/24 dev link$n
    ip -n server address add 10.0.$n.2/24 dev far$n
  done
  tc -n server qdisc add dev far22 root tbf rate 16mbit burst 128kb latency 500ms
  ip netns exec server sh -ec '
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -i -o rw,async,fsid=0,no_root_squash,no_subtree_check 10.0.0.0/16:/srv
    rpc.mountd --no-nfs-version 3
    rpc.nfsd --no-nfs-version 3 --port 2049 --grace-time 10 4'
  use() {
    mount -t nfs4 -o vers=4.2,addr=10.0.$1.2,clientaddr=10.0.$1.1 10.0.$1.2:/ /mnt
    touch /mnt/ready  # Waits out the grace period of a new server.
    rm /mnt/ready
  }
  run() { nodegauge run --profile quick --suite storage "$@"; }
)";

GuestOptions with_nfs(const std::string& script) {
  return {.script = nfs_server + script,
          .programs = {"nodegauge", "nodegauge-worker", "nodegauge-storage", "ip", "tc", "exportfs",
                       "rpc.mountd", "rpc.nfsd", "example-preflight"},
          .modules = {"veth", "bonding", "sch_tbf", "nfsd", "nfsv4"}};
}

results::CaseRecord entry(const Guest& guest, const std::string& file, const std::string& id) {
  const results::Result result = load_result(guest.file(file));
  if (result.find(id) == nullptr) throw std::runtime_error("no " + id + " in " + guest.text(file));
  return *result.find(id);
}

constexpr const char* one_reader = "storage/sequential/path:mnt/readers:1";

TEST(StorageGuest, ANodeThatReadsNfsOverTheSlowLinkIsNamedWithThatLink) {
  const GuestOptions options = with_nfs(R"(
    use 1
    SLURMD_NODENAME=old run --path /mnt --out old.json
    head -c 8000000 /dev/urandom > /mnt/data
    cat /mnt/data /mnt/data > /dev/null  # A client may drop what it has just written.
    nodegauge-storage --dataset /mnt --access buffered --readers 1 --benchmark_filter=sequential \
      --benchmark_out=cached.json
    nodegauge-storage --path /mnt --readers 4 --benchmark_filter=scan --benchmark_out=scan.json
    rm /mnt/data
    umount /mnt
    use 2
    SLURMD_NODENAME=new run --path /mnt --out new.json
    ls -A /srv > left)");
  if (const auto reason = guest_missing(options)) GTEST_SKIP() << *reason;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console();

  for (const auto& [file, link] : {std::pair{"old.json", "link1"}, {"new.json", "link2"}}) {
    const results::Result result = load_result(guest.file(file));
    EXPECT_EQ(result.node.mounts.at(0).type, "nfs4");
    EXPECT_EQ(result.node.mounts.at(0).shared, true);
    EXPECT_EQ(result.rows.size(), 3U) << guest.text(file);
    for (const results::CaseRecord& read : result.cases) {
      EXPECT_EQ(text(read.evidence, "cache"), "cold") << read.id;
      EXPECT_EQ(text(read.evidence, "link"), link) << read.id;
      EXPECT_EQ(text(read.evidence, "transport"), "tcp") << read.id;
    }
  }
  EXPECT_LE(load_result(guest.file("new.json")).rows.at(0)["bytes_per_second"].number(), 2.2e6);
  const Facts scan = entry(guest, "scan.json", "storage/scan/path:mnt/readers:4").evidence;
  EXPECT_EQ(text(scan, "cache"), "cold");
  EXPECT_EQ(text(scan, "link"), "link1");
  EXPECT_EQ(text(load_result(guest.file("cached.json")).cases.at(0).evidence, "cache"), "warm");
  EXPECT_EQ(guest.text("left"), "");

  const Output verdict =
      run_program({"nodegauge", "compare", guest.file("old.json"), guest.file("new.json")});
  std::puts(verdict.out.c_str());
  EXPECT_EQ(verdict.status, 1) << verdict.out;
  auto findings = judge({guest.file("old.json"), guest.file("new.json")}).findings;
  std::erase_if(findings, [](const Finding& found) { return found.severity != Severity::fail; });
  ASSERT_EQ(findings.size(), 1U) << verdict.out;
  EXPECT_EQ(findings[0].node, "new");
  EXPECT_EQ(findings[0].cause, "storage_slow_link");
  EXPECT_NE(findings[0].evidence.find("over link2"), std::string::npos) << verdict.out;
}

TEST(StorageGuest, AServerThatStopsAnsweringEndsItsOwnCasesOnly) {
  const GuestOptions options = with_nfs(R"(
    use 1
    mkdir /local
    paths="--patience 8 --path /mnt --path local=/local"
    run $paths --read-seconds 4 --out midway.json 2> midway.log &
    until grep -qs '"ok"' midway.json; do sleep 0.2; done
    ip -n server link set far1 down
    wait $!
    run $paths --out before.json
    example-preflight /mnt 8 > preflight  # An emulated program is slow to start.
    ip -n server link set far1 up
    ls /mnt
    while pidof nodegauge-storage nodegauge-worker; do sleep 1; done
    ls -A /srv > stranded
    run --path /mnt --out after.json
    ls -A /srv > left
    ls -A /local >> left)");
  if (const auto reason = guest_missing(options)) GTEST_SKIP() << *reason;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console();

  EXPECT_EQ(entry(guest, "midway.json", one_reader).status, Status::ok);
  const auto hung = entry(guest, "midway.json", "storage/sequential/path:mnt/readers:4");
  EXPECT_EQ(hung.status, Status::timed_out);
  EXPECT_NE(hung.reason.find("/mnt"), std::string::npos) << hung.reason;
  EXPECT_EQ(entry(guest, "midway.json", "storage/small_files/path:mnt/readers:4").error, "gave_up");
  EXPECT_NE(guest.text("midway.log").find("may be left"), std::string::npos);

  const auto unopened = entry(guest, "before.json", "storage");
  EXPECT_EQ(unopened.status, Status::timed_out);
  EXPECT_NE(unopened.reason.find("opening /mnt"), std::string::npos) << unopened.reason;
  for (const char* file : {"midway.json", "before.json"}) {
    EXPECT_EQ(entry(guest, file, "storage/sequential/path:local/readers:1").status, Status::ok);
  }
  EXPECT_NE(guest.text("preflight").find("unfinished"), std::string::npos)
      << guest.text("preflight");
  EXPECT_NE(guest.text("stranded"), "");
  EXPECT_EQ(entry(guest, "after.json", one_reader).status, Status::ok);
  EXPECT_EQ(guest.text("left"), "");
}

TEST(StorageGuest, AnOrdinaryUserWithOneCoreInAContainerGetsEveryFigure) {
  const GuestOptions options{
      .script = observing_functions + std::string(R"(
    mkdir /disk
    mke2fs -q -t ext4 /dev/vda
    mount /dev/vda /disk
    chmod 777 /disk /out
    program=$(which nodegauge)
    (confined cpuset.cpus=3 memory.max=1G
     as-container --ordinary-user /bin/busybox env -i $program run --profile quick --patience 120 \
       --path /disk --out result.json)
    stat -c %u result.json > owner
    ls -A /disk > left)"),
      .programs = {"nodegauge", "nodegauge-worker", "nodegauge-storage", "nodegauge-host",
                   "nodegauge-feed", "nodegauge-network", "as-container", "mke2fs"},
      .modules = {"ext4"},
      .disk_mib = 1024};
  if (const auto reason = guest_missing(options)) GTEST_SKIP() << *reason;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console();

  const results::Result result = load_result(guest.file("result.json"));
  EXPECT_TRUE(result.complete);
  EXPECT_EQ(result.node.job.cpus, CpuSet{3});
  EXPECT_EQ(result.node.job.memory_bytes, 1 << 30);
  for (const results::CaseRecord& each : result.cases) {
    EXPECT_TRUE(each.status == Status::ok || each.error == "no_driver" || each.error == "no_port")
        << each.id << each.reason;
  }
  const auto read = entry(guest, "result.json", "storage/sequential/path:disk/readers:1");
  EXPECT_EQ(text(read.evidence, "engine"), "pread");
  EXPECT_EQ(text(read.evidence, "cache"), "cold");
  EXPECT_EQ(guest.text("owner"), "1000");
  EXPECT_EQ(guest.text("left"), "lost+found");
}

TEST(StorageGuest, FullAndReadOnlyDisksAreSkippedAndReadersSpreadOverNumaNodes) {
  const GuestOptions options{.script = R"sh(
    mkdir /tiny /inodes /fixed
    mount -t tmpfs -o size=1m tmpfs /tiny
    mount -t tmpfs -o nr_inodes=6 tmpfs /inodes
    mount -t tmpfs -o ro tmpfs /fixed
    nodegauge run --profile quick --suite storage --path /tiny --path /inodes --path /fixed \
      --out r.json || [ $? = 2 ]
    find /tiny /inodes -mindepth 1 > left

    nodegauge-storage --profile quick --path /mnt --readers 2 --read-seconds 600 \
      --benchmark_out=stopped &
    bound() { cat /proc/$!/task/*/status | awk '/^Cpus_allowed_list:.[0-3]$/ {print $2}' | xargs; }
    until [ "$(bound | wc -w)" = 2 ]; do sleep 0.2; done
    bound > cpus
    kill $!
    wait $! || true
    ls -A /mnt >> left)sh",
                             .programs = {"nodegauge", "nodegauge-worker", "nodegauge-storage"}};
  if (const auto reason = guest_missing(options)) GTEST_SKIP() << *reason;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console();

  const results::Result result = load_result(guest.file("r.json"));
  EXPECT_EQ(result.cases.size(), 9U);
  for (const results::CaseRecord& read : result.cases) {
    EXPECT_EQ(read.status, Status::skipped) << read.id;
    EXPECT_EQ(read.error, read.id.find("fixed") == std::string::npos ? "no_space" : "read_only");
  }
  EXPECT_EQ(guest.text("left"), "");
  EXPECT_EQ(guest.text("cpus"), "0 2");
}

}  // namespace
}  // namespace nodegauge::test
