#include "report/node_drawing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "analysis/rule_context.hpp"
#include "base/number_list.hpp"
#include "base/units.hpp"
#include "report/check_notes.hpp"
#include "report/check_rows.hpp"
#include "report/overview.hpp"
#include "report/page.hpp"
#include "report/screen.hpp"

// The drawing grows downwards, a row for each part, so that it is as narrow for 16 GPUs as for one.
// A trunk on the left joins the NUMA nodes, ports and drives. A bar on the right joins the GPUs.

namespace nodegauge::report {
namespace {

constexpr int drawing_width = 540;
constexpr int trunk_x = 6;
constexpr int near_x = 20;  // Boxes of cores and of ports.
constexpr int near_width = 166;
constexpr int root_x = 30;  // The line from cores down to their GPUs.
constexpr int switch_x = 42;
constexpr int gpu_x = 206;
constexpr int gpu_width = 178;
constexpr int far_x = 332;  // Boxes of memory and of mounts.
constexpr int far_width = 174;
constexpr int bar_x = 516;
constexpr int bar_width = 22;
constexpr int box_height = 42;
constexpr int row_height = 54;
/// Of the 12 px fixed-width font, rounded up.
constexpr double letter_width = 7.3;

/// What is written on a link, and how it is drawn.
struct Wire {
  std::string above = "not measured";
  std::string below;
  std::string style = "unmeasured";
};

/// `detail` says what the link is. A floor or the lack of a reference says more, and replaces it.
Wire wire_of(const Check* check, const std::string& detail = {}) {
  if (check == nullptr) return {.below = detail};
  Wire wire{.below = detail};
  if (check->measured()) {
    wire.above = check->format(check->figure->value());
    wire.style = check->basis ? "judged" : "unjudged";
    if (!check->basis) {
      wire.below = check->alarming() && !detail.empty() ? detail : "no reference";
    } else if (check->basis->is_floor) {
      wire.below = expected_text(*check);
    } else {
      wire.above += " " + analysis::percent(check->share);
    }
  }
  if (!check->alarming()) return wire;
  if (!check->measured()) wire.above = "no figure";
  wire.above.insert(0, "! ");
  wire.style = fmt::format("{} faulty {}", wire.style, to_string(check->outcome));
  return wire;
}

/// Shapes with labels that are cut to fit.
class Canvas {
 public:
  void line(int x1, int y1, int x2, int y2, std::string_view style = "unmeasured") {
    wires_ += fmt::format(R"(<path class="wire {}" d="M{} {}L{} {}"/>)", style, x1, y1, x2, y2);
  }

  /// A link from left to right, at the middle of the row that starts at `top`.
  void link(int from, int to, int top, const Wire& wire) {
    const int y = top + box_height / 2;
    line(from, y, to, y, wire.style);
    label((from + to) / 2, y - 6, to - from - 2, wire.above, "middle " + wire.style);
    label((from + to) / 2, y + 15, to - from - 2, wire.below, "middle small");
  }

  void box(int x, int top, int width, const std::string& name, const std::string& detail,
           Outcome outcome = Outcome::pass) {
    const bool faulty = outcome >= Outcome::warn;
    const std::string style = faulty ? fmt::format(" faulty {}", to_string(outcome)) : "";
    parts_ += fmt::format(
        R"(<g class="part{}"><title>{}: {}</title><rect x="{}" y="{}" width="{}" height="{}" rx="4"/>)",
        style, html_text(name), html_text(detail), x, top, width, box_height);
    label(x + 6, top + 18, width - 10, name, "name");
    label(x + 6, top + 34, width - 10, detail, "small");
    if (faulty) {
      parts_ += fmt::format(
          R"(<rect class="tag" x="{}" y="{}" width="40" height="14" rx="3"/><text class="tag middle" x="{}" y="{}">{}</text>)",
          x + width - 46, top - 9, x + width - 26, top + 2,
          outcome == Outcome::fail ? "FAIL" : "WARN");
    }
    parts_ += "</g>\n";
  }

