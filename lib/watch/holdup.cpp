#include "watch/holdup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/assessment.hpp"
#include "base/units.hpp"

namespace nodegauge::watch {
namespace {

using analysis::percent;

// The limits of this file are guesses, tried on the jobs of scripts/check_answers.py.
constexpr double mostly = 0.6;         ///< Of a process's time.
constexpr double notable_bytes = 1e6;  ///< A second.
/// Below these sizes, opening and calling cost more than the bytes do, even on a local disk.
constexpr double small_file = 256e3;
constexpr double small_read = 16e3;

/// The size of the job's files, if enough were seen and its reads bear that out.
std::optional<double> usual_file_bytes(const Task& task, double rate, double calls) {
  constexpr int enough = 3;
  const DataFiles& files = task.tally.files;
  const bool fits = files.median_bytes > 0 && calls > 0 && rate / calls <= 2 * *files.median_bytes;
  return files.seen >= enough && fits ? files.median_bytes : std::nullopt;
}

/// The reads of a worker's own rank, or else of its task.
struct Reads {
  explicit Reads(const Worker& worker)
      : task(*worker.task),
        rate(worker.rank != nullptr ? worker.rank->read_rate.or_zero()
                                    : read_rate_of(*worker.host)),
        calls((worker.rank != nullptr ? worker.rank->read_calls : worker.host->read_calls)
                  .or_zero()) {}

  bool are_small() const {
    constexpr double some_calls = 20;
    constexpr double more_than_imports = 1000;
    const auto file = usual_file_bytes(task, rate, calls);
    if (file && *file < small_file) return calls >= some_calls;
    return calls >= (file ? some_calls : more_than_imports) && rate / calls < small_read;
  }
  std::string words() const { return reading_words(task, rate, calls); }

