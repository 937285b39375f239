#pragma once

#include <cstdint>
#include <vector>

#include "analysis/fleet.hpp"
#include "history/shifts.hpp"

namespace nodegauge::history {

using analysis::CaseInfo;
using analysis::Fleet;
using results::Run;

/// Of a longer track, the newest so many figures are followed.
inline constexpr std::size_t longest_track = 2000;

/// One case of one node, run after run under like conditions.
struct Track {
  std::size_t node = 0;  ///< A place in `Fleet::nodes`.
  const CaseInfo* info = nullptr;
  Unit unit = Unit::none;
  std::size_t pool = 0;  ///< The same within a type for tracks that differ only in their part.
  std::vector<const Run*> runs;
  std::vector<double> logs;  ///< Of the speed in each.
  double noise = 0;
  std::vector<Shift> shifts;

  std::int64_t time(std::size_t place) const { return runs[place]->started_seconds; }
  /// A level as a figure, and that in words.
  double figure(double log) const;
  std::string shown(double log) const;
  /// The median of the figures from `from` up to `to`, if there are any. `most` keeps the first so
  /// many or, if negative, the last.
  std::optional<double> level(std::int64_t from, std::int64_t to, std::ptrdiff_t most) const;
};

/// For each node, those with two figures or more, with their noise and shifts. Undated runs, reads
/// from memory and figures that others disturbed are left out.
std::vector<std::vector<Track>> tracks_of(const Fleet& fleet);

/// A shift of a track, in time.
struct Event {
  const Track* track;
  const Shift* shift;

  bool falls() const { return shift->size() < 0; }
  std::int64_t last_before() const { return track->time(shift->at - 1); }
  std::int64_t since() const { return track->time(shift->at); }
  std::int64_t settled() const { return track->time(shift->end); }
  /// Noise can misdate a shift by a run, so these are one run further out.
  const Run& earliest() const {
    return *track->runs[shift->at - std::min<std::size_t>(shift->at, 2)];
  }
  const Run& latest() const {
    return *track->runs[std::min(shift->end + 1, track->runs.size() - 1)];
  }
  /// The runs between which a cause must have come, if the shift starts at `at`. The start of a
  /// drift is known only roughly.
  std::pair<const Run*, const Run*> onset(std::size_t at) const {
    const std::size_t doubt = shift->drift ? 2 : 0;
    return {track->runs[at - std::min(at, 1 + doubt)], track->runs[at + doubt]};
  }
  /// Whether it may have come between two times.
  bool may_lie_in(std::int64_t from, std::int64_t to) const {
    return earliest().started_seconds < to && from <= latest().started_seconds;
  }
};

}  // namespace nodegauge::history
