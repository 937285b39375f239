#pragma once

#include <string>
#include <vector>

#include "report/check_notes.hpp"

namespace nodegauge::report {

/// One check of parts that fared alike, in words.
struct CheckRow {
  std::string title;
  std::string parts;     ///< "gpu:0-2,4-7".
  std::string gave;      ///< "51.2-53.0 GB/s".
  std::string expected;  ///< "50.4 GB/s" or "at least 12.0 GB/s". Empty without a reference.
  std::string share;     ///< "102-105%". Empty for a floor.
  std::string source;    ///< On whose word that is expected.
  Outcome outcome = Outcome::unchecked;
  std::string remark;  ///< As `Check::remark`.
  Notes notes;
  bool skipped = false;   ///< No part gave a figure for this title, and none failed.
  bool imported = false;  ///< Its title is long, and it has no notes.
  bool minor = false;     ///< It adds detail to another row of its kind.
};

/// In the order of `Kind`. With `all`, every case has a row, and not only the listed ones at the
/// most telling point of their curves.
std::vector<CheckRow> check_rows(const NodeChecks& checks, bool all);

/// "at least 12.0 GB/s" for a floor, and otherwise the figure alone.
std::string expected_text(const Check& check);

}  // namespace nodegauge::report
