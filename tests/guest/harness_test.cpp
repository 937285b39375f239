#include <gtest/gtest.h>

#include "guest/harness/guest.hpp"

namespace nodegauge::test {
namespace {

TEST(Guest, HasTwoNodesAndWhatWasAskedForAndNoNetwork) {
  const GuestOptions options{.script = R"(
    cat /sys/devices/system/node/node1/cpulist > cpus
    nodegauge --version > version
    ls /sys/class/net > links
    ip link add near type veth peer name far
    ip -brief link show near > veth
    cat /sys/block/vda/size > sectors
    echo "$WORDS" > words
    exit 7)",
                             .programs = {"nodegauge", "ip"},
                             .modules = {"veth"},
                             .environment = {{"WORDS", "it's $HOME"}},
                             .disk_mib = 8};
  if (const auto reason = guest_missing(options)) GTEST_SKIP() << *reason;
  const Guest guest(options);

  ASSERT_EQ(guest.status(), 7) << guest.console();
  EXPECT_EQ(guest.text("cpus"), "2-3");
  EXPECT_EQ(guest.text("version") + "\n", run_program({"nodegauge", "--version"}).out);
  EXPECT_EQ(guest.text("links"), "lo");
  EXPECT_TRUE(guest.text("veth").starts_with("near@far"));
  EXPECT_EQ(guest.text("sectors"), "16384");
  EXPECT_EQ(guest.text("words"), "it's $HOME");
}

}  // namespace
}  // namespace nodegauge::test
