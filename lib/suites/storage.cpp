#include <algorithm>
#include <array>

#include <nodegauge/storage.hpp>

#include "measure/storage/readers.hpp"
#include "schema/case_id.hpp"
#include "suites/catalogue.hpp"

namespace nodegauge::suites {
namespace {

/// Every node and job gets cases with 1 and with this many readers, so any two results compare.
constexpr int usual_readers = 4;
constexpr Seconds overhead{0.06};

CaseId id_of(const Mount& mount, const StorageRequest& request) {
  static constexpr std::array<ListedFamily, 4> by_workload{family::sequential, family::random,
                                                           family::small_files, family::scan};
  CaseId id(by_workload.at(static_cast<int>(request.workload)), {mount.label, request.readers});
  if (request.workload == Workload::scan) return id;
  if (request.block_bytes) id = id.with(id_key::block, *request.block_bytes);
  if (request.queue_depth) id = id.with(id_key::depth, *request.queue_depth);
  if (request.access == ReadAccess::cached) id = id.with(id_key::cache, word::warm);
  if (request.access == ReadAccess::buffered) id = id.with(id_key::io, "buffered");
  if (request.engine == ReadEngine::io_uring) return id;
  return id.with(id_key::engine, measure::storage::to_string(request.engine));
}

std::set<int> reader_counts(const Node& node, const Options& options) {
  if (!options.storage.readers.empty()) return options.storage.readers;
  std::set<int> counts{1, usual_readers};
  const auto cpus = static_cast<int>(node.job.cpus.size());
  if (options.profile != Profile::quick && cpus >= 16) counts.insert(16);
  if (options.profile == Profile::full) {
    for (int count = 2; count <= std::min(cpus, 64); count *= 2) counts.insert(count);
  }
  return counts;
}

/// The cases of one path.
class PathPlan {
 public:
  PathPlan(const Mount& mount, const Options& options, std::vector<Group>& groups)
      : mount_(mount), options_(options), files_(files_under(mount, options)), groups_(groups) {}

  bool is_dataset() const { return files_.dataset; }

  StorageRequest request(Workload workload, int readers) const {
    // Seconds for each workload, in quick, standard and full.
    static constexpr std::array<std::array<double, 3>, 4> seconds{
        {{0.3, 0.8, 2.5}, {0.2, 0.5, 1.5}, {0.2, 0.5, 1.5}, {0.1, 0.25, 0.8}}};
    const StorageOptions& chosen = options_.storage;
    const auto [quick, standard, full] = seconds.at(static_cast<int>(workload));
    return {
        .files = files_,
        .workload = workload,
        .readers = readers,
        .engine = chosen.engine.value_or(ReadEngine::io_uring),
        .access = chosen.access.value_or(ReadAccess::direct),
        .block_bytes = chosen.block_bytes,
        .queue_depth = chosen.queue_depth,
        .duration = chosen.read_time.value_or(Seconds(options_.by_profile(quick, standard, full)))};
  }

  void add(const StorageRequest& request, Rank rank) {
    Seconds estimate =
        request.duration * (request.workload == Workload::random ? 1.35 : 1.1) + overhead;
    const bool large =
        request.workload == Workload::sequential || request.workload == Workload::random;
    if (!std::exchange(large ? has_large_ : has_small_, true)) {
      estimate += files_.preparation / (large ? 1 : 2);
    }
    groups_.push_back(single(id_of(mount_, request), estimate, rank, [request](Session& session) {
      return measure_storage(session, request);
    }));
  }

  /// The same read in another way, unless the user has chosen one.
  void add_variant(Workload workload, ReadEngine engine, ReadAccess access) {
    if (options_.storage.engine || options_.storage.access) return;
    const std::set<int>& chosen = options_.storage.readers;
    StorageRequest variant = request(workload, chosen.empty() ? usual_readers : *chosen.rbegin());
    variant.engine = engine;
    variant.access = access;
    add(variant, Rank::lengthy);
  }

  /// They come last, as they take the room of the files that are read.
  void add_checkpoints() {
    std::set<int> counts = options_.storage.writers;
    if (counts.empty() && options_.profile != Profile::quick) counts = {1, usual_readers};
    if (is_dataset()) return;
    for (const int writers : counts) {
      const CheckpointRequest saved{.files = files_,
                                    .writers = writers,
                                    .duration = options_.storage.read_time.value_or(
                                        Seconds(options_.by_profile(0.5, 1.5, 6.0)))};
      groups_.push_back(single(
          CaseId(family::checkpoint, {mount_.label, writers}), 1.4 * saved.duration, Rank::lengthy,
          [saved](Session& session) { return measure_checkpoint(session, saved); }));
    }
  }

 private:
  const Mount& mount_;
  const Options& options_;
  FileSource files_;
  std::vector<Group>& groups_;
  bool has_large_ = false;
  bool has_small_ = false;
};

void plan_path(PathPlan& path, const std::set<int>& counts, Profile profile) {
  using enum Workload;
  const int usual = counts.contains(usual_readers) ? usual_readers : *counts.rbegin();
  const auto sweep = [&](Workload workload) {
    for (const int readers : counts) {
      const bool headline = workload == sequential && (readers == 1 || readers == usual);
      path.add(path.request(workload, readers), headline ? Rank::headline : Rank::detail);
    }
  };
  if (profile == Profile::quick) {
    sweep(sequential);
    path.add(path.request(small_files, usual), Rank::detail);
    return;
  }
  // Listing a data set for the other workloads would warm it up for the scan.
  if (path.is_dataset()) sweep(scan);
  for (const Workload workload : {sequential, random, small_files}) sweep(workload);
  if (!path.is_dataset()) sweep(scan);

  // A user's files are not dropped from the cache, so only their first buffered read is cold.
  if (path.is_dataset()) return;
  path.add_variant(sequential, ReadEngine::pread, ReadAccess::buffered);
  if (profile != Profile::full) return;
  path.add_variant(small_files, ReadEngine::pread, ReadAccess::buffered);
  for (const Workload workload : {sequential, random}) {
    path.add_variant(workload, ReadEngine::pread, ReadAccess::direct);
    path.add_variant(workload, ReadEngine::mmap, ReadAccess::buffered);
    path.add_variant(workload, ReadEngine::io_uring, ReadAccess::buffered);
    path.add_variant(workload, ReadEngine::io_uring, ReadAccess::cached);
  }
}

std::vector<Group> plan_storage(const Node& node, const Options& options) {
  std::vector<Group> groups;
  for (const Mount& mount : node.mounts) {
    PathPlan path(mount, options, groups);
    plan_path(path, reader_counts(node, options), options.profile);
    path.add_checkpoints();
  }
  return groups;
}

}  // namespace

const Suite storage_suite{
    .name = "storage",
    .summary =
        "Parallel file reads, with proof that they were cold and the link that carried them; "
        "checkpoint writes.",
    .example =
        "nodegauge-storage --path /scratch/$USER --benchmark_out=node.json\n"
        "nodegauge-storage --dataset /data/imagenet --readers 1,8 --benchmark_filter=small_files",
    .flags = {&path_flags, &storage_flags},
    .uses_paths = true,
    .plan = plan_storage,
    .clean_up = clear_scratch,
};

}  // namespace nodegauge::suites