  /// An upright box beside the rows from `top` to `bottom`.
  void bar(int x, int top, int bottom, const std::string& name) {
    parts_ += fmt::format(
        R"svg(<g class="part"><rect x="{}" y="{}" width="{}" height="{}" rx="4"/><g transform="translate({} {}) rotate(-90)">)svg",
        x, top, bar_width, bottom - top, x + bar_width / 2 + 4, (top + bottom) / 2);
    label(0, 0, bottom - top - 4, name, "middle");
    parts_ += "</g></g>\n";
  }

  void label(int x, int y, int room, const std::string& text, const std::string& style) {
    if (text.empty()) return;
    const double letter = style.ends_with("small") ? letter_width * 11 / 12 : letter_width;
    parts_ += fmt::format(R"(<text class="{}" x="{}" y="{}">{}</text>)", style, x, y,
                          html_text(fitted(text, static_cast<std::size_t>(room / letter))));
  }

  std::string svg(int height) const {
    return fmt::format(
        R"(<svg viewBox="0 0 {} {}" role="img" aria-label="The parts of the node and their links">{}{}</svg>)",
        drawing_width, height, wires_, parts_);
  }

 private:
  std::string wires_;
  std::string parts_;
};

class NodeDrawing {
 public:
  NodeDrawing(const analysis::FleetNode& node, const NodeChecks& checks)
      : run_(node.described()), gpus_(node.gpus()), checks_(checks) {}

  std::string draw() {
    std::vector<std::size_t> with_cores;
    for (std::size_t i = 0; i < run_.node.numa.size(); ++i) {
      if (!run_.numa_cpus[i].empty()) with_cores.push_back(i);
    }
    std::vector<const Gpu*> left = gpus_;
    for (const std::size_t i : with_cores) {
      const auto elsewhere = [&](const Gpu* gpu) {
        return with_cores.size() > 1 && gpu->numa != run_.node.numa[i].id;
      };
      const auto own = std::ranges::stable_partition(left, elsewhere);
      draw_numa(i, i == with_cores.front());
      draw_gpus({own.begin(), own.end()});
      left.erase(own.begin(), own.end());
    }
    if (with_cores.empty() || !left.empty()) {
      branch(near_x);
      canvas_.box(near_x, y_, near_width, with_cores.empty() ? "CPUs" : "PCIe root",
                  "NUMA node unknown", with_cores.empty() ? blame({}) : Outcome::pass);
      y_ += row_height;
      draw_gpus(left);
    }
    draw_absent_gpus();
    draw_peer_bar();
    draw_memory_without_cores();
    draw_ports_and_mounts();
    canvas_.line(trunk_x, trunk_start_, trunk_x, trunk_end_, "plain");
    return canvas_.svg(y_ - 6);
  }

 private:
  static constexpr int first_top = 10;

  Outcome blame(const Component& part) const {
    const auto found = checks_.blamed.find(part);
    return found == checks_.blamed.end() ? Outcome::pass : found->second;
  }

  /// Of the cases that `which` takes, the one that says most, or null.
  const Check* best(const std::function<bool(const Check&)>& which) const {
    const Check* found = nullptr;
    for (const Check& check : checks_.all) {
      if (check.info == nullptr || !which(check)) continue;
      if (found == nullptr || tells_more(check, *found)) found = &check;
    }
    return found;
  }

  /// Joins the current row to the trunk, as far as `to`.
  void branch(int to) {
    trunk_end_ = y_ + box_height / 2;
    canvas_.line(trunk_x, trunk_end_, to, trunk_end_, "plain");
  }

  const Check* far_reads(int numa) const {
    return best(
        [&](const Check& c) { return c.info->is(family::cross_memory) && c.info->numa == numa; });
  }

