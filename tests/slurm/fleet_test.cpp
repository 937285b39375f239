#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/json.hpp"
#include "base/text.hpp"
#include "on_slurm.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

class Fleet : public OnSlurm {
 protected:
  /// The folder's name means something both to a shell and to Slurm.
  const fs::path out = dir.path() / "it's 100%j";

  std::vector<std::string> arguments(const std::vector<std::string>& rest = {}) const {
    std::vector<std::string> all{*find_program("nodegauge"), "fleet",          "--out",         out,
                                 "--profile=quick",          "--suite=memcpy", "--patience=300"};
    all.insert(all.end(), rest.begin(), rest.end());
    return all;
  }
  Output fleet(const std::vector<std::string>& rest = {}) const {
    return run_program(arguments(rest), {}, dir.path());
  }
  /// What it prints goes to `log()`.
  Process start(std::vector<std::string> command) const {
    const FileDescriptor file(open((dir / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
    return Process(
        {.arguments = std::move(command), .descriptors = {{1, file.get()}, {2, file.get()}}});
  }
  std::string log() const { return read_file(dir / "log").value_or(""); }

  int files_of(const std::string& node) const {
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(out, ignored)) {
      count += entry.path().filename().string().starts_with(node + "-") ? 1 : 0;
    }
    return count;
  }
  /// A line for each job that the cluster has had.
  static std::string jobs(const std::string& format, const std::string& states = "all") {
    return Cluster::run(
        {"squeue", "--noheader", "--sort=i", "--states=" + states, "--format=" + format});
  }
  static void occupy(const std::string& node) {
    Cluster::run({"sbatch", "--job-name=other", "--nodelist=" + node, "--exclusive",
                  "--output=/dev/null", "--wrap=sleep 600"});
    ASSERT_TRUE(eventually([] { return has(jobs("%j", "running"), "other"); }));
  }
  static Exit end_of(Process& process) { return process.wait_until(after(Seconds(400))).value(); }
};

TEST_F(Fleet, FindsTheSlowNodeAndTheOneThatDied) {
  equip("n2", slow());
  equip("n3", stalling());
  Process process = start(arguments({"--partition=gpu", "--wait=60"}));
  ASSERT_TRUE(eventually([&] { return files_of("n3") == 1; })) << log();
  cluster->kill_node("n3");
  EXPECT_EQ(end_of(process).code, 1) << log();
  for (const char* part : {"pcie_link_degraded", "Confirmed by a second run: n2\n",
                           "unfinished: n3: ", "NODE_FAIL", "\n--exclude=n[2-3]\n"}) {
    EXPECT_TRUE(has(log(), part)) << part << " is not in:\n" << log();
  }
  EXPECT_EQ(files_of("n1"), 1);
  EXPECT_EQ(files_of("n2"), 2);
  EXPECT_TRUE(has(jobs("%n %b"), "n1 gres:gpu:1") || has(jobs("%n %b"), "n1 gres/gpu:1"));

  // A second call has nothing left to run, and comes to the same verdict.
  const std::string before = jobs("%i");
  const Output again = fleet();
  EXPECT_TRUE(again.out.ends_with("\n--exclude=n[2-3]\n")) << again.out;
  EXPECT_EQ(jobs("%i"), before);
}

TEST_F(Fleet, ASecondRunClearsAPassingFaultAndConfirmsASilentNode) {
  cluster->set_prolog("n2",
                      fmt::format("if mkdir {}; then cat <<END\n{}END\nelse cat <<END\n{}END\nfi",
                                  dir / "once", exports(slow()), exports(healthy())));
  cluster->set_prolog("n3", "exit 1");
  const Output output = fleet({"--max-parallel=1", "--format=json"});
  const Value findings = parse_json(output.out)["findings"];
  EXPECT_EQ(findings.list().at(0)["node"].text(), "n3") << output.out;
  EXPECT_EQ(findings.list().at(0)["cause"].text(), "unfinished");
  EXPECT_TRUE(has(output.err, "Cleared by a second run: n2\n")) << output.err;
  EXPECT_TRUE(output.err.ends_with("\n--exclude=n3\n")) << output.err;

  const std::string times = jobs("%V %e");  // Each job was submitted after the last had ended.
  EXPECT_EQ(words(times).size(), 2U * 5);
  EXPECT_TRUE(std::ranges::is_sorted(words(times))) << times;
}

TEST_F(Fleet, DrainedAndBusyNodesAreNotMeasuredAndNotBlamed) {
  Cluster::run({"scontrol", "update", "NodeName=n2", "State=drain", "Reason=repair"});
  occupy("n3");
  const Output dry = fleet({"--dry-run", "--", "--comment=a b"});
  EXPECT_TRUE(has(dry.out, "--nodelist=n1 ") && has(dry.out, "'--comment=a b'") &&
              has(dry.out, "# n2: not measured: drained"))
      << dry.out;
  EXPECT_FALSE(fs::exists(out));
  EXPECT_EQ(jobs("%j"), "other");
  for (const char* flag : {"--nodes=n[3-4]", "--partition=none"})
    EXPECT_EQ(fleet({flag}).status, 2);

  const Output output = fleet({"--wait=8"});
  EXPECT_EQ(output.status, 0) << output.err;
  for (const char* part : {"not measured: n2: drained\n", "not measured: n3: still pending (",
                           "No node to exclude."}) {
    EXPECT_TRUE(has(output.out, part)) << output.out;
  }
  EXPECT_TRUE(has(run_program({"nodegauge", "compare", out}).out, " 2 nodes were not measured."));
  EXPECT_EQ(jobs("%j", "pending,running"), "other");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);  // No scratch, no stray log.
}

TEST_F(Fleet, CtrlCCancelsOnlyItsOwnJobsAndASecondCallResumes) {
  occupy("n3");
  equip("n2", stalling());
  Process process = start(arguments());
  ASSERT_TRUE(eventually([&] { return has(log(), "1 ended") && files_of("n2") == 1; })) << log();
  process.signal(SIGINT);
  EXPECT_EQ(end_of(process).signal, SIGINT);
  EXPECT_EQ(jobs("%j", "pending,running"), "other");
  EXPECT_EQ(files_of("n2"), 0);

  equip("n2", healthy());
  const Output output = fleet({"--nodes=n[1-2]"});
  EXPECT_EQ(output.status, 0) << output.out;
  EXPECT_TRUE(has(output.err, "Measuring 1 node: n2\n")) << output.err;
  EXPECT_EQ(files_of("n1"), 1);
}

TEST_F(Fleet, ASecondCallTakesOverTheJobsOfOneThatWasKilled) {
  occupy("n1");
  Process killed = start(arguments({"--nodes=n1"}));
  ASSERT_TRUE(eventually([] { return jobs("%n", "pending") == "n1"; }));
  killed.kill();
  Process process = start(arguments({"--nodes=n1"}));
  ASSERT_TRUE(eventually([&] { return has(log(), "Measuring"); }));
  Cluster::run({"scancel", "--name=other"});
  EXPECT_TRUE(end_of(process).ok()) << log();
  EXPECT_EQ(jobs("%T"), "CANCELLED\nCOMPLETED");
}

TEST_F(Fleet, InAnAllocationItUsesStepsAndReadsFromAllNodesAtOnce) {
  fs::create_directory(dir / "data");
  equip("n2", slow());
  auto command = arguments({"--storage=together", "--path", dir / "data"});
  command.insert(command.begin(), {"salloc", "--nodes=3", "--exclusive", "--gres=gpu:1"});
  Process process = start(command);
  EXPECT_EQ(end_of(process).code, 1) << log();
  EXPECT_TRUE(has(log(), "\n--exclude=n2\n") && has(log(), "in total on 3 of 3 nodes")) << log();
  EXPECT_EQ(words(jobs("%i")).size(), 1U);
  EXPECT_TRUE(fs::is_empty(dir / "data"));

  const Value read =
      parse_json(read_file(out / "logs/together.json").value())["reads"].list().at(0);
  double bytes = 0;
  for (const auto& [node, figures] : read["nodes"].facts().entries()) {
    EXPECT_GT(figures["bytes"].number(), 0) << node;
    bytes += figures["bytes"].number().value_or(0);
  }
  EXPECT_NEAR(*read["bytes_per_second"].number(), bytes / *read["seconds"].number(), 1);
}

TEST_F(Fleet, APreemptedJobRunsAgainAndACancelledOneBlamesNoNode) {
  equip("n2", stalling());
  equip("n3", stalling());
  Process process = start(arguments());
  ASSERT_TRUE(eventually([&] { return files_of("n2") == 1 && files_of("n3") == 1; })) << log();
  equip("n2", healthy());
  Cluster::run({"sbatch", "--partition=urgent", "--nodelist=n2", "--exclusive",
                "--output=/dev/null", "--wrap=true"});
  Cluster::run({"scancel", "--nodelist=n3"});

  EXPECT_EQ(end_of(process).code, 0) << log();
  EXPECT_TRUE(has(jobs("%n %T"), "n2 PREEMPTED"));
  for (const char* part : {"No fault found on 2 of 3 nodes. 1 node was not measured.",
                           "not measured: n3: job 3 ended as CANCELLED", "No node to exclude."})
    EXPECT_TRUE(has(log(), part)) << log();
}

class FleetOfPairs : public Fleet {
 protected:
  FleetOfPairs() { gpus = 2; }
};

TEST_F(FleetOfPairs, EachStepGetsAllOfItsNodesGpusHoweverTheyWereAskedFor) {
  for (const char* node : {"n1", "n2", "n3"})
    cluster->set_prolog(node, fmt::format("echo $CUDA_VISIBLE_DEVICES >>{}", dir / "seen"));
  for (const char* request : {"--gpus=6", "--gpus-per-task=1 --ntasks-per-node=2", "--exclusive"}) {
    std::vector<std::string> command{"salloc", "--nodes=3"};
    for (const std::string_view word : words(request)) command.emplace_back(word);
    command.insert(command.end(), {*find_program("nodegauge"), "fleet", "--out", out,
                                   "--profile=quick", "--suite=host"});
    Process process = start(command);
    end_of(process);
    EXPECT_TRUE(read_file(dir / "seen").value_or("").starts_with("0,1\n0,1\n0,1\n"))
        << request << read_file(dir / "seen").value_or("") << log();
    fs::remove(dir / "seen");
    fs::remove_all(out);
  }
}

TEST_F(Fleet, OneSrunLineWatchesEveryTask) {
  Cluster::run({"srun", "--partition=gpu", "--nodes=3", *find_program("nodegauge"), "watch",
                "--out", out.string() + "/", "--", "sleep", "2"});
  const Output output = run_program({"nodegauge", "explain", out});
  EXPECT_TRUE(has(output.out, " on n[1-3]: 3 tasks, ")) << output.out << output.err;
}

TEST_F(Fleet, WatchFindsARunningJobByItsId) {
  occupy("n1");
  Output output{};
  // A job is RUNNING a moment before it has a process.
  ASSERT_TRUE(eventually([&] {
    output = run_program({"nodegauge", "watch", "--job", jobs("%i"), "--duration=2"});
    return output.status == 0;
  }));
  EXPECT_TRUE(has(output.err, " of CPU time in up to ")) << output.err;
}

}  // namespace
}  // namespace nodegauge::test
