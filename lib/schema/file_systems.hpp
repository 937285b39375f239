#pragma once

#include <string_view>

// What both measuring and judging must allow for in a type of file system.

namespace nodegauge {

/// Whether its client may give a file's status from memory however it is asked. Lustre's does for
/// as long as it holds the file's lock.
inline bool answers_status_itself(std::string_view type) { return type == "lustre"; }

/// Whether its data may come by a way that is none of the kernel's links: from disks on a SAN or,
/// for Weka, through an adapter that its client drives itself.
inline bool may_bypass_links(std::string_view type) {
  return type == "gpfs" || type == "gfs2" || type == "ocfs2" || type == "wekafs";
}

}  // namespace nodegauge
