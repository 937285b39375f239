#include "cluster.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <pwd.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "base/random.hpp"
#include "base/text.hpp"
#include "support/waiting.hpp"
#include "watch/processes.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

/// With NoInAddrAny, Slurm listens on the address of the host's name.
bool host_name_is_loopback() {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(host_name().c_str(), nullptr, &hints, &found) != 0) return false;
  const auto address = ntohl(reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr.s_addr);
  freeaddrinfo(found);
  return address == INADDR_LOOPBACK;
}

std::vector<int> free_ports(int count) {
  std::vector<FileDescriptor> sockets;
  std::vector<int> ports;
  for (int i = 0; i < count; ++i) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int socket = sockets.emplace_back(::socket(AF_INET, SOCK_STREAM, 0)).get();
    if (bind(socket, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
        getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
      throw std::runtime_error("there is no free port");
    }
    ports.push_back(ntohs(address.sin_port));
  }
  return ports;
}

/// The namespaces' names lie in a mount of this process's own, and so go with it.
void wire_nodes() {
  if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) throw std::runtime_error("cannot make namespaces");
  Cluster::run({"sh", "-ec", R"(
    mount --make-rprivate /
    mkdir -p /run/netns
    mount -t tmpfs tmpfs /run/netns
    ip link set lo up
    ip link add hub up type bridge
    ip address add 10.0.0.254/24 dev hub
    for n in 1 2 3; do
      ip netns add n$n
      ip link add to-n$n up master hub type veth peer name eth0 netns n$n
      ip -n n$n address add 10.0.0.$n/24 dev eth0
      ip -n n$n link set eth0 up
      ip -n n$n link set lo up
    done)"});
}

std::string configuration(const fs::path& dir, bool apart, int gpus) {
  const auto ports = free_ports(4);
  std::string text = fmt::format(
      "ClusterName=test\nSlurmctldHost={host}({address})\nSlurmctldPort={port}\n{listening}\n"
      "SlurmUser={user}\nSlurmdUser={user}\nAuthInfo=socket={dir}/munge.socket\n"
      "StateSaveLocation={dir}\nSlurmdSpoolDir={dir}/spool-%n\n"
      "SlurmctldPidFile={dir}/slurmctld.pid\nSlurmdPidFile={dir}/%n.pid\n"
      "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nTaskProlog={dir}/prolog\n"
      "SelectType=select/cons_tres\nGresTypes=gpu\nMpiDefault=none\nMailProg=/bin/true\n"
      "SchedulerParameters=batch_sched_delay=0,sched_interval=1\n"
      "SlurmdParameters=config_overrides\nSlurmdTimeout=15\nKillWait=10\n"
      "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
      "PartitionName=gpu Nodes=n[1-3] Default=YES\nPartitionName=urgent Nodes=n[1-3] "
      "PriorityTier=2\n",
      fmt::arg("host", std::string(split(host_name(), '.').front())), fmt::arg("port", ports[0]),
      fmt::arg("address", apart ? "10.0.0.254" : "127.0.0.1"),
      fmt::arg("listening", apart ? "" : "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny"),
      fmt::arg("user", getpwuid(getuid())->pw_name), fmt::arg("dir", dir.string()));
  for (int node = 1; node <= 3; ++node) {
    text += fmt::format(
        "NodeName=n{0} NodeHostname=n{0} NodeAddr={2} Port={1} CPUs=2 RealMemory=1000 "
        "Gres=gpu:{3}\n",
        node, ports[node], apart ? fmt::format("10.0.0.{}", node) : "127.0.0.1", gpus);
  }
  return text;
}

Environment variables_for(const fs::path& dir) {
  Environment changes;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(split(*entry, '=').front());
    for (const char* prefix : {"SLURM", "SBATCH_", "SRUN_", "SALLOC_"}) {
      if (name.starts_with(prefix)) changes[name] = std::nullopt;
    }
  }
  changes["SLURM_CONF"] = dir / "slurm.conf";
  changes["PATH"] = environment("PATH").value_or("/usr/bin") + ":/usr/sbin";
  return changes;
}

/// This process's descendants, each with its parent.
std::map<pid_t, pid_t> descendants() {
  std::map<pid_t, pid_t> parents;
  for (const pid_t process : watch::all_processes()) {
    if (const auto stat = watch::read_stat(process)) parents[process] = stat->parent;
  }
  std::map<pid_t, pid_t> ours;
  for (const auto& [process, parent] : parents) {
    pid_t above = parent;
    while (above != getpid() && parents.contains(above)) above = parents.at(above);
    if (above == getpid()) ours[process] = parent;
  }
  return ours;
}

}  // namespace

