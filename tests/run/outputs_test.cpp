// No command replaces an input, or a file that is not its own kind of output.

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "run/running.hpp"
#include "support/simulated_node.hpp"

namespace nodegauge::test {
namespace {

class Outputs : public Running {
 protected:
  struct Writer {
    std::string kind;
    std::string file;
    Arguments before;  ///< What precedes the file's name.
    Arguments after;
  };

  Output write(const Writer& writer, const std::string& file) {
    Arguments all = writer.before + Arguments{file} + writer.after;
    if (all[0] != "nodegauge-host") return start(Arguments{"nodegauge"} + all);
    all[1] += all[2];
    all.erase(all.begin() + 2);
    return start(all);
  }
};

TEST_F(Outputs, EachCommandReplacesItsOwnKindAndNoOther) {
  spec = healthy_node(0);
  for (SimulatedNode simulated : simulated_fleet(2)) {
    folder.write("in/" + simulated.node.name + ".json", simulated.json());
    simulated.started = "2026-01-22T10:00:00Z";
    folder.write("in/" + simulated.node.name + "-later.json", simulated.json());
  }
  const std::string timelines = NODEGAUGE_FIXTURES "/format-1-0.2/timelines";
  const Arguments cores{"--profile=quick", "--benchmark_filter=cores/workers:1"};
  std::vector<Writer> writers{
      {"result", "run.json", {"run", "--out"}, {"--suite=host", "--profile=quick"}},
      {"result", "host.json", {"nodegauge-host", "--benchmark_out="}, cores},
      {"result",
       "host.csv",
       {"nodegauge-host", "--benchmark_out="},
       cores + Arguments{"--benchmark_out_format=csv"}},
      {"baseline", "base.json", {"compare", "in", "--save-baseline"}},
      {"figures", "figures.csv", {"compare", "in", "--figures"}},
      {"selftest", "selftest.json", {"selftest", "--out"}}};
  for (const std::string extension : {".json", ".html", ".txt", ".csv", ".prom"}) {
    writers.push_back({"report", "report" + extension, {"compare", "in", "--out"}});
    if (extension == ".csv" || extension == ".prom") continue;
    writers.push_back({"history", "history" + extension, {"history", "in", "--out"}});
    writers.push_back({"answer", "answer" + extension, {"explain", timelines, "--out"}});
    if (extension != ".txt")
      writers.push_back({"timeline", "job" + extension, {"watch", "--out"}, {"--", "true"}});
  }

  std::map<std::string, std::string> kinds{
      {"train.py", ""}, {"config.json", ""}, {"index.html", ""}, {"notes.txt", ""}};
  folder.write("train.py", "print('hello')\n");
  folder.write("config.json", R"({"format": 1, "rate": 0.1})");
  folder.write("index.html", "<!DOCTYPE html>\n<title>nodegauge: my notes</title>");
  for (const Writer& writer : writers) {
    folder.write(writer.file, "");
    for (int time = 0; time < 2; ++time) {
      const Output done = write(writer, writer.file);
      EXPECT_FALSE(has(done.err, "overwrite")) << done.err;
      EXPECT_NE(read_file(folder / writer.file), "") << writer.file << done.err;
    }
    kinds[writer.file] = writer.kind;
  }
  folder.write("notes.txt", "For the ticket:\n" + *read_file(folder / "report.txt"));

  std::set<std::string> tried;
  for (const Writer& writer : writers) {
    if (!tried.insert(writer.kind + writer.before[0]).second) continue;
    for (const auto& [file, kind] : kinds) {
      if (kind == writer.kind) continue;
      const auto before = read_file(folder / file);
      EXPECT_EQ(write(writer, file).status, 2) << writer.kind << " over " << file;
      EXPECT_EQ(read_file(folder / file), before) << writer.kind << " over " << file;
    }
  }
}

TEST_F(Outputs, AnInputIsKeptEvenIfItIsEmptyOrOfTheSameKind) {
  folder.write("in.json", SimulatedNode("n").json());
  ASSERT_EQ(start({"nodegauge", "compare", "in.json", "--save-baseline", "base.json"}).status, 0);
  std::filesystem::create_symlink("base.json", folder / "link.json");
  folder.write("empty.txt", "");
  const auto before = read_file(folder / "base.json");
  for (const Arguments& arguments : std::vector<Arguments>{
           {"run", "--baseline", "base.json", "--out", "base.json"},
           {"run", "--accept", "empty.txt", "--out", "./empty.txt"},
           {"compare", "in.json", "--baseline", "base.json", "--save-baseline", "link.json"},
           {"watch", "--out", "empty.txt", "--", "sh", "empty.txt"}}) {
    const Output refused = start(Arguments{"nodegauge"} + arguments);
    EXPECT_EQ(refused.status, 2);
    EXPECT_TRUE(has(refused.err, "another file of this command")) << refused.err;
  }
  EXPECT_EQ(read_file(folder / "base.json"), before);
  EXPECT_EQ(read_file(folder / "empty.txt"), "");
}

TEST_F(Outputs, WatchStepsAsideForAFileThatItsJobWrites) {
  output = start({"nodegauge", "watch", "--out", "out.json", "--", "sh", "-c", "echo 1 >out.json"});
  EXPECT_EQ(read_file(folder / "out.json"), "1\n");
  EXPECT_TRUE(has(output.err, "the timeline goes to out-")) << output.err;
  EXPECT_EQ(contents(folder.path()).size(), 2U);
}

}  // namespace
}  // namespace nodegauge::test
