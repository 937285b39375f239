#include <fmt/format.h>

#include <algorithm>

#include "analysis/causes/rules.hpp"
#include "analysis/usual_facts.hpp"

namespace nodegauge::analysis::rules {
namespace {

/// The share of samples from which a throttling flag counts.
constexpr double often = 0.1;

/// A GPU under sustained load.
struct Load {
  const Reading& reading;
  const Gpu& gpu;
  std::optional<double> clock;  ///< As a share of the card's highest.

  double flag(const std::string& name) const {
    return reading.figure.number("throttled." + name).value_or(0);
  }
  std::optional<double> number(const char* name) const { return reading.figure.number(name); }

  /// Slower than other cards or, where all are alike, held below `share` of the highest clock.
  bool lost(double share) const { return reading.loss || (clock && *clock < share); }
  double ratio() const { return reading.loss ? reading.ratio : *clock; }
  Severity severity() const {
    return reading.loss.value_or(clock < 0.6 ? Severity::fail : Severity::warn);
  }
  bool hot() const {
    return flag("thermal") >= often || (flag("hardware") >= often && number("celsius") >= 85);
  }
  bool at_power_limit() const {
    const auto watts = number("watts");
    if (!watts || !gpu.power_limit_watts) return flag("power_cap") >= often;
    return *watts >= (flag("power_cap") >= often ? 0.75 : 0.95) * *gpu.power_limit_watts;
  }

