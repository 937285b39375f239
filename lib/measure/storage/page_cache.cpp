#include "measure/storage/page_cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/activity.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "node/binding.hpp"

namespace nodegauge::measure::storage {

bool takes_direct_reads(const node::Topology& topology, const Source& source,
                        std::span<const DataFile> files) {
  const std::uint64_t alignment = alignment_on(source.mount());
  const node::HostMemory buffer(topology, alignment, std::nullopt);
  for (const DataFile& file : files.first(std::min<std::size_t>(files.size(), 16))) {
    begin_step("opening a file under " + source.mount().directory);
    const FileDescriptor opened = open_untouched(file.path, O_DIRECT);
    if (opened && pread(opened.get(), buffer.bytes().data(), alignment, 0) >= 0) return true;
    if (errno == EINVAL || errno == EOPNOTSUPP) return false;
  }
  return true;
}

void evict(const Source& source, std::span<const DataFile> files) {
  if (source.request().dataset) return;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (i % 64 == 0) begin_step("dropping cached files under " + source.mount().directory);
    posix_fadvise(open_file(files[i], false).descriptor.get(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

std::vector<DataFile> load_into_cache(const Source& source, std::span<const DataFile> files) {
  const Seconds time = source.request().preparation;
  begin_step("caching files under " + source.mount().directory, time);
  const Instant end = after(time);
  const std::uint64_t room = host_memory_budget();
  std::vector<std::byte> buffer(mib);
  std::vector<DataFile> loaded;
  std::uint64_t total = 0;
  const auto enough = [&] { return total > 0 && (total >= room || Clock::now() >= end); };
  for (const DataFile& file : files) {
    if (enough()) break;
    const OpenFile opened = open_file(file, false);
    DataFile part = file;
    for (part.bytes = 0; opened.descriptor && part.bytes < file.bytes && !enough();) {
      throw_if_interrupted();
      const std::size_t wanted = std::min(mib, file.bytes - part.bytes);
      const std::size_t got = read_fully(opened, buffer.data(), part.bytes, wanted);
      part.bytes += got;
      total += got;
      if (got < wanted) break;
    }
    if (part.bytes > 0) loaded.push_back(std::move(part));
  }
  return loaded;
}

}  // namespace nodegauge::measure::storage
