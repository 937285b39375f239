// The HTML report in headless Chromium. NODEGAUGE_SCREENSHOTS names a folder for pictures of it.

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "report/formats.hpp"
#include "report/history.hpp"
#include "support/programs.hpp"
#include "support/simulated_network.hpp"
#include "support/simulated_year.hpp"
#include "support/waiting.hpp"
#include "verdict/judged.hpp"
#include "watch/page.hpp"
#include "watch/task_file.hpp"

namespace nodegauge::test {
namespace {

// Runs in a page around the report, and writes down what the browser made of it.
constexpr std::string_view probe = R"html(<!DOCTYPE html><pre></pre><script>
function look(frame) {
  const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
  const style = (what) => frame.contentWindow.getComputedStyle(page.querySelector(what));
  const brightness = (colour) => colour.match(/\d+/g).slice(0, 3).reduce((a, b) => a + +b, 0) / 3;
  const sticks_out = (shape) => {
    const box = shape.getBoundingClientRect(), room = shape.closest('svg').getBoundingClientRect();
    return box.left < room.left - 1 || box.right > room.right + 1 || box.top < room.top - 1 || box.bottom > room.bottom + 1;
  };
  const texts = (what) => all(what).map((each) => each.textContent).join('|');
  const boxes = all('.drawing text').map((label) => label.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const spills = (label) => {
    const box = label.getBoundingClientRect(), room = label.closest('.part').querySelector('rect').getBoundingClientRect();
    return box.right > room.right + 1 || box.bottom > room.bottom + 1;
  };
  const heat = page.querySelector('.heat.sortable'), medians = page.querySelector('.medians');
  const first_node = () => [...heat.tBodies[0].rows].find((row) => !row.hidden).cells[0].textContent;
  const sorted_and_filtered = () => {
    const filter = heat.parentNode.previousSibling, head = heat.tHead.rows[0].cells[0];
    head.click(); head.click();
    const last = first_node();
    if (filter.tagName !== 'INPUT') return last;
    filter.value = 'gpu00 fail'; filter.dispatchEvent(new Event('input'));
    return `${last} ${[...heat.tBodies[0].rows].filter((row) => !row.hidden).length}`;
  };
  document.querySelector('pre').textContent = JSON.stringify({
    backticks: page.body.innerText.split('`').length - 1,
    dotted: all('td.h2, td.h3').filter((cell) => cell.textContent.length < 2 && !+cell.textContent).length,
    cramped: medians && page.documentElement.clientWidth > 900 ? medians.parentNode.scrollWidth - medians.parentNode.clientWidth : 0,
    causes: texts('.card > p:first-child code'),
    title: page.querySelector('h1').textContent,
    background: brightness(style('body').backgroundColor), ink: brightness(style('body').color),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    foreign: all('script:not(body > script:last-child), img, link, iframe, [src], [onerror], a:not([href^="#"])').length +
             frame.contentWindow.performance.getEntriesByType('resource').length,
    dead_links: all('a').filter((a) => !page.querySelector(a.hash)).length,
    cards: all('div.card').length, red_cells: all('td.h3').length, marks: all('.mark').length,
    clipped: all('svg text, svg circle, svg rect').filter(sticks_out).length,
    captions: texts('figcaption'), parts: texts('.part .name'), labels: texts('.drawing text'),
    faulty: texts('.part.faulty .name, .part.faulty text.tag, .drawing text.faulty'),
    unmeasured: all('.wire.unmeasured').length, failed_checks: all('.checks tr.fail').length,
    collisions: boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b))).length + all('.part text').filter(spills).length,
    matrix: `${all('.matrix td').length} cells, ${all('.matrix .h2').length} slow, ${all('.matrix .h3').length} broken`,
    named: page.body.innerText.includes('\x3cimg src=x onerror=alert(1)\x3e'),
    handled: heat ? sorted_and_filtered() : ''});
}</script><iframe src="report.html" width="WIDTH" height="800" onload="look(this)"></iframe>)html";

