// Real verbs, on the kernel's Soft-RoCE.

#include <gmock/gmock.h>

#include <nodegauge/verdict.hpp>

#include "guest/harness/soft_roce.hpp"
#include "network/findings.hpp"
#include "run/running.hpp"

namespace nodegauge::test {
namespace {

TEST(NetworkGuest, PortsLoopBackAndOneThatIsTakenDownIsNamed) {
  GuestOptions options = with_soft_roce(R"(
    run() { SLURMD_NODENAME=$1 nodegauge run --profile quick --suite network --out $1.json >$1.txt; }
    run a
    run b
    chmod 666 /dev/infiniband/*
    (ulimit -l 512; as-container --ordinary-user nodegauge run --profile quick --suite network --out low.json >low.txt)
    ip link set v1 down  # The other end loses its carrier.
    while grep -q ACTIVE /sys/class/infiniband/*/ports/1/state; do sleep 0.1; done
    run c || [ $? = 2 ]  # Alone, it has no figure to judge.
    )");
  options.programs.emplace_back("as-container");
  if (const auto why = soft_roce_missing(options)) GTEST_SKIP() << *why;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console();

  const results::Result healthy = load_result(guest.file("a.json"));
  EXPECT_EQ(outcomes(healthy), (std::map<std::string, int>{{"ok", 6}})) << guest.text("a.txt");
  const Port& port = healthy.node.ports.at(1);
  EXPECT_EQ(std::tuple(port.name, port.link_layer, port.software, port.link),
            std::tuple("rxe1", "ethernet", true, "v1"));
  EXPECT_TRUE(healthy.health.ports_after.begin()->second.completer_retry_err.number());
  EXPECT_EQ(findings_in(judge({guest.file("a.json"), guest.file("b.json"), guest.file("c.json")})),
            "c port:rxe0 fail port_down; c port:rxe1 fail port_down");

  EXPECT_TRUE(all_end(load_result(guest.file("low.json")), "loopback", "locked_memory"));
  EXPECT_THAT(guest.text("low.txt"), testing::HasSubstr("ulimit -l"));
}

// Two nodes of one kernel, each shown one port, behind as much of srun as `fleet` asks for.
constexpr const char* two_nodes = R"sh(
  for n in 0 1; do
    mkdir -p /n$n/sys/class/infiniband
    ln -s /proc /n$n/proc
    ln -s /sys/class/infiniband/rxe$n /n$n/sys/class/infiniband/
  done
  cat >/programs/srun <<'END'
#!/bin/sh
while [ "${1#--}" != "$1" ]; do
  case $1 in --nodelist=*) nodes=$(echo "${1#*=}" | tr , ' ') ;; esac
  shift
done
work=$(mktemp -d)
for node in $nodes; do
  mkfifo $work/$node
  SLURMD_NODENAME=$node NODEGAUGE_SYSROOT=/$node "$@" <$work/$node &
done
case $2 in network) tee $work/* >/dev/null ;; *) : >$work/$node ;; esac
wait
END
  printf '#!/bin/sh\necho RUNNING\n' >/programs/squeue
  chmod +x /programs/srun /programs/squeue
  fleet() {
    SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[0-1] nodegauge fleet --network --profile quick \
      --suite network --patience 60 --out $1 >$1.txt 2>&1
  }
  cable() { cat /sys/class/net/v0/statistics/rx_bytes /sys/class/net/v1/statistics/rx_bytes; }
  fleet whole
  cable >bytes
  tc qdisc add dev v0 root netem loss 100%
  fleet cut || true
)sh";

TEST(NetworkGuest, TwoPortsExchangeCheckedDataAndACutCableIsTheirPath) {
  GuestOptions options = with_soft_roce(two_nodes);
  options.programs.emplace_back("tc");
  options.modules.emplace_back("sch_netem");
  if (const auto why = soft_roce_missing(options)) GTEST_SKIP() << *why;
  const Guest guest(options);
  ASSERT_EQ(guest.status(), 0) << guest.console() << guest.text("whole.txt");
  EXPECT_EQ(findings_in(judge({guest.file("whole")})), "") << guest.text("whole.txt");
  std::set<std::string> written;
  for (const std::string& name : contents(guest.file("whole"))) {
    if (!contains(name, "-network-")) continue;
    const results::Result result = load_result(guest.file("whole") / name);
    for (const results::CaseRecord& entry : result.cases) {
      if (entry.status == Status::ok) written.insert(entry.id);
    }
  }
  EXPECT_THAT(written, testing::ElementsAre("network/write/port:rxe0/bytes:1048576/peer:n1",
                                            "network/write/port:rxe1/bytes:1048576/peer:n0"))
      << guest.text("whole.txt");
  const std::string bytes = guest.text("bytes");
  for (const std::string_view count : words(bytes)) EXPECT_GT(parse_number<double>(count), 6e6);
  EXPECT_EQ(findings_in(judge({guest.file("cut")})), "n0 peer:n1 warn unfinished")
      << guest.text("cut.txt");
}

}  // namespace
}  // namespace nodegauge::test
