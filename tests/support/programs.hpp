#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "results/result.hpp"

namespace nodegauge::test {

using Environment = std::map<std::string, std::optional<std::string>>;

/// A new folder, removed with all that it holds. It is under /var/tmp, which is on a disk where
/// /tmp may be in memory.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }
  /// Writes a file, making its folders, and returns its path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

/// Everything under a folder, by relative path.
std::set<std::string> contents(const std::filesystem::path& folder);

inline std::string text(const Facts& facts, const char* name) {
  return facts[name].text().value_or("(none)");
}

inline double number(const Facts& facts, const char* name) {
  return facts[name].number().value_or(-1);
}

struct Output {
  int status;  ///< As a shell gives it: 128 + N after signal N.
  std::string out;
  std::string err;
};

/// The command for one of the shipped programs, named by the first argument.
Command shipped(std::vector<std::string> arguments, const Environment& environment = {},
                const std::filesystem::path& directory = {});

/// Runs one of the shipped programs to its end.
Output run_program(std::vector<std::string> arguments, const Environment& environment = {},
                   const std::filesystem::path& directory = {});

results::Result load_result(const std::filesystem::path& file);

/// A path under NODEGAUGE_TEST_DATA. A test that gets nothing skips.
std::optional<std::filesystem::path> test_data(const std::string& relative);

/// Sets or removes environment variables of this process while it lives.
class ScopedEnvironment {
 public:
  explicit ScopedEnvironment(const Environment& changes);
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment();

 private:
  Environment earlier_;
};

}  // namespace nodegauge::test
