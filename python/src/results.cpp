#include <nodegauge/preflight.hpp>
#include <nodegauge/run.hpp>

#include "record.hpp"

namespace nodegauge::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Released = nb::call_guard<nb::gil_scoped_release>;

/// A row for each case. Another program's file lists its cases only among its benchmarks.
Rows case_rows(const RunResult& result) {
  const Value& ours = result.document["nodegauge"];
  Facts cases = ours["cases"].facts();
  Facts units;
  for (const Value& row : result.document["benchmarks"].list()) {
    const std::string name = row["run_name"].text().value_or(row["name"].text().value_or(""));
    if (!ours.known()) cases.set(name, Facts{{"status", "ok"}});
    if (row["bytes_per_second"].known()) units.set(name, "bytes/s");
    if (row["items_per_second"].known()) units.set(name, "items/s");
  }
  const std::string node = result.node().name;
  nb::list rows;
  for (const auto& [id, entry] : cases.entries()) {
    const auto figure = result.figure(id);
    // A benchmark's name is its case's id, and then Google Benchmark's own settings.
    const auto unit =
        std::ranges::find_if(units.entries(), [&, &own = id](const Facts::Entry& each) {
          return (each.first + "/").starts_with(own + "/");
        });
    const nb::dict row;
    row["node"] = to_text(node);
    row["started"] = to_python(result.document["context"]["date"]);
    if (ours["started"].known()) row["started"] = to_python(ours["started"]);
    row["case"] = to_text(id);
    row["status"] = to_python(entry["status"]);
    row["value"] = figure;
    row["unit"] = to_python(!figure ? Value() : unit == units.entries().end() ? "s" : unit->second);
    row["reason"] = to_python(entry["reason"]);
    rows.append(row);
  }
  return nb::borrow<Rows>(rows);
}

template <class Report>
Rows finding_rows(const Report& report) {
  return nb::borrow<Rows>(plain(nb::cast(report.findings, nb::rv_policy::copy)));
}

void bind_verdict(nb::module_& module) {
  nb::enum_<Severity>(module, "Severity", nb::is_arithmetic(), "They compare: fail > warn > info.")
      .value("info", Severity::info)
      .value("warn", Severity::warn)
      .value("fail", Severity::fail);
  // clang-format off
  Record<Finding>(module, "Finding", "One fault of one node.")
      ("node", &Finding::node)("component", &Finding::component)
      ("severity", &Finding::severity)("cause", &Finding::cause)
      ("ratio", &Finding::ratio)("evidence", &Finding::evidence)
      ("action", &Finding::action)("pci", &Finding::pci)
      ("uuid", &Finding::uuid)("cases", &Finding::cases)
      ("history", &Finding::history)("reference", &Finding::reference)
      ("status", &Finding::status)("measured", &Finding::measured)
      ("peer", &Finding::peer);
  Record<Group>(module, "Group", "The nodes of one type.")
      ("type", &Group::type)("nodes", &Group::nodes);
  Record<Coverage>(module, "Coverage", "With nothing judged, no finding says nothing.")
      ("judged", &Coverage::judged)("skipped", &Coverage::skipped)
      ("no_reference", &Coverage::no_reference);
  Record<UnreadFile>(module, "UnreadFile", "One that was not read in full.")
      ("file", &UnreadFile::file)("reason", &UnreadFile::reason);
  Record<Unchecked>(module, "Unchecked", "What the results say nothing about.")
      ("what", &Unchecked::what)("reason", &Unchecked::reason)
      ("nodes", &Unchecked::nodes);
  Record<NodeDate>(module, "NodeDate", "How recent a node's results are.")
      ("node", &NodeDate::node)("measured", &NodeDate::measured)
      ("by_file", &NodeDate::by_file);
  Record<Verdict>(module, "Verdict", "What `nodegauge compare` says.")
      ("groups", &Verdict::groups)("findings", &Verdict::findings)
      ("accepted", &Verdict::accepted)("coverage", &Verdict::coverage)
      ("unread", &Verdict::unread)("unchecked", &Verdict::unchecked)
      ("fixed", &Verdict::fixed)("dates", &Verdict::dates)("unjudged", &Verdict::unjudged)
      .methods().def("rows", finding_rows<Verdict>, "A dict for each finding.");
  Record<PreflightReport>(module, "PreflightReport", "Findings, worst first.")
      ("findings", &PreflightReport::findings)("measured", &PreflightReport::measured)
      ("unchecked", &PreflightReport::unchecked)
      .methods().def("rows", finding_rows<PreflightReport>, "A dict for each finding.");
  Record<RunResult>(module, "RunResult", "A result file in memory.")
      ("document", &RunResult::document)("file", &RunResult::file)
      ("cut_off", &RunResult::cut_off)
      .methods().def_prop_ro("node", &RunResult::node, nb::rv_policy::move)
      .def("figure", &RunResult::figure, "case_id"_a, "Bytes or items per second, or else seconds.")
      .def("rows", case_rows, "A dict for each case.");
  Record<RunReport>(module, "RunReport", "A run and its verdict.")
      ("result", &RunReport::result)("verdict", &RunReport::verdict)
      ("save_trouble", &RunReport::save_trouble);
  // clang-format on
  nb::class_<JudgeOptions>(module, "JudgeOptions",
                           "The flags of `nodegauge compare` of these names.")
      .def(
          "__init__",
          [](JudgeOptions* self, const std::optional<Path>& baseline,
             const std::optional<Path>& types, const std::optional<Path>& accept,
             const std::optional<Path>& parts, const std::string& expect) {
            new (self) JudgeOptions{baseline.value_or(""), types.value_or(""), accept.value_or(""),
                                    parts.value_or(""), expect};
          },
          nb::kw_only(), "baseline"_a = nb::none(), "types"_a = nb::none(), "accept"_a = nb::none(),
          "parts"_a = nb::none(), "expect"_a = "");
}

