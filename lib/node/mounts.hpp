#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nodegauge/node.hpp>

namespace nodegauge::node {

/// Where a type of file system keeps its bytes, which decides what can prove a read cold.
enum class Backing {
  memory,
  disk,         ///< Each byte read from it is a byte read from a block device.
  packed_disk,  ///< Local, but it may compress, or keep a cache of its own.
  nfs,
  network,  ///< Another whose data always comes over a link: Lustre, BeeGFS, Ceph, SMB.
  cluster,  ///< Shared, by ways that this node may not see: GPFS, object stores under FUSE.
  unknown,
};

Backing backing_of(std::string_view type);

/// Whether `storage_bytes_read` counts what such a file system serves from its own cache. OpenZFS
/// does up to release 2.2, and an overlay may lie on it.
bool counts_cache_hits(std::string_view type);

struct MountEntry {
  std::optional<int> id;
  Mount mount;         ///< Without a label, a directory or a transport.
  std::string device;  ///< "MAJOR:MINOR", where the table has it.
};

/// This process's mounts, in the kernel's order. Touches none of them.
std::vector<MountEntry> mount_table();

/// The mount that holds an absolute path without links: the one with that id, or else the last one
/// mounted on the longest part of the path. Touches nothing but procfs and sysfs.
Mount find_mount(const std::filesystem::path& path, std::optional<int> id = std::nullopt);

/// The mount of a directory, without a label. It opens the directory, so it can hang. Throws
/// `UsageError` if that is not a directory that can be read.
Mount describe_mount(const std::filesystem::path& directory);

/// The value of `name=` among comma-separated mount options.
std::optional<std::string_view> mount_option(std::string_view options, std::string_view name);

/// Bytes that all of the node's processes have read on an NFS mount.
struct NfsBytes {
  double asked = 0;    ///< By programs.
  double fetched = 0;  ///< From the server.
};
std::optional<NfsBytes> nfs_bytes(const Mount& mount);

/// Bytes that a process has had fetched from storage, as opposed to the page cache.
std::optional<double> storage_bytes_read(const std::string& process = "self");

}  // namespace nodegauge::node