  void draw_memory(const NumaNode& numa, const std::string& name) {
    canvas_.box(far_x, y_, far_width, name,
                numa.memory_bytes ? format_bytes(*numa.memory_bytes) : "size unknown",
                blame({id_key::numa, numa.id.value}));
  }

  void draw_numa(std::size_t place, bool is_first) {
    const NumaNode& numa = run_.node.numa[place];
    const int id = numa.id.value;
    if (!is_first) {
      const Wire wire = wire_of(far_reads(id));
      canvas_.line(trunk_x, trunk_end_, trunk_x, y_ + 22 + box_height / 2, wire.style);
      canvas_.label(trunk_x + 8, y_ + 10, bar_x - near_x,
                    fmt::format("between NUMA nodes: {}{}{}", wire.above,
                                wire.below.empty() ? "" : ", ", wire.below),
                    wire.style + " small");
      y_ += 22;
    }
    branch(near_x);
    const auto cpus = parse_number_list(run_.numa_cpus[place]).value_or(std::set<int>());
    const bool outside = run_.job_cpu_count > 0 && run_.job_cpus_on_numa[place] == 0;
    canvas_.box(near_x, y_, near_width, fmt::format("numa:{}, {}", id, counted(cpus.size(), "CPU")),
                outside ? "outside the job" : run_.node.cpu.model,
                outside ? Outcome::pass : blame({}));
    if (numa.memory_bytes != 0U) {
      canvas_.link(near_x + near_width, far_x, y_, wire_of(best([&](const Check& c) {
                     return c.listed && c.info->kind == Kind::host_memory && c.info->numa == id;
                   })));
      draw_memory(numa, "Memory");
    }
    y_ += row_height;
    trunk_start_ = trunk_end_;
  }

  void draw_memory_without_cores() {
    for (std::size_t i = 0; i < run_.node.numa.size(); ++i) {
      const NumaNode& numa = run_.node.numa[i];
      if (!run_.numa_cpus[i].empty() || numa.memory_bytes == 0U) continue;
      branch(trunk_x);
      canvas_.link(trunk_x, far_x, y_, wire_of(far_reads(numa.id.value)));
      draw_memory(numa, fmt::format("numa:{}, no cores", numa.id.value));
      y_ += row_height;
    }
  }

  /// Under the box of the row before. GPUs with one root port stand behind a switch.
  void draw_gpus(std::vector<const Gpu*> gpus) {
    const int from = y_ - row_height + box_height;
    int to = from;
    while (!gpus.empty()) {
      const Gpu* first = gpus.front();
      const auto others = std::ranges::stable_partition(gpus, [&](const Gpu* gpu) {
        return gpu == first || (!first->pcie.root_port.empty() && gpu->pci != first->pci &&
                                gpu->pcie.root_port == first->pcie.root_port);
      });
      const std::vector behind(gpus.begin(), others.begin());
      gpus.erase(gpus.begin(), others.begin());
      const int top = y_;
      for (const Gpu* gpu : behind)
        draw_gpu(*gpu, behind.size() > 1 ? switch_x + bar_width : root_x);
      const int bottom = y_ - row_height + box_height;
      to = (top + bottom) / 2;
      if (behind.size() == 1) continue;
      canvas_.bar(switch_x, top, bottom, "PCIe switch");
      canvas_.line(root_x, to, switch_x, to, "plain");
    }
    if (to > from) canvas_.line(root_x, from, root_x, to, "plain");
  }

  /// The slower direction of a GPU's large pinned copies.
  const Check* host_copy(int gpu) const {
    const Check* worst = nullptr;
    const auto weight = [](const Check& c) {
      return std::tuple(c.alarming(), c.measured(), c.measured() ? -c.figure->speed() : 0);
    };
    for (const Check& check : checks_.all) {
      if (check.info == nullptr || check.gpu != gpu) continue;
      if (!check.info->headline || !check.info->fills_link()) continue;
      if (worst == nullptr || weight(check) > weight(*worst)) worst = &check;
    }
    return worst;
  }

