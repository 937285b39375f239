#include "run/result_saver.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "results/output_file.hpp"
#include "schema/errors.hpp"

namespace nodegauge::run {
namespace {

namespace fs = std::filesystem;

std::string stem_for(const results::Result& result) {
  std::string stem = result.node.name.substr(0, 100);
  for (char& c : stem) c = is_label({&c, 1}) ? c : '_';
  if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem.insert(0, "node");
  return stem + "-" + result.run_id;
}

fs::path choose_file(const fs::path& out, const std::string& stem,
                     const std::vector<fs::path>& inputs) {
  std::error_code error;
  const bool is_folder =
      fs::exists(out, error) ? fs::is_directory(out, error) : !out.has_extension();
  fs::path file = out;
  if (is_folder) {
    fs::create_directories(out, error);
    if (error)
      throw UsageError(fmt::format("--out: cannot make {}: {}", out.string(), error.message()));
    file = out / (stem + ".json");
    for (int n = 2; fs::exists(file, error); ++n) file = out / fmt::format("{}-{}.json", stem, n);
  }
  results::require_output("--out", file, results::Output::result, inputs);
  return file;
}

}  // namespace

struct ResultSaver::Shared {
  std::string out;
  std::string stem;
  std::vector<fs::path> inputs;

  std::mutex mutex;
  std::condition_variable changed;
  fs::path file;
  bool chosen = false;
  bool last = false;  ///< No further version will come.
  bool done = false;
  std::shared_ptr<const Value> newest;
  std::string trouble;

  /// Runs `work` without the lock, and notes how it went.
  template <class Work>
  void unlocked(std::unique_lock<std::mutex>& lock, Work work) {
    std::string failure;
    lock.unlock();
    try {
      work();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    lock.lock();
    trouble = failure;
  }

  void serve() {
    std::unique_lock lock(mutex);
    fs::path target;
    bool stream = false;  // A pipe or a terminal gets the last version only.
    unlocked(lock, [&] {
      target = choose_file(out, stem, inputs);
      stream = is_stream(target);
    });
    file = target;
    chosen = true;
    changed.notify_all();
    for (std::shared_ptr<const Value> written; !file.empty();) {
      changed.wait(lock, [&] { return last || (newest != written && !stream); });
      if (newest == written) break;
      written = newest;
      unlocked(lock, [&] { replace_file(target, to_json(*written)); });
    }
    done = true;
    changed.notify_all();
  }
};

ResultSaver::ResultSaver(const std::string& out, std::vector<fs::path> inputs,
                         const results::Result& result, Seconds patience)
    : shared_(std::make_shared<Shared>()) {
  shared_->out = out;
  shared_->inputs = std::move(inputs);
  shared_->stem = stem_for(result);
  // Detached: a thread that is stuck on a mount cannot be joined.
  std::thread([shared = shared_] { shared->serve(); }).detach();
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, patience, [&] { return shared_->chosen; });
  if (shared_->chosen && shared_->file.empty()) throw UsageError(shared_->trouble);
}

ResultSaver::~ResultSaver() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->last = true;
  shared_->changed.notify_all();
}

void ResultSaver::save(const results::Result& result) {
  const auto document = std::make_shared<const Value>(to_value(result));
  const std::scoped_lock lock(shared_->mutex);
  // Copied, not moved: UBSan needs free descriptors to check the first copy of such a pointer, and
  // the thread may make its own just when a child's start has taken the last.
  shared_->newest = document;
  shared_->changed.notify_all();
}

ResultSaver::Saved ResultSaver::finish(Seconds patience) {
  std::unique_lock lock(shared_->mutex);
  shared_->last = true;
  shared_->changed.notify_all();
  const bool done = shared_->changed.wait_for(lock, patience, [&] { return shared_->done; });
  if (done && shared_->trouble.empty()) return {shared_->file};

  const Saved rescued{fs::temp_directory_path() / ("nodegauge-" + shared_->stem + ".json"),
                      done ? shared_->trouble : "no answer while writing to " + shared_->out};
  try {
    replace_file(rescued.file, to_json(*shared_->newest));
  } catch (const Error& error) {
    throw Error(errors::system, fmt::format("{}, and {}", rescued.trouble, error.what()));
  }
  return rescued;
}

}  // namespace nodegauge::run