  const Task& task;
  double rate;
  double calls;
};

std::string loaders_words(const Worker& worker) {
  const double count = std::round(worker.loaders());
  return count <= 1 ? "its one loader" : fmt::format("its {:.0f} loaders", count);
}

std::string cpus_used(const HostLoad& load) {
  return fmt::format("used {:.1f} of {:.3g} CPUs", load.cores.or_zero(), load.capacity.or_zero());
}

Holdup held_by_storage(const Worker& worker, const std::string& sign) {
  const Reads reads(worker);
  const bool shared = worker.task->tally.files.mount.shared == true;
  const double written = worker.host->write_rate.or_zero();
  if (written > reads.rate) {
    return {&holdup::storage, fmt::format("{} and wrote {}", sign, format_si(written, "B/s")),
            "Write less often, or from a thread of its own."};
  }
  const std::string evidence =
      worker.task->tally.reads_known ? fmt::format("{} and {}", sign, reads.words()) : sign;
  if (reads.are_small()) {
    return {&holdup::small_files, evidence,
            fmt::format("Pack the data into large files (tar shards, WebDataset, LMDB), and read "
                        "those in large pieces{}.",
                        shared ? ", or copy it to a local disk first" : "")};
  }
  return {&holdup::storage, evidence,
          shared ? "Copy the data to a local disk, or read with more loaders."
                 : "Read with more loaders, so that more reads are under way."};
}

/// Why a task that wants more CPU time gets none. Empty if it could have more.
std::optional<Holdup> short_of_cpus(const Worker& worker) {
  constexpr double notable = 0.25;
  const HostLoad& load = *worker.host;
  const double capacity = load.capacity.or_zero();
  const double cores = load.cores.or_zero();
  if (capacity <= 0) return std::nullopt;
  if (load.throttled.value() >= notable &&
      std::max(load.any_runnable.or_zero(), cores / capacity) >= 0.5) {
    return Holdup{&holdup::quota,
                  fmt::format("the job ran out of its quota of {:.3g} CPUs in {} of periods",
                              load.quota.or_zero(), percent(load.throttled.or_zero())),
                  "Ask for more CPUs."};
  }
  const double queued = load.queued.or_zero();
  const double wanted = queued + load.running.or_zero();
  if (queued > notable && queued >= notable * wanted &&
      load.foreign_cpus.value() >= notable * capacity) {
    const std::string& busiest = worker.task->tally.busiest_neighbour;
    return Holdup{&holdup::crowded,
                  fmt::format("the job queued for a CPU for {} of the time that it wanted one, as "
                              "other processes used {:.1f} of its {:.3g} CPUs{}",
                              percent(queued / wanted), load.foreign_cpus.or_zero(), capacity,
                              busiest.empty() ? "" : ", above all " + busiest),
                  "Ask for cores of your own (`--exclusive`), or tell the administrators that jobs "
                  "are not kept to theirs."};
  }
  if (cores >= 0.85 * capacity)
    return Holdup{&holdup::few_cpus, "the job " + cpus_used(load), "Ask for more CPUs."};
  return std::nullopt;
}

/// A loader that spends this little CPU time on each read does little else than read.
bool only_reads(const Worker& worker, double cpus) {
  constexpr double seconds_per_call = 200e-6;
  constexpr double notable_cpus = 0.3;
  const Reads reads(worker);
  return reads.are_small() && reads.calls * seconds_per_call >= std::max(cpus, notable_cpus);
}

Holdup held_by_loaders(const Worker& worker) {
  const std::string loaders = loaders_words(worker);
  const double cpu = worker.loaders_on_cpu();
  const double io = worker.loaders_in_io();
  const double timer = worker.loaders_on_timer();
  if (timer > std::max(cpu, io)) {
    return {&holdup::sleeping,
            fmt::format("{} slept on a timer for {} of the time", loaders, percent(timer)),
            "Look in the data set's code for a sleep, a retry or a rate limit. More CPUs will not "
            "help."};
  }
  const auto shortage = cpu > io ? short_of_cpus(worker) : std::nullopt;
  if (shortage && shortage->is(holdup::crowded)) return *shortage;
  if (io >= cpu ||
      (io + cpu >= mostly && only_reads(worker, worker.rank->loaders.cpus.or_zero()))) {
    return held_by_storage(worker, fmt::format("{} spent {} of the time on reading", loaders,
                                               percent(std::min(1.0, io + cpu))));
  }
  if (shortage) return *shortage;
  constexpr double margin = 1.2;
  const double wanted =
      std::ceil(margin * std::round(worker.loaders()) / std::max(worker.busy, 0.1));
  return {&holdup::few_loaders,
          fmt::format("{} computed for {} of the time, and the job {}", loaders, percent(cpu),
                      cpus_used(*worker.host)),
          fmt::format("Use about {:.0f} loaders (`num_workers`) for each GPU, with a CPU for each.",
                      wanted)};
}

/// From the whole task's threads, for a program whose loaders are threads or are not known.
Holdup held_by_threads(const Worker& worker) {
  const HostLoad& load = *worker.host;
  const double cores = load.cores.or_zero();
  const double blocked = load.blocked.or_zero();
  double spinning = 0;
  for (const GpuTally& gpu : worker.task->tally.gpus) spinning += gpu.in_use.busy.or_zero();
  const double working = std::max(0.0, cores - spinning) / std::max(1 - worker.busy, 0.1);
  const bool computes = working >= mostly || worker.trainer_on_cpu() >= mostly;

  const auto shortage = short_of_cpus(worker);
  if (shortage && (computes || !shortage->is(holdup::few_cpus))) return *shortage;
  if (load.any_blocked.value() >= 0.2 && blocked >= 0.3 && blocked >= 0.5 * (cores - spinning))
    return held_by_storage(worker,
                           fmt::format("the job had {:.1f} threads blocked on I/O", blocked));
  if (worker.trainer_on_timer() >= mostly && !computes && Reads(worker).rate < notable_bytes) {
    return {
        &holdup::sleeping,
        fmt::format("it slept on a timer for {} of that time", percent(worker.trainer_on_timer())),
        "Look in its code for a sleep, a retry or a rate limit. More CPUs will not help."};
  }
  const double runnable = load.runnable.or_zero() - spinning;
  if (load.any_runnable.value() >= mostly && runnable >= std::max(mostly, 1.5 * cores)) {
    return {&holdup::few_cpus,
            fmt::format("the job {}, with {:.1f} threads ready to run", cpus_used(load), runnable),
            "Give it CPUs of its own, or more of them."};
  }
  const std::string used = "the job " + cpus_used(load);
  if (computes && only_reads(worker, cores - spinning)) return held_by_storage(worker, used);
  if (computes) {
    return {
        &holdup::host_code, used,
        worker.loaders_on_cpu() >= 0.01 && worker.trainer_on_cpu() >= mostly
            ? "Its loaders keep up. Profile the training loop for Python code, small kernels and "
              "calls such as `.item()`."
            : "Profile it, or spread that work over more workers (`num_workers`)."};
  }
  if (std::max(Reads(worker).rate, load.write_rate.or_zero()) >= notable_bytes)
    return held_by_storage(worker, used);
  return {
      &holdup::waiting,
      worker.task->tally.reads_known ? fmt::format("{} and {}", used, Reads(worker).words()) : used,
      "Look for a wait on the network, a lock or another process: `py-spy dump` shows where."};
}

}  // namespace

double read_rate_of(const HostLoad& load) {
  return Counters{.read_bytes = load.read_rate.or_zero(),
                  .storage_bytes = load.storage_rate.or_zero(),
                  .read_calls = load.read_calls.or_zero()}
      .taken_bytes();
}

std::string reading_words(const Task& task, double rate, double calls) {
  constexpr double large_file = 16e6;
  std::string text = "read " + format_si(rate, "B/s");
  if (const auto file = usual_file_bytes(task, rate, calls); file && *file < large_file) {
    text += fmt::format(" in {} files (about {:.0f} a second, {} a read)", format_si(*file, "B"),
                        rate / *file, format_si(rate / calls, "B"));
  } else if (calls >= 1) {
    text += fmt::format(" at {} a read", format_si(rate / calls, "B"));
  }
  return text + source_words(task);
}

std::string source_words(const Task& task) {
  const Mount& mount = task.tally.files.mount;
  if (mount.directory.empty()) return "";
  if (mount.type.empty()) return " from " + mount.directory;
  return fmt::format(" from {} ({}{})", mount.directory, mount.shared == false ? "local " : "",
                     mount.type);
}

Holdup holdup_of(const Worker& worker) {
  constexpr double saturated = 0.7;
  return worker.loaders_occupied() >= saturated ? held_by_loaders(worker) : held_by_threads(worker);
}

}  // namespace nodegauge::watch
