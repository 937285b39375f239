#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/channel.hpp"
#include "gpu/all_reduce.hpp"
#include "node/addresses.hpp"

// What `fleet --network` and its rank on each node say to each other through srun. Every rank hears
// every command. srun mixes lines of over 1,024 bytes from several tasks, so a long reply is asked
// of one rank at a time.

namespace nodegauge::measure::network {

struct RankCommand {
  enum class Kind {
    start,       ///< Take `force`, and `gpus` if it lists any.
    describe,    ///< Answer with the usable ports and the IP addresses.
    open_port,   ///< Answer with the contact of a new connection on `port`.
    connect,     ///< Join it to `contact`.
    write,       ///< Write the pattern `seed` for `duration`.
    check,       ///< That pattern must have arrived.
    listen,      ///< Answer with a TCP port on `address`.
    receive,     ///< Time what comes there from a holder of `token`.
    send,        ///< To `address` and `tcp_port`.
    count_gpus,  ///< Answer with how many there are to use, and the room on each.
    open_gpus,   ///< Start a worker on each of the first `gpus_each`.
    name_group,  ///< Answer with a new NCCL group id.
    join,    ///< Join `group` with `nodes`, in that order, to sum `bytes` of the pattern `seed`.
    sum,     ///< Answer with the time of one of `steps` all-reduces.
    verify,  ///< Check the last sum, and answer with NCCL's transport.
  };

  Kind kind = Kind::start;
  int number = 0;  ///< Its reply has the same.
  std::string to;  ///< A node, or empty for all.
  bool force = false;
  std::vector<int> gpus;
  std::string port;
  std::string contact;
  std::string address;
  int tcp_port = 0;
  std::string token;
  std::uint64_t seed = 0;  ///< Below 2^53.
  Seconds duration{0};
  int gpus_each = 0;
  gpu::GroupId group;
  std::vector<std::string> nodes;
  std::uint64_t bytes = 0;
  int steps = 0;

  static void fields(auto& self, auto&& field) {
    field("kind", self.kind);
    field("number", self.number);
    field("to", self.to);
    field("force", self.force);
    field("gpus", self.gpus);
    field("port", self.port);
    field("contact", self.contact);
    field("address", self.address);
    field("tcp_port", self.tcp_port);
    field("token", self.token);
    field("seed", self.seed);
    field("duration", self.duration);
    field("gpus_each", self.gpus_each);
    field("group", self.group);
    field("nodes", self.nodes);
    field("bytes", self.bytes);
    field("steps", self.steps);
  }
};

struct RankReply {
  std::string node;
  int number = -1;
  Status status = Status::ok;
  std::string error;
  std::string reason;

  std::vector<std::string> infiniband;  ///< The active ports.
  std::vector<std::string> roce;
  std::vector<node::IpAddress> addresses;
  std::string contact;
  int tcp_port = 0;
  int gpus = 0;
  std::uint64_t room = 0;
  gpu::GroupId group;

  double work = 0;
  std::vector<double> seconds;
  Facts params;
  Facts evidence;

  static void fields(auto& self, auto&& field) {
    field("node", self.node);
    field("number", self.number);
    field("status", self.status);
    field("error", self.error);
    field("reason", self.reason);
    field("infiniband", self.infiniband);
    field("roce", self.roce);
    field("addresses", self.addresses);
    field("contact", self.contact);
    field("tcp_port", self.tcp_port);
    field("gpus", self.gpus);
    field("room", self.room);
    field("group", self.group);
    field("work", self.work);
    field("seconds", self.seconds);
    field("params", self.params);
    field("evidence", self.evidence);
  }
};

/// A rank's life, on standard input and output: `nodegauge-worker network`.
int serve_rank();

}  // namespace nodegauge::measure::network