RunReport run(const std::vector<std::string>& suites, const std::vector<std::string>& flags,
              std::optional<Seconds> time_limit, Seconds patience, const std::optional<Path>& out,
              const std::optional<JudgeOptions>& references, const std::vector<Path>& programs,
              const std::optional<decltype(RunOptions::progress)>& progress,
              const std::optional<decltype(RunOptions::notice)>& notice) {
  // The run clears up, and then throws what a handler of Python's has raised.
  const auto cancelled = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return false;
  };
  return run_profile({suites, flags, time_limit, patience, out.value_or(""),
                      references.value_or(JudgeOptions()), progress.value_or(nullptr),
                      notice.value_or(nullptr), cancelled, programs});
}

}  // namespace

void bind_results(nb::module_& module) {
  bind_verdict(module);
  module.def(
      "preflight",
      [](const std::optional<Path>& dataset, std::optional<int> cuda_device, Seconds deadline) {
        return preflight({cuda_device, dataset.value_or(""), deadline});
      },
      "dataset"_a = nb::none(), nb::kw_only(), "cuda_device"_a = nb::none(),
      "deadline"_a = PreflightOptions().deadline, Released(),
      "A short look at the caller's GPU and data. It returns by the deadline.");
  module.def("run_profile", run, nb::kw_only(), "suites"_a = nb::tuple(), "flags"_a = nb::tuple(),
             "time_limit"_a = nb::none(), "patience"_a = RunOptions().patience,
             "out"_a = nb::none(), "references"_a = nb::none(), "programs"_a = nb::tuple(),
             "progress"_a = nb::none(), "notice"_a = nb::none(), Released(),
             "Measures this node in children and judges it, as `nodegauge run` does.");
  module.def("load_result", load_result, "file"_a, Released(),
             "Reads a result, or any Google Benchmark JSON.");
  module.def("save_result", save_result, "result"_a, "file"_a, Released(),
             "Writes `file` in one step. It replaces nothing but another result.");
  module.def(
      "judge",
      [](const std::vector<Path>& paths, const std::optional<JudgeOptions>& options) {
        return judge(paths, options.value_or(JudgeOptions()));
      },
      "paths"_a, "options"_a = nb::none(), Released(),
      "Judges result files, other tools' output, and folders of them.");
  module.def(
      "judge_results",
      [](const std::vector<RunResult>& results, const std::optional<JudgeOptions>& options) {
        return judge_results(results, options.value_or(JudgeOptions()));
      },
      "results"_a, "options"_a = nb::none(), Released(), "The same for results in memory.");
}

}  // namespace nodegauge::python
