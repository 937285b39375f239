#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "results/origin.hpp"

namespace nodegauge::importers {

/// An imported run that has only its file's time for a date.
struct FileDated {
  std::string node;
  std::string first_case;
  results::Origin* origin;
  std::string* started;
};

/// Copying gives files the time of the copy, in any order. Where one test of one node stands in
/// several folders that were written without a pause, this dates them again, a second apart: in
/// the order of `given`, and then of the folders' names. Runs whose order is in doubt get a caveat.
void order_copied_files(const std::vector<FileDated>& runs,
                        const std::vector<std::filesystem::path>& given);

}  // namespace nodegauge::importers
