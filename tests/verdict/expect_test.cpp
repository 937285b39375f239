// `--expect`: a node against what was bought.

#include <gmock/gmock.h>

#include <nodegauge/error.hpp>

#include "base/units.hpp"
#include "verdict/lone_node.hpp"

namespace nodegauge::test {
namespace {

using testing::HasSubstr;

std::string against(const SimulatedNode& node, const std::string& expect) {
  return judged({node}, analysis::read_criteria({.expect = expect}));
}

TEST(Expect, TakesTheWaysThatPeopleWriteIt) {
  for (const char* text :
       {"8 x H100 SXM", "8xH100", "8X NVIDIA H100-SXM5-80GB", "8 h100 80 GB", "H100",
        " 8 \u00d7 HGX H100 80G ", "8 GPUs", "8 * H100 80GB HBM3", "8x H100 80GB VRAM",
        "8x H100 NVLink", "8x H100 SXM 640GB", "H100:8", "gpu:h100:8", "8 H100s", "DGX H100"})
    EXPECT_EQ(against(hgx(), text), "") << text;
  for (const char* text : {"", "x", "0 x H100", "H100 x 8", "H100x8", "H100:0", "8 L40s",
                           "4 x A100 + 4 x H100", "4 x A100, 4x T4"})
    EXPECT_THROW(analysis::parse_purchase(text), UsageError) << text;
}

TEST(Expect, NeverFailsANodeForWordsThatItCannotCheck) {
  for (const char* text : {"p5.48xlarge", "8 x H100 on demand", "8x H100 700W", "8x H100 FP16",
                           "AWS p5 H100", "a3-highgpu-8g", "8x H100 8U"})
    EXPECT_EQ(against(hgx(), text), "box node warn not_as_expected") << text;
  EXPECT_THAT(only_finding(hgx(), analysis::read_criteria({.expect = "H100 Hopper"})).evidence,
              HasSubstr("'HOPPER' cannot be told"));
  EXPECT_EQ(against(hgx(), "8 x H200 on demand"), "box node fail not_as_expected");
  // The sum of two cards, or the model with twice the memory.
  EXPECT_EQ(against(hgx(2), "2 x H100 160GB"), "box node warn not_as_expected");
}

TEST(Expect, FindsAnotherCountModelOrSize) {
  for (const char* text : {"16 x H100", "gpu:h100:16", "8 H200s", "8 x H100 1128GB", "8 x H200",
                           "8 x H100 PCIe", "8 x H100 94GB", "8 x H10", "8x H200 700W"})
    EXPECT_EQ(against(hgx(), text), "box node fail not_as_expected") << text;
  EXPECT_EQ(against(hgx(), "4 x H100"), "box node warn not_as_expected");
  EXPECT_EQ(against(host_only("Some CPU", 8), "H100"), "box node fail not_as_expected");
  SimulatedNode box = hgx();
  box.node.gpus[3].memory_bytes = 40 * gib;
  EXPECT_EQ(against(box, "8 x H100 80GB"), "box gpu:3 fail not_as_expected");
}

TEST(Expect, TellsLookAlikesApart) {
  const auto match = [](const char* text, const char* model) {
    return analysis::match_model(analysis::parse_purchase(text), {.model = model},
                                 analysis::shipped_parts()->gpu(model));
  };
  using enum analysis::Match;
  EXPECT_EQ(match("RTX4090", "NVIDIA GeForce RTX 4090"), yes);
  EXPECT_EQ(match("2 x 3090Ti", "NVIDIA GeForce RTX 3090 Ti"), yes);
  EXPECT_EQ(match("L40S PCIe", "NVIDIA L40S"), yes);
  EXPECT_EQ(match("A100 SXM", "NVIDIA A100-SXM4-40GB"), yes);
  EXPECT_EQ(match("RTX 6000Ada", "NVIDIA RTX 6000 Ada Generation"), yes);
  EXPECT_EQ(match("RTX 4090 Mobile", "NVIDIA GeForce RTX 4090 Laptop GPU"), yes);
  EXPECT_EQ(match("4090D", "NVIDIA GeForce RTX 4090 D"), yes);
  EXPECT_EQ(match("RTX PRO 6000 MaxQ", "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation"), yes);
  EXPECT_EQ(match("gpu:l40s:2", "NVIDIA L40S"), yes);
  EXPECT_EQ(match("L40S", "NVIDIA L40"), no);
  EXPECT_EQ(match("RTX 6000 Ada", "Quadro RTX 6000"), no);
  EXPECT_EQ(match("RTX 4090", "NVIDIA GeForce RTX 4090 Laptop GPU"), no);
  EXPECT_EQ(match("RTX 4090", "NVIDIA GeForce RTX 4090 D"), no);
  EXPECT_EQ(match("A100 SXM", "NVIDIA A100 80GB PCIe"), no);
  EXPECT_EQ(match("A10", "NVIDIA A10-4Q"), no);
  EXPECT_EQ(match("H100", "NVIDIA H100 80GB HBM3 MIG 1g.10gb"), no);
  EXPECT_EQ(match("H200", "NVIDIA GH200 480GB"), no);
  EXPECT_EQ(match("Z900 SXM", "NVIDIA Z900"), unknown);
}

}  // namespace
}  // namespace nodegauge::test