std::string Cluster::obstacle() {
  const ScopedEnvironment path(variables_for("/"));
  for (const char* program : {"munged", "slurmctld", "slurmd", "sbatch"}) {
    if (!find_program(program)) return fmt::format("{} is not installed", program);
  }
  // The new name is seen by this process and its children alone.
  if (!host_name_is_loopback() &&
      (unshare(CLONE_NEWUTS) != 0 || sethostname("localhost", 9) != 0)) {
    return "Slurm would listen beyond loopback, since the host's name is not 127.0.0.1";
  }
  return {};
}

Cluster::Cluster(bool apart, int gpus) : environment_(variables_for(dir_.path())) {
  if (apart) wire_nodes();
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Slurm's step daemons leave their parents.
  fs::permissions(dir_.write("munge.key", random_hex(16) + random_hex(16) + random_hex(16)),
                  fs::perms::owner_read);
  fs::permissions(dir_.write("prolog", fmt::format("#!/bin/sh\n. {}/prolog-$SLURMD_NODENAME\n",
                                                   dir_.path().string())),
                  fs::perms::owner_all);
  dir_.write("slurm.conf", configuration(dir_.path(), apart, gpus));
  dir_.write("gres.conf", gpus == 1 ? "Name=gpu File=/dev/null\n"
                                    : "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n");
  start("munged", {"munged", "--foreground", "--socket=" + dir_ / "munge.socket",
                   "--key-file=" + dir_ / "munge.key", "--pid-file=" + dir_ / "munge.pid",
                   "--seed-file=" + dir_ / "munge.seed"});
  bool up = eventually([&] { return fs::exists(dir_ / "munge.socket"); });
  start("slurmctld", {"slurmctld", "-D"});
  for (const char* node : {"n1", "n2", "n3"}) {
    set_prolog(node, "");
    std::vector<std::string> slurmd{"slurmd", "-D", "-N", node};
    if (apart) slurmd.insert(slurmd.begin(), {"nsenter", fmt::format("--net=/run/netns/{}", node)});
    start(node, slurmd);
  }
  up = up && eventually([] {
         return capture({{"sinfo", "--noheader", "--partition=gpu", "--format=%D %T"}}, Seconds(20))
                    .out == "3 idle\n";
       });
  if (!up) throw std::runtime_error("the cluster did not start:\n" + logs());
}

Cluster::~Cluster() {
  daemons_.clear();
  eventually([] {
    const auto left = descendants();
    for (const auto& [process, parent] : left) kill(process, SIGKILL);
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    return left.empty();
  });
}

void Cluster::start(const std::string& name, const std::vector<std::string>& arguments) {
  const FileDescriptor log(
      open((dir_ / (name + ".log")).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  daemons_.try_emplace(
      name, Command{.arguments = arguments, .descriptors = {{1, log.get()}, {2, log.get()}}});
}

std::string Cluster::logs() const {
  std::string text;
  for (const auto& [name, daemon] : daemons_)
    text += read_file(dir_ / (name + ".log")).value_or("");
  return text;
}

std::string Cluster::run(const std::vector<std::string>& arguments) {
  const auto [exit, out, err] = capture({arguments}, Seconds(300));
  if (!exit || !exit->ok()) throw std::runtime_error(arguments[0] + " failed: " + out + err);
  return std::string(trim(out));
}

void Cluster::set_prolog(const std::string& node, const std::string& script) const {
  dir_.write("prolog-" + node, script + "\n");
}

void Cluster::throttle(const std::string& node, const std::string& rate) {
  const std::string limit = fmt::format("root tbf rate {} burst 256kb latency 50ms", rate);
  run({"sh", "-ec",
       fmt::format("tc qdisc replace dev to-{0} {1}; tc -n {0} qdisc replace dev eth0 {1}", node,
                   limit)});
}

void Cluster::kill_node(const std::string& node) {
  daemons_.erase(node);
  std::set<pid_t> steps;
  std::set<pid_t> tasks;
  for (const auto& [process, parent] : descendants()) {
    const std::string variables = read_file(fmt::format("/proc/{}/environ", process)).value_or("");
    if (std::ranges::count(split(variables, '\0'), "SLURMD_NODENAME=" + node) == 0) continue;
    tasks.insert(process);
    const auto above = watch::read_stat(parent);
    if (above && above->name == "slurmstepd") steps.insert(parent);
  }
  for (const auto& processes : {steps, tasks}) {
    for (const pid_t process : processes) kill(process, SIGKILL);
  }
}

}  // namespace nodegauge::test