/// Two types, with three faults.
std::vector<SimulatedNode> example_fleet() {
  std::vector<SimulatedNode> fleet =
      simulated_fleet(12, {.gpu = "Simulated GPU A", .gpus = 8}, 0.015);
  for (SimulatedNode& node :
       simulated_fleet(4, {.gpu = "Simulated GPU B", .pcie_gen = 5}, 0.015, 2)) {
    node.node.name.replace(0, 3, "new");
    fleet.push_back(node);
  }
  for (const char* way : {"h2d", "d2h", "duplex"})
    fleet[6].slow(fmt::format("{} gpu:3", way), 0.25, {{"pcie_width", 4}});
  fleet[6]
      .slow("peer_via_host gpu:3", 0.25)
      .slow("peer_via_host to:3", 0.25)
      .slow("transfer gpus:8", 0.8);
  fleet[2].slow("sustained gpu:5", 0.55,
                {{"sm_mhz", 770}, {"celsius", 88}, {"throttled", Facts{{"thermal", 1}}}});
  fleet[13].slow("storage", 0.4, {{"foreign_link", 0.85}});
  return fleet;
}

class Browser : public testing::Test {
 protected:
  void SetUp() override {
    try {
      capture({.arguments = {"chromium", "--version"}}, Seconds(120));
    } catch (const Error&) {
      GTEST_SKIP() << "chromium is not on PATH";
    }
  }

  std::string chromium(bool dark, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(),
                     {"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                      "--disable-background-networking", "--disable-component-update",
                      "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                      "--hide-scrollbars", "--user-data-dir=" + folder / "profile",
                      fmt::format("--blink-settings=preferredColorScheme={}", dark ? 0 : 1)});
    if (geteuid() == 0)
      arguments.emplace_back("--no-sandbox");  // It will not start as root with it.
    const Captured done = capture({.arguments = arguments, .own_group = true}, Seconds(150));
    EXPECT_TRUE(done.exit && done.exit->ok()) << done.err;
    return done.out;
  }

  /// What the probe saw, after the checks that hold for any report.
  Value view(const analysis::Comparison& comparison, bool dark, int width,
             const std::string& name) const {
    return view(report::render(comparison, "html"), dark, width, name);
  }

  Value view(const std::string& html, bool dark, int width, const std::string& name) const {
    const std::string report = folder.write("report.html", html);
    if (const auto pictures = environment("NODEGAUGE_SCREENSHOTS")) {
      chromium(dark, {fmt::format("--screenshot={}/{}.png", *pictures, name),
                      fmt::format("--window-size={},4200", width), "file://" + report});
    }
    std::string around(probe);
    around.replace(around.find("WIDTH"), 5, std::to_string(width));
    const std::string page = chromium(dark, {"--allow-file-access-from-files", "--dump-dom",
                                             "file://" + folder.write("probe.html", around)});
    const auto start = page.find("<pre>") + 5;
    Value seen = parse_json(page.substr(start, page.find("</pre>") - start));
    for (const char* nothing : {"overflow", "foreign", "dead_links", "clipped", "collisions",
                                "backticks", "dotted", "cramped"}) {
      EXPECT_EQ(seen[nothing].number(), 0) << nothing;
    }
    EXPECT_GT(*seen[dark ? "ink" : "background"].number(), 200);
    EXPECT_LT(*seen[dark ? "background" : "ink"].number(), 50);
    return seen;
  }

  TempDir folder;
};

TEST_F(Browser, ShowsEveryPartInLightAndDark) {
  const analysis::Comparison comparison = compared(example_fleet());
  for (const bool dark : {false, true}) {
    const Value seen = view(comparison, dark, 1200, dark ? "dark" : "light");
    EXPECT_EQ(seen["title"].text(), "2 of 16 nodes fail, and 1 more has a warning.");
    EXPECT_EQ(seen["cards"].number(), 3);
    EXPECT_EQ(seen["handled"].text(), "new004 2");
    EXPECT_GE(seen["red_cells"].number(), 3);
    EXPECT_GE(seen["marks"].number(), 3);
    for (const char* chart : {"pinned copy to GPU", "rate against size", "by NUMA node",
                              "Peer copies", "Scaling", "Wake latency"}) {
      EXPECT_NE(seen["captions"].text()->find(chart), std::string::npos) << chart;
    }
  }
}

