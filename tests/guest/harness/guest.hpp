#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/programs.hpp"

namespace nodegauge::test {

/// A real kernel under QEMU's emulation, with no network card. NUMA node 0 has CPUs 0-1, node 1 has
/// CPUs 2-3, and each has half of the memory.
///
/// The kernel is the last one under boot/ and lib/modules/ of NODEGAUGE_GUEST_KERNEL, a folder in
/// which a kernel package was unpacked and `depmod` run, or else of the root directory.
struct GuestOptions {
  /// Run as root by BusyBox's `sh -e` in /out, with /proc, /sys, /dev and cgroup v2 mounted and
  /// `lo` up. Whatever it leaves in /out comes back.
  std::string script;
  /// Put on the guest's PATH ahead of BusyBox's own: ours by name, this machine's by name or path.
  /// Each keeps its path, and so do the libraries that it links.
  std::vector<std::string> programs;
  /// Files or folders, carried to the same path. A shared library brings those that it links.
  std::vector<std::filesystem::path> files;
  /// Loaded in this order, with what they need.
  std::vector<std::string> modules;
  Environment environment;
  int memory_mib = 1536;
  int disk_mib = 0;  ///< The size of an empty /dev/vda, if there is to be one.
  Seconds timeout{600};
};

/// Why such a guest cannot be started here, for GTEST_SKIP, or nothing.
std::optional<std::string> guest_missing(const GuestOptions& options);

/// One boot, over when the constructor returns. It throws, quoting the console, if the script does
/// not come to an end.
class Guest {
 public:
  explicit Guest(const GuestOptions& options);

  int status() const { return status_; }
  /// All that the script and the kernel printed.
  const std::string& console() const { return console_; }
  /// Where the guest's /out/`name` now is.
  std::filesystem::path file(const std::string& name) const { return work_.path() / "out" / name; }
  /// The trimmed text of that file. Throws if the script did not write it.
  std::string text(const std::string& name) const;

 private:
  TempDir work_;
  std::string console_;
  int status_ = 0;
};

}  // namespace nodegauge::test
