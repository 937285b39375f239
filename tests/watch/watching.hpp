#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "support/programs.hpp"
#include "support/waiting.hpp"

namespace nodegauge::test {

/// Runs `nodegauge watch` in a folder of its own.
class Watching : public testing::Test {
 protected:
  std::vector<std::string> arguments(const std::vector<std::string>& rest) const {
    std::vector<std::string> all{"nodegauge", "watch", "--interval=0.05",
                                 "--out=" + dir / "out.json"};
    all.insert(all.end(), rest.begin(), rest.end());
    return all;
  }

  Output watch(const std::string& script) {
    return run_program(arguments({"--", "bash", "-c", script}), variables, dir.path());
  }

  /// Its standard error goes to the file `log`.
  Process start(const std::vector<std::string>& rest) {
    Command command = shipped(arguments(rest), variables, dir.path());
    command.arguments.insert(command.arguments.begin(), {"sh", "-c", "exec \"$@\" 2>log", "sh"});
    command.own_group = true;
    return Process(command);
  }

  std::string file(const std::string& name) const { return read_file(dir / name).value_or(""); }
  bool appears(const std::string& name) const {
    return eventually([&] { return !file(name).empty(); });
  }
  Value saved() const { return parse_json(file("out.json")); }

  std::string cause() const { return saved()["answer"]["cause"].text().value_or(""); }

  /// Each as "gpu:0 well_fed".
  std::vector<std::string> verdicts() const {
    std::vector<std::string> all;
    const Value document = saved();
    for (const Value& entry : document["verdicts"].list()) {
      all.push_back(*entry["component"].text() + " " + *entry["verdict"].text());
    }
    return all;
  }

  TempDir dir;
  Environment variables;
};

using Verdicts = std::vector<std::string>;

/// `text` on one line, with single spaces.
inline std::string unwrapped(std::string_view text) {
  std::string line;
  for (const std::string_view word : words(text)) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

}  // namespace nodegauge::test