TEST_F(Browser, GroupsFindingsByCauseAndLeadsWithTheWidest) {
  for (const int nodes : {1, 66}) {
    std::vector<SimulatedNode> fleet;
    for (const int gpus : {2, 4, 8}) {
      const Hardware hardware{.cpu = "Simulated(R) Processor(R) Platinum 8480C",
                              .gpu = fmt::format("Simulated GPU {}00 80GB HBM3", gpus),
                              .gpus = gpus,
                              .cores = 28 * gpus};
      for (SimulatedNode& node : simulated_fleet(nodes, hardware, 0.01, gpus)) {
        node.node.name.replace(0, 3, fmt::format("g{}-", gpus));
        fleet.push_back(node);
      }
    }
    for (int i = 0; i < (nodes + 3) / 4; ++i)
      fleet[i]
          .slow("h2d gpu:1", 0.25, {{"pcie_width", 4}})
          .slow("d2h gpu:1", 0.25, {{"pcie_width", 4}});
    for (int i = 0; i < std::max(2, nodes * 3 / 4); ++i)
      fleet[1 + std::size_t{3} * i % (fleet.size() - 1)].slow(
          "sustained gpu:0", 0.7,
          {{"sm_mhz", 980}, {"celsius", 88}, {"throttled", Facts{{"thermal", 1}}}});
    fleet.push_back(fleet.back());
    fleet.back().end("path:scratch", Status::skipped, "no_files").node.name = "spare";
    const Value seen =
        view(compared(fleet), false, 1200, fmt::format("three-types-{}", fleet.size()));
    EXPECT_TRUE(seen["causes"].text()->starts_with("gpu_thermal|pcie_link_degraded"))
        << *seen["causes"].text();
  }
}

TEST_F(Browser, ShowsAHistoryWithItsTrends) {
  std::vector<results::Result> results;
  for (const SimulatedNode& run : weekly(6, 26, [](int week, Nodes& nodes) {
         if (week >= 14) std::swap(nodes[0].node.gpus[1].uuid, nodes[2].node.gpus[0].uuid);
         if (week >= 8)
           nodes[week < 14 ? 0 : 2].slow(
               week < 14 ? "compute/memory gpu:1" : "compute/memory gpu:0", 0.8);
         nodes[3].slow("host/memory numa:1", 1 - 0.012 * std::max(0, week - 10)).node.name =
             "<img src=x onerror=alert(1)>";
         for (SimulatedNode& node : nodes) {
           if (week >= 20) node.slow("sustained", 0.85).node.driver = "580.1";
         }
       })) {
    results.push_back(run.result());
  }
  const std::string page = report::history_html(history::trace(results::runs_from(results)));
  for (const int width : {1200, 390}) {
    const Value seen = view(page, width < 1000, width, fmt::format("history-{}", width));
    EXPECT_EQ(seen["title"].text(), "3 losses remain on 6 of 6 nodes.");
    EXPECT_EQ(seen["cards"].number(), 4);
    EXPECT_EQ(seen["named"].flag(), true);
  }
}

TEST_F(Browser, ShowsTheMatrixOfPairs) {
  const auto faults = [](fleet::NodeCase& entry, int node, int peer) {
    if (node == 3 || peer == 3 || node * peer == 35) slow_down(entry, 0.4);
    if (node * peer == 22) fail_case(entry);
  };
  const auto few = SimulatedNetwork{.nodes = 12, .edit = faults, .all_pairs = true}.run();
  const Value seen = view(few, false, 1200, "pairs");
  EXPECT_EQ(seen["title"].text(), "1 of 12 nodes fails. 2 paths between nodes are bad.");
  EXPECT_EQ(seen["matrix"].text(), "144 cells, 24 slow, 2 broken");
  const auto many = SimulatedNetwork{.nodes = 300, .edit = faults}.run();
  EXPECT_TRUE(has(*view(many, true, 390, "pairs-narrow")["matrix"].text(), " 6 slow"));
}

