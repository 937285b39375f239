// The table of published figures, and a site's additions to it.

#include <gmock/gmock.h>

#include <nodegauge/error.hpp>

#include "verdict/lone_node.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

TEST(Parts, OfASiteAreAddedAndComeFirst) {
  const auto row = [](const std::string& fields) {
    return analysis::parts_with(R"({"format": 1, "gpus": [{"name": "Ours", "source": "our notes",
                                    "models": ["Z900", "H100 80GB HBM3"], )" +
                                fields + "}]}");
  };
  const analysis::Criteria criteria{.parts = row(R"("nvlinks": 36)")};
  for (const char* model : {"NVIDIA Z900", "NVIDIA H100 80GB HBM3"}) {
    EXPECT_EQ(only_finding(hgx(8, model), criteria).reference, "published for the Ours: our notes");
  }
  for (const auto& wrong : std::vector<std::pair<std::string, std::string>>{
           {R"("nvlink": 36)", "row 1 of 'gpus': 'nvlink' is not a field"},
           {R"("nvlinks": "36")", "'nvlinks' must be a number"},
           {R"("tensor_tflops": 900)", "'fp32_tflops' is missing"},
           {R"("all_reduce": [{"gpus": 8}])", "'mib' is missing"}}) {
    EXPECT_THAT([&] { row(wrong.first); },
                testing::ThrowsMessage<UsageError>(HasSubstr(wrong.second)));
  }
}

TEST(Parts, RefuseAModelThatNoDriverCouldName) {
  EXPECT_THAT(
      [] {
        analysis::parts_with(R"({"format": 1, "gpus": [
            {"name": "H100", "source": "us", "models": ["H100\u00a0PCIe"]}]})");
      },
      testing::ThrowsMessage<UsageError>(HasSubstr("plain spaces")));
}

TEST(Parts, OfASiteKeepWhatTheyLeaveOutOfTheShippedRow) {
  analysis::Criteria criteria = analysis::read_criteria({.expect = "8 x H100 SXM"});
  criteria.parts = analysis::parts_with(R"({"format": 1, "gpus": [{"name": "H100", "source": "us",
      "models": ["H100 80GB HBM3"], "memory_gb_per_second": 3300}]})");
  SimulatedNode box = without_copies(hgx());
  EXPECT_EQ(judged({box}, criteria), "");
  set_links(box, std::vector(8, 0));
  const Finding finding = only_finding(box, criteria);
  EXPECT_EQ(finding.cause, "nvlink_down");
  EXPECT_THAT(finding.reference, HasSubstr("us; or published for the H100 SXM5"));
}

TEST(Parts, AreFoundByTheNamesThatMachinesGive) {
  const auto parts = analysis::shipped_parts();
  EXPECT_EQ(parts->gpu("Tesla T4")->name, "T4");
  EXPECT_EQ(parts->gpu("NVIDIA GH200 480GB")->name, "GH200");
  for (const char* other : {"NVIDIA RTX A400", "GRID T4-16Q", "NVIDIA GeForce RTX 4060 Laptop GPU"})
    EXPECT_EQ(parts->gpu(other), nullptr) << other;
  EXPECT_EQ(parts->cpu("Intel(R) Xeon(R) Gold 6330 CPU @ 2.00GHz")->memory_channels, 8);
  EXPECT_EQ(parts->cpu("Intel(R) Xeon(R) Gold 6242 CPU @ 2.80GHz")->memory_channels, 6);
  EXPECT_EQ(parts->cpu("AMD EPYC 9654 96-Core Processor")->memory_channels, 12);
  EXPECT_EQ(parts->cpu("AMD EPYC 4564P 16-Core Processor"), nullptr);
}

}  // namespace
}  // namespace nodegauge::test
