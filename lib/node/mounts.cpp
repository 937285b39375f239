#include "node/mounts.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "node/drives.hpp"
#include "node/system_files.hpp"
#include "node/transport.hpp"

namespace nodegauge::node {
namespace {

/// The kernel writes a space, tab, newline or backslash as three octal digits.
std::string unescaped(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    const std::string_view digits = field.substr(i + 1, 3);
    if (field[i] == '\\' && digits.size() == 3 &&
        digits.find_first_not_of("01234567") == std::string_view::npos) {
      text += static_cast<char>((digits[0] - '0') * 64 + (digits[1] - '0') * 8 + (digits[2] - '0'));
      i += 3;
    } else {
      text += field[i];
    }
  }
  return text;
}

/// "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS". SOURCE may be empty.
std::optional<MountEntry> parse_mountinfo(std::string_view line) {
  const auto dash = line.find(" - ");
  if (dash == std::string_view::npos) return std::nullopt;
  const auto front = words(line.substr(0, dash));
  const auto back = split(line.substr(dash + 3), ' ');
  if (front.size() < 6 || back.size() < 3) return std::nullopt;
  std::string options(front[5]);
  // Both lists start with rw or ro, and either can make the mount read-only.
  if (back[2].starts_with("ro") && options.starts_with("rw")) options[1] = 'o';
  if (const auto comma = back[2].find(','); comma != std::string_view::npos) {
    options += back[2].substr(comma);
  }
  return MountEntry{parse_number<int>(front[0]),
                    {.path = unescaped(front[4]),
                     .type = std::string(back[0]),
                     .source = unescaped(back[1]),
                     .options = std::move(options)},
                    std::string(front[2])};
}

/// "SOURCE POINT TYPE OPTIONS 0 0".
std::optional<MountEntry> parse_mounts(std::string_view line) {
  const auto fields = split(line, ' ');
  if (fields.size() < 4) return std::nullopt;
  return MountEntry{std::nullopt,
                    {.path = unescaped(fields[1]),
                     .type = std::string(fields[2]),
                     .source = unescaped(fields[0]),
                     .options = std::string(fields[3])}};
}

struct MountStatistics {
  Mount mount;
  std::optional<NfsBytes> bytes;
};

/// "device SOURCE mounted on POINT with fstype TYPE", and for NFS further lines of "KEY: VALUES".
std::vector<MountStatistics> mount_statistics() {
  std::vector<MountStatistics> all;
  const std::string text = read_system("/proc/self/mountstats").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = words(line);
    if (fields.size() >= 8 && fields[2] == "mounted") {
      all.push_back({{.path = unescaped(fields[4]),
                      .type = std::string(fields[7]),
                      .source = unescaped(fields[1])}});
    } else if (!all.empty() && fields.size() >= 2 && fields[0] == "opts:") {
      all.back().mount.options = fields[1];
    } else if (!all.empty() && fields.size() >= 6 && fields[0] == "bytes:") {
      const auto number = [&](int place) { return parse_count(fields[place]).value_or(0); };
      all.back().bytes = NfsBytes{.asked = number(1) + number(3), .fetched = number(5)};
    }
  }
  return all;
}

bool holds(const std::string& point, const std::string& path) {
  return path.starts_with(point) &&
         (point == "/" || path.size() == point.size() || path[point.size()] == '/');
}

}  // namespace

Backing backing_of(std::string_view type) {
  static constexpr std::array<std::pair<Backing, std::string_view>, 6> types{{
      {Backing::memory, "tmpfs ramfs devtmpfs rootfs hugetlbfs"},
      {Backing::disk, "ext2 ext3 ext4 xfs vfat exfat jfs"},
      {Backing::packed_disk, "btrfs f2fs bcachefs squashfs erofs ntfs3 overlay"},
      {Backing::nfs, "nfs nfs4"},
      {Backing::network, "lustre beegfs ceph cifs smb3"},
      {Backing::cluster,
       "gpfs wekafs panfs afs pvfs2 gfs2 ocfs2 fuse.ceph-fuse fuse.daos fuse.gcsfuse "
       "fuse.glusterfs fuse.juicefs fuse.quobyte fuse.rclone fuse.s3fs fuse.sshfs"},
  }};
  for (const auto& [backing, list] : types) {
    const auto names = words(list);
    if (std::ranges::find(names, type) != names.end()) return backing;
  }
  return Backing::unknown;
}

bool counts_cache_hits(std::string_view type) {
  if (type != "zfs" && type != "overlay") return false;
  const auto version = read_system("/sys/module/zfs/version");  // "2.2.7-1"
  if (!version) return type == "zfs";
  const auto numbers = split(*version, '.');
  return numbers.size() < 2 ||
         std::pair(parse_number<int>(numbers[0]).value_or(0),
                   parse_number<int>(numbers[1]).value_or(0)) < std::pair(2, 3);
}

std::vector<MountEntry> mount_table() {
  std::vector<MountEntry> table;
  // Sandboxes and saved snapshots have only some of the kernel's three tables.
  for (const auto& [file, parse] : {std::pair{"/proc/self/mountinfo", &parse_mountinfo},
                                    std::pair{"/proc/mounts", &parse_mounts}}) {
    const std::string text = read_system(file).value_or("");
    for (const std::string_view line : split(text, '\n')) {
      if (auto entry = parse(line)) table.push_back(std::move(*entry));
    }
    if (!table.empty()) return table;
  }
  for (MountStatistics& entry : mount_statistics()) {
    table.push_back({.mount = std::move(entry.mount)});
  }
  return table;
}

Mount find_mount(const std::filesystem::path& path, std::optional<int> id) {
  Mount found;
  std::string device;
  for (MountEntry& entry : mount_table()) {
    const bool exact = id && entry.id == id;
    if (exact || (holds(entry.mount.path, path) && entry.mount.path.size() >= found.path.size())) {
      found = std::move(entry.mount);
      device = std::move(entry.device);
    }
    if (exact) break;
  }
  found.directory = path;
  found.transport = transport_of(found).name;
  if (found.transport == "local") {
    found.shared = false;
    found.drive = drive_under(device, found.source);
  } else if (backing_of(found.type) != Backing::unknown) {
    found.shared = true;
  }
  return found;
}

Mount describe_mount(const std::filesystem::path& directory) {
  // Opening it also wakes an automounter, which a look at its status would not.
  const FileDescriptor opened(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) {
    throw UsageError(fmt::format("cannot measure '{}': {}", directory.string(), errno_text()));
  }
  const auto details = read_system(fmt::format("/proc/self/fdinfo/{}", opened.get()));
  const auto id = keyed_number(details.value_or(""), "mnt_id:");
  return find_mount(std::filesystem::canonical(directory),
                    id ? std::optional(static_cast<int>(*id)) : std::nullopt);
}

std::optional<std::string_view> mount_option(std::string_view options, std::string_view name) {
  for (const std::string_view option : split(options, ',')) {
    if (option.starts_with(name) && option.substr(name.size()).starts_with('=')) {
      return option.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

std::optional<NfsBytes> nfs_bytes(const Mount& mount) {
  std::optional<NfsBytes> bytes;
  for (const MountStatistics& entry : mount_statistics()) {
    if (entry.mount.path == mount.path && entry.bytes) bytes = entry.bytes;
  }
  return bytes;
}

std::optional<double> storage_bytes_read(const std::string& process) {
  return keyed_number(read_system("/proc/" + process + "/io").value_or(""), "read_bytes:");
}

}  // namespace nodegauge::node