  /// A GPU's middle pair, as one bad GPU spoils a pair of every other. For that GPU, its worst.
  const Check* peer_copy(const Gpu& gpu) const {
    std::vector<const Check*> pairs;
    for (const Check& check : checks_.all) {
      if (check.info != nullptr && check.listed && check.info->kind == Kind::peer_copy &&
          check.info->involves(gpu.index.value) && (check.measured() || check.alarming()))
        pairs.push_back(&check);
    }
    if (pairs.empty()) return nullptr;
    std::ranges::stable_sort(pairs, {}, [](const Check* c) {
      return std::pair(!c->alarming(), c->measured() ? c->figure->speed() : 0);
    });
    const bool blamed = blame(analysis::gpu_component(gpu)) >= Outcome::warn;
    return pairs[blamed && pairs.front()->alarming() ? 0 : pairs.size() / 2];
  }

  bool has_nvlink() const {
    return std::ranges::any_of(gpus_, [](const Gpu* gpu) { return gpu->nvlinks_active > 0; });
  }

  void draw_gpu(const Gpu& gpu, int from) {
    const Check* copy = host_copy(gpu.index.value);
    const std::string link = gpu.host_link == "nvlink" ? "NVLink"
                             : copy != nullptr         ? trained_link(*copy->figure)
                                                       : "";
    canvas_.link(from, gpu_x, y_, wire_of(copy, link));
    const Component part = analysis::gpu_component(gpu);
    constexpr std::string_view maker = "NVIDIA ";
    canvas_.box(gpu_x, y_, gpu_width, part.text() + " " + gpu.pci,
                gpu.model.substr(gpu.model.starts_with(maker) ? maker.size() : 0), blame(part));
    if (gpus_.size() > 1) {
      const bool counted_links = has_nvlink() && gpu.nvlinks_active;
      canvas_.link(gpu_x + gpu_width, bar_x, y_,
                   wire_of(peer_copy(gpu),
                           counted_links ? counted(*gpu.nvlinks_active, "NVLink") + " up" : ""));
    }
    if (first_gpu_top_ == 0) first_gpu_top_ = y_;
    last_gpu_bottom_ = y_ + box_height;
    y_ += row_height;
  }

  void draw_peer_bar() {
    if (gpus_.size() < 2) return;
    canvas_.bar(bar_x, first_gpu_top_, last_gpu_bottom_, has_nvlink() ? "NVLink" : "Peer copies");
  }

  void draw_absent_gpus() {
    const auto absent = run_.node.gpus_installed.value_or(0) - std::ssize(gpus_);
    if (absent <= 0) return;
    branch(trunk_x);
    canvas_.link(trunk_x, gpu_x, y_, {});
    const bool missing = std::ranges::any_of(checks_.all, [&](const Check& check) {
      return gpus_.empty() && check.outcome == Outcome::fail && check.info != nullptr &&
             check.figure->error() == run_.node.no_gpus.error;
    });
    canvas_.box(gpu_x, y_, gpu_width, counted(absent, gpus_.empty() ? "GPU" : "more GPU"),
                gpus_.empty() ? run_.node.no_gpus.reason : "outside the job",
                missing ? Outcome::fail : Outcome::pass);
    y_ += row_height;
  }

  static std::string port_text(const Link& link) {
    if (link.up == false) return link.kind + ", down";
    return link.bits_per_second ? link.kind + ", " + format_si(*link.bits_per_second, "b/s")
                                : link.kind;
  }