  /// "it ran at 430 of 1980 MHz, 87 C and 260 W, and compute ... gave ...".
  std::string state() const {
    std::string text;
    if (clock) text = fmt::format("{:.0f} of {} MHz", *number("sm_mhz"), *gpu.max_sm_mhz);
    for (const auto& [name, unit] : {std::pair("celsius", "C"), std::pair("watts", "W")}) {
      if (number(name))
        text += fmt::format("{}{:.0f} {}", text.empty() ? "" : ", ", *number(name), unit);
    }
    const std::string loss = reading.loss ? describe_loss(reading) : "it gave " + shown(reading);
    return text.empty() ? loss : fmt::format("at {}, {}", text, loss);
  }
};

std::vector<Load> open_loads(const Examination& exam) {
  std::vector<Load> loads;
  for (const Reading& reading : exam.readings) {
    if (reading.info->kind != Kind::gpu_compute || reading.gpu == nullptr) continue;
    Load load{reading, *reading.gpu};
    if (load.number("sm_mhz") > 0 && load.gpu.max_sm_mhz > 0) {
      load.clock = *load.number("sm_mhz") / *load.gpu.max_sm_mhz;
    }

    if (!reading.explained && reading.info->plain) loads.push_back(load);
  }
  return loads;
}

void report(Examination& exam, const Load& load, const char* cause, Severity severity,
            const std::string& why, const char* action) {
  exam.report({.cause = cause,
               .component = gpu_component(load.gpu),
               .severity = severity,
               .lead = &load.reading,
               .ratio = severity == Severity::info ? *load.clock : load.ratio(),
               .evidence = fmt::format("{}: {}.", why, load.state()),
               .action = action},
              severity == Severity::info ? Which() : on_gpu(load.gpu.index.value));
}

}  // namespace

void gpu_power_brake(Examination& exam) {
  for (const Load& load : open_loads(exam)) {
    const double share = std::max(load.flag("power_brake"), load.hot() ? 0 : load.flag("hardware"));
    if (share < often || !load.lost(0.85)) continue;
    report(exam, load, "gpu_power_brake", load.severity(),
           fmt::format("the board braked the GPU in {} of samples", percent(share)),
           "Have the power supplies and the GPU's power cables checked; the BMC's log says what "
           "asked for the brake.");
  }
}

void gpu_thermal(Examination& exam) {
  for (const Load& load : open_loads(exam)) {
    if (!load.hot() || !load.lost(0.8)) continue;
    // A card that draws all its power and keeps up with the others has lost nothing to heat.
    if (!load.reading.loss && load.flag("power_cap") > load.flag("thermal") &&
        load.at_power_limit())
      continue;
    report(exam, load, "gpu_thermal", load.severity(),
           fmt::format("heat slowed the GPU in {} of samples",
                       percent(std::max(load.flag("thermal"), load.flag("hardware")))),
           "Have the fans, the airflow and the seating of this GPU's heat sink checked.");
  }
}

void gpu_power_limit(Examination& exam) {
  for (const Load& load : open_loads(exam)) {
    const auto limit = load.gpu.power_limit_watts;
    if (!limit || !load.at_power_limit()) continue;
    const double standard = load.gpu.default_power_limit_watts.value_or(0);
    const double elsewhere =
        usual_number(exam.type, usual::power_limit, load.gpu.model).value_or(0);
    const bool below_peers = *limit < 0.97 * elsewhere;
    if ((below_peers && load.reading.loss) || (*limit < 0.97 * standard && load.lost(0.85))) {
      // A limit that the whole type has is someone's choice, and cannot explain a slower card.
      const bool own_loss = load.reading.loss && !below_peers && exam.type.nodes.size() > 1 &&
                            load.reading.reference == Reference::peers;
      if (own_loss) continue;
      report(exam, load, "gpu_power_limit", below_peers ? load.severity() : Severity::warn,
             fmt::format("the power limit is {:.0f} W, not the {} {:.0f} W", *limit,
                         below_peers ? "usual" : "default", below_peers ? elsewhere : standard),
             "Ask whether the limit is meant; `nvidia-smi --power-limit` restores it, as root.");
    } else if (!load.reading.loss && load.lost(0.85)) {
      report(exam, load, "gpu_power_limit", Severity::info,
             fmt::format("the card's default limit of {:.0f} W holds its clock down", *limit),
             "Nothing to repair: this is how the card runs under full load.");
    }
  }
}

void gpu_clock_stuck(Examination& exam) {
  for (const Load& load : open_loads(exam)) {
    if (!load.clock) continue;
    // A card that reports no limit may well be at it, but not at a fraction of its clock.
    const bool known_limit = load.gpu.power_limit_watts && load.number("watts");
    if (load.at_power_limit() && (known_limit || *load.clock > 0.25)) continue;
    const double elsewhere = usual_number(exam.type, usual::sm_mhz, load.gpu.model).value_or(0);
    const bool matches_loss =
        load.reading.loss && *load.number("sm_mhz") < elsewhere * (1 + load.reading.ratio) / 2;
    // Application clocks can be set this far below the highest, but they raise no flag.
    const double lowest_setting =
        load.flag("power_cap") >= often &&
                load.number("watts") < 0.5 * load.gpu.power_limit_watts.value_or(0)
            ? 0.8
            : 0.55;
    if (!matches_loss && *load.clock > lowest_setting) continue;
    report(exam, load, "gpu_clock_stuck", load.severity(),
           "the clock stayed low with neither heat nor power at a limit",
           "Have locked clocks reset (`nvidia-smi --reset-gpu-clocks`); if it stays, reset the GPU "
           "or power the node off and on.");
  }
}

void gpu_shared(Examination& exam) {
  constexpr const char* action =
      "Run again when the GPU is idle; `nvidia-smi` lists the processes that use it.";
  for (const Gpu* gpu : exam.gpus) {
    const int index = gpu->index.value;
    const Reading* lead = exam.worst([&](const Reading& r) {
      return r.info->gpu == index && !r.info->other_gpu && r.gpu && r.gpu->other_processes > 0;
    });
    if (lead != nullptr) {
      exam.report({.cause = "gpu_shared",
                   .component = gpu_component(*gpu),
                   .lead = lead,
                   .evidence = fmt::format("other processes ({}) were using the GPU: {}.",
                                           *lead->gpu->other_processes, describe_loss(*lead)),
                   .action = action},
                  on_gpu(index));
      continue;
    }
    Diagnosis left_out{.cause = "gpu_shared",
                       .component = gpu_component(*gpu),
                       .severity = Severity::info,
                       .evidence = "another process was using the GPU, so it was not measured.",
                       .action = action};
    for (const Figure& gap : exam.gaps) {
      if (gap.error() == "gpu_busy" && describe_case(gap.id()).gpu == index &&
          !describe_case(gap.id()).other_gpu) {
        left_out.cases.push_back(gap.id());
      }
    }
    if (!left_out.cases.empty()) exam.report(std::move(left_out));
  }
}

void gpu_memory_errors(Examination& exam) {
  for (const Reading& reading : exam.readings) {
    if (reading.info->kind != Kind::gpu_compute) continue;
    const double uncorrected = reading.figure.number("new_memory_errors").value_or(0);
    const double corrected = reading.figure.number("new_corrected_errors").value_or(0);
    if (uncorrected <= 0 && corrected <= 0) continue;
    const bool bad = uncorrected > 0;
    exam.report(
        {.cause = "gpu_memory_errors",
         .component = reading.info->component(),
         .severity = bad ? Severity::fail : Severity::info,
         .evidence = fmt::format("the count of {} memory errors rose by {:.0f} under load.",
                                 bad ? "uncorrected" : "corrected", bad ? uncorrected : corrected),
         .action = bad ? "Drain the node, and have the GPU reset; if errors return, it "
                         "needs replacing."
                       : "No data was harmed. Watch whether the count keeps rising.",
         .cases = {reading.info->id}});
  }
}

}  // namespace nodegauge::analysis::rules
