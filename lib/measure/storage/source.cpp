#include "measure/storage/source.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"
#include "measure/storage/limits.hpp"
#include "measure/storage/scratch_files.hpp"
#include "node/binding.hpp"
#include "node/mounts.hpp"

namespace nodegauge::measure::storage {
namespace {

using Sources = std::map<std::pair<std::string, bool>, std::optional<Source>>;

auto limits_of(const FileSource& request) {
  return std::tie(request.scratch_bytes, request.scratch_files, request.preparation);
}

}  // namespace

Source& Source::of(SessionState& state, const FileSource& request) {
  if (request.scratch_bytes < 16 * mib || request.scratch_files < 32) {
    throw UsageError("scratch files need at least 16 MiB and 32 names");
  }
  require_within("the preparation in seconds", request.preparation.count(), least_seconds,
                 most_seconds);
  const node::Topology& topology = state.topology();
  begin_step("opening " + request.directory.string());
  std::optional<Source>& source = state.keep<Sources>()[{request.directory, request.dataset}];
  if (!source || limits_of(source->request_) != limits_of(request))
    source.emplace(topology, request);
  if (source->folder_) source->folder_->touch();
  return *source;
}

Source::Source(const node::Topology& topology, const FileSource& request)
    : topology_(topology),
      request_(request),
      mount_(request.dataset ? describe_dataset(request.directory)
                             : node::describe_mount(request.directory)) {}

void Source::make_folder() {
  if (folder_) return;
  clear_stale_scratch(mount_.directory);
  notice(fmt::format("writing up to {} of scratch files under {}, to be removed afterwards",
                     format_bytes(request_.scratch_bytes), mount_.directory));
  begin_step("making a folder under " + mount_.directory);
  folder_.emplace(mount_.directory);
}

const ScratchFolder& Source::emptied_folder() {
  if (failure_) throw Error(*failure_);
  make_folder();
  for (const DataFile& file : std::exchange(files_.large, {})) unlink(file.path.c_str());
  large_checked_ = {};
  return *folder_;
}

const std::vector<DataFile>& Source::prepared(std::vector<DataFile>& files,
                                              const std::function<std::vector<DataFile>()>& write) {
  if (request_.dataset) {
    if (!listed_) files_ = list_dataset(topology_, mount_, request_.preparation);
    listed_ = true;
    if (!files.empty()) return files;
    throw unavailable(errors::no_files, files_.why_none);
  }
  if (failure_) throw Error(*failure_);
  if (!files.empty()) return files;
  try {
    make_folder();
    files = write();
  } catch (const Error& error) {
    folder_.reset();
    failure_ = error;
    throw;
  } catch (const std::exception& error) {
    folder_.reset();
    failure_.emplace(errors::system, error.what());
    throw;
  }
  return files;
}

const std::vector<DataFile>& Source::large_files() {
  return prepared(files_.large,
                  [&] { return write_shards(topology_, *folder_, mount_, request_); });
}

const std::vector<DataFile>& Source::small_files() {
  return prepared(files_.small,
                  [&] { return write_small_files(topology_, *folder_, mount_, request_); });
}

std::string Source::tree() {
  if (request_.dataset) return mount_.directory;
  small_files();
  return folder_->path();
}

std::uint64_t Source::read_back(const std::vector<DataFile>& files, Seconds time) {
  if (request_.dataset) return 0;
  begin_step("checking the scratch files under " + mount_.directory, time);
  Place& place = &files == &files_.large ? large_checked_ : small_checked_;
  const Place first = place;
  const node::HostMemory buffer(topology_, mib, std::nullopt);
  const Instant end = after(time);
  std::uint64_t compared = 0;
  do {
    throw_if_interrupted();
    const DataFile& file = files[place.file];
    // GPFS heeds the flag only as a file is opened.
    OpenFile opened{&file, open_untouched(file.path, O_DIRECT), file.bytes};
    if (!opened.descriptor) opened = open_file(file, false);
    const std::size_t bytes = read_fully(opened, buffer.bytes().data(), place.offset,
                                         std::min(mib, file.bytes - place.offset));
    require_pattern(file, place.offset, buffer.bytes().first(bytes));
    compared += bytes;
    place.offset += bytes;
    if (place.offset == file.bytes) place = {.file = (place.file + 1) % files.size()};
  } while (Clock::now() < end && (place.file != first.file || place.offset != first.offset));
  return compared;
}

}  // namespace nodegauge::measure::storage