  void draw_ports_and_mounts() {
    std::set<const Link*> used;
    for (const Mount& mount : run_.node.mounts) {
      const auto reads = [&](const Check& c) { return c.listed && c.info->path == mount.label; };
      const Check* read =
          best([&](const Check& c) { return reads(c) && c.info->is(family::sequential); });
      if (read == nullptr) read = best(reads);
      const Link* port =
          read != nullptr ? analysis::find_link(run_, read->figure->text(evidence::link)) : nullptr;
      branch(port != nullptr ? near_x : trunk_x);
      if (port != nullptr) canvas_.box(near_x, y_, near_width, port->name, port_text(*port));
      used.insert(port);
      canvas_.link(port != nullptr ? near_x + near_width : trunk_x, far_x, y_,
                   wire_of(read, mount.drive.empty() ? mount.transport : mount.drive));
      const Component part(id_key::path, mount.label);
      canvas_.box(far_x, y_, far_width, part.text(),
                  mount.type + " " + (mount.path.empty() ? mount.directory : mount.path),
                  blame(part));
      y_ += row_height;
    }
    for (const Port& port : run_.node.ports) {
      const Component part(id_key::port, port.name);
      const Check* loopback = best([&](const Check& c) {
        return c.part == part && c.info->is(family::loopback) && c.info->headline &&
               c.info->memory.empty();
      });
      const Link* link = analysis::find_link(run_, port.link);
      if (link == nullptr || (!port.active() && blame(part) < Outcome::warn)) continue;
      used.insert(link);
      branch(near_x);
      canvas_.box(near_x, y_, near_width, part.text(), port_text(*link), blame(part));
      canvas_.link(near_x + near_width, far_x, y_, wire_of(loopback, "loopback"));
      y_ += row_height;
    }
    std::map<std::string, std::vector<const Link*>> idle;
    for (const Link& link : run_.node.links) {
      if (!used.contains(&link)) idle[port_text(link)].push_back(&link);
    }
    for (const auto& [text, links] : idle) {
      branch(near_x);
      const std::string more =
          links.size() > 1 ? fmt::format(" and {} more", links.size() - 1) : "";
      canvas_.box(near_x, y_, near_width,
                  fitted(links.front()->name, more.empty() ? 40 : 10) + more, text);
      canvas_.link(near_x + near_width, far_x, y_, {});
      y_ += row_height;
    }
  }

  const results::Run& run_;
  std::vector<const Gpu*> gpus_;
  const NodeChecks& checks_;
  Canvas canvas_;
  int y_ = first_top;                             ///< The top of the next row.
  int trunk_start_ = first_top + box_height / 2;  ///< Below the last NUMA node with cores.
  int trunk_end_ = 0;
  int first_gpu_top_ = 0;
  int last_gpu_bottom_ = 0;
};

}  // namespace

std::string node_drawing(const analysis::FleetNode& node, const NodeChecks& checks) {
  return fmt::format(
      R"(<figure class="drawing">{}<figcaption>Each link has its measured rate, and that as a share of what it should give, or else the least that it should. A thick line was judged, a thin one had no reference or no test of its own, and a dashed one was not measured. A faulty link has a "!".</figcaption></figure>)",
      NodeDrawing(node, checks).draw());
}

std::string_view drawing_style() {
  return R"css(
.drawing { background: none; padding: 0; max-width: 620px; }
.drawing figcaption { font-weight: 400; color: var(--muted); margin-top: 8px; }
.drawing text { font: 12px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: var(--text); }
.drawing .small { font-size: 11px; } .drawing .small, .drawing text.unmeasured { fill: var(--muted); }
.drawing .name { font-weight: 700; } .drawing .middle { text-anchor: middle; }
.part rect { fill: var(--box); stroke: var(--muted); }
.wire { fill: none; stroke: var(--muted); } .wire.judged { stroke: var(--good); stroke-width: 3; }
.wire.unmeasured { stroke-dasharray: 4 4; }
.wire.faulty { stroke: var(--tone); stroke-width: 4; } .drawing text.faulty { fill: var(--tone); font-weight: 700; }
.part.faulty rect { stroke: var(--tone); stroke-width: 3; } .part.faulty rect.tag { fill: var(--tone); stroke: none; }
.drawing text.tag { fill: var(--page); font-size: 11px; font-weight: 700; }
)css";
}

}  // namespace nodegauge::report
