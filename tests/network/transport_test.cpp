#include <arpa/inet.h>
#include <gmock/gmock.h>

#include <future>

#include "fleet/network_tests.hpp"
#include "measure/attempt.hpp"
#include "measure/network/nccl_log.hpp"
#include "measure/network/tcp.hpp"

namespace nodegauge::test {
namespace {

using measure::network::send_over_tcp;
using measure::network::TcpListener;

FileDescriptor call(int port) {
  FileDescriptor caller(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  const bool answered =
      connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return answered ? std::move(caller) : FileDescriptor();
}

TEST(Tcp, TakesOnlyHoldersOfTheTokenAndThenStopsListening) {
  TcpListener listener("127.0.0.1");
  const int port = listener.port();
  const FileDescriptor silent = call(port);
  // Were these taken, their bytes would be wrong.
  const auto strangers =
      std::async(std::launch::async, send_over_tcp, "127.0.0.1", port, "guess", 2);
  auto received = std::async(std::launch::async,
                             [&] { return std::move(listener).receive("token", 1, Seconds(0.1)); });
  strangers.wait();
  send_over_tcp("127.0.0.1", port, "token", 1);
  EXPECT_GT(received.get().rate(), 1e6);
  EXPECT_FALSE(call(port));
}

TEST(Tcp, WrongBytesAndARefusalAreErrors) {
  TcpListener listener("127.0.0.1");
  const int port = listener.port();
  const auto sender = std::async(std::launch::async, send_over_tcp, "127.0.0.1", port, "token", 2);
  const auto receive = [&] { std::move(listener).receive("token", 1, Seconds(0.1)); };
  EXPECT_THAT(receive, testing::ThrowsMessage<Error>(testing::HasSubstr("other bytes")));
  sender.wait();
  const auto send = [&] { send_over_tcp("127.0.0.1", port, "token", 1); };
  EXPECT_THAT(send, testing::ThrowsMessage<Error>(testing::HasSubstr("refused")));
}

TEST(Addresses, AreOnTheFastestCommonSubnetAndNeverABridgesOwn) {
  const auto node = [](const std::string& n) {
    return std::vector<node::IpAddress>{{"docker0", "172.17.0.1", "172.17.0.0"},
                                        {"private", "10.1." + n + ".1", "10.1." + n + ".0"},
                                        {"fast", "10.2.0." + n, "10.2.0.0"},
                                        {"slow", "10.3.0." + n, "10.3.0.0"}};
  };
  EXPECT_EQ(fleet::matched_addresses(node("1"), node("2"), "").second.address, "10.2.0.2");
  EXPECT_EQ(fleet::matched_addresses(node("1"), node("2"), "slow").first.address, "10.3.0.1");
  EXPECT_EQ(fleet::matched_addresses(node("1"), node("2"), "private").second.address, "10.1.2.1");
  const auto status_with = [&](const std::vector<node::IpAddress>& theirs) {
    Measurement result;
    measure::survives(result, [&] { fleet::matched_addresses(node("1"), theirs, "fast"); });
    return result.status;
  };
  EXPECT_EQ(status_with(node("1")), Status::skipped);
  EXPECT_EQ(status_with({}), Status::failed);
}

TEST(Ports, MeetTheirNamesakesEvenIfOneIsDown) {
  using Matches = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(fleet::matched_ports({"a", "b", "c"}, {"a", "c"}), (Matches{{"a", "a"}, {"c", "c"}}));
  EXPECT_EQ(fleet::matched_ports({"a", "b"}, {"x"}), (Matches{{"a", "x"}}));
}

TEST(NcclLog, GivesTheTransportThatWasUsedOverTheOneThatWasLoaded) {
  const auto transport = [](const std::string& log) {
    return evidence::nccl_transport.in(measure::network::transport_in(log)).value_or("");
  };
  const std::string loaded = "n:1:2 [0] NCCL INFO Using network Socket\n";
  const std::string channel = "n:1:2 [0] NCCL INFO Channel 00/0 : 7[7] -> 8[0] ";
  EXPECT_EQ(transport(""), "");
  EXPECT_EQ(transport(loaded), "Socket");
  EXPECT_EQ(transport(loaded + channel + "via P2P/MNNVL\n"), "MNNVL");
  EXPECT_EQ(transport(channel + "[send] via NET/AWS Libfabric/3(6)/GDRDMA\n"), "AWS Libfabric");
}

}  // namespace
}  // namespace nodegauge::test