TEST_F(Browser, ShowsAJobsAnswerWithItsRanksAndCharts) {
  std::vector<watch::Task> tasks =
      watch::load_tasks({NODEGAUGE_FIXTURES "/format-1-0.2/timelines"}).tasks;
  tasks.at(0).node = "<img src=x onerror=alert(1)>";
  for (const bool dark : {false, true}) {
    const Value seen = view(watch::page_of(watch::explain(tasks)), dark, dark ? 390 : 1200,
                            dark ? "job-phone" : "job");
    EXPECT_EQ(seen["cards"].number(), 1);
    EXPECT_EQ(seen["named"].flag(), true);
    EXPECT_TRUE(has(*seen["captions"].text(), "GPU busy"));
  }
}

TEST_F(Browser, NamesStayTextOnANarrowScreen) {
  const std::string hostile = "<img src=x onerror=alert(1)>";
  std::vector<SimulatedNode> fleet = simulated_fleet(2, {.gpu = "\"></svg></table>" + hostile});
  fleet[0].slow("sustained gpu:1", 0.5).node.name = "'\"></title>" + hostile;
  EXPECT_EQ(view(compared(fleet), false, 500, "narrow")["named"].flag(), true);
}

TEST_F(Browser, ALoneNodeIsDrawnWithItsFaultMarked) {
  SimulatedNode node = example_fleet()[6];
  for (Gpu& gpu : node.node.gpus) gpu.pcie.root_port = fmt::format("port{}", gpu.index.value / 2);
  for (const bool dark : {false, true}) {
    const Value seen =
        view(compared({node}), dark, dark ? 360 : 1200, dark ? "node-phone" : "node");
    EXPECT_EQ(seen["title"].text(), "gpu007 fails.");
    const std::string faulty = *seen["faulty"].text();
    EXPECT_TRUE(faulty.starts_with("! 6.") && faulty.ends_with("%|gpu:3 0000:37:00.0|FAIL"))
        << faulty;
    EXPECT_TRUE(has(*seen["parts"].text(), "|ib0|path:scratch|eth0")) << *seen["parts"].text();
    EXPECT_EQ(std::ranges::count(split(*seen["labels"].text(), '|'), "PCIe switch"), 4);
    EXPECT_EQ(seen["unmeasured"].number(), 2);  // Between the NUMA nodes, and eth0.
    EXPECT_GE(seen["failed_checks"].number(), 2);
  }
}

TEST_F(Browser, ALoneNodeOfAnyShapeFitsAPhone) {
  const SimulatedNode bare("bare", {.gpus = 0, .numa_nodes = 1});
  EXPECT_EQ(view(compared({bare}), false, 360, "no-gpu")["parts"].text(),
            "numa:0, 64 CPUs|Memory|ib0|path:scratch|eth0");

  SimulatedNode coupled("coupled", {.gpus = 1, .numa_nodes = 1});
  coupled.node.numa.push_back({NumaId(1), {}, 96ULL << 30U});
  coupled.node.numa.push_back({NumaId(2), {}, 0});
  EXPECT_TRUE(has(*view(compared({coupled}), false, 360, "one-gpu")["parts"].text(),
                  "|Memory|gpu:0 0000:07:00.0|numa:1, no cores|ib0"));

  const std::string hostile =
      "\"></svg></table><img src=x onerror=alert(1)>" + std::string(200, 'W');
  SimulatedNode large(hostile, {.cpu = hostile, .gpu = hostile, .gpus = 16});
  large.node.gpus[15].numa.reset();
  large.node.links[0].name = large.node.mounts[0].type = large.node.gpus[0].pci = hostile;
  large.slow("sustained gpu:15", 0.5);
  const Value seen = view(compared({large}), true, 360, "hostile");
  EXPECT_EQ(seen["named"].flag(), true);
  EXPECT_TRUE(has(*seen["parts"].text(), "|PCIe root|gpu:15 "));
  EXPECT_TRUE(seen["faulty"].text()->ends_with("|FAIL"));
}

TEST_F(Browser, ALargeFleetKeepsItsShape) {
  const Value seen =
      view(analysis::compare(simulated_trial(2000, 0.02, 50, 0.5, 1).runs), false, 1200, "large");
  EXPECT_LE(seen["cards"].number(), 5);
  EXPECT_GE(seen["red_cells"].number(), 40);
}

}  // namespace
}  // namespace nodegauge::test
