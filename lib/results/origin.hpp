#pragma once

#include <string>
#include <vector>

#include <nodegauge/facts.hpp>

namespace nodegauge::results {

/// Something that another tool's output shows or lacks, and that no rule judges.
struct Caveat {
  std::string what;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    field("what", self.what);
    field("reason", self.reason);
  }
};

/// Where an imported result came from. docs/import.md describes it.
struct Origin {
  std::string tool;  ///< Empty unless the result was imported.
  std::string version;
  std::string file;
  std::string task;            ///< Its label in a file that several tasks wrote.
  bool dated_by_file = false;  ///< The output has no date, so the file's own time stands in.
  int nodes = 1;               ///< How many took part.
  Facts software;              ///< Further versions, by name.
  std::vector<Caveat> caveats;
  Facts details;  ///< For people and scripts. No rule reads them.

  static void fields(auto& self, auto&& field) {
    field("tool", self.tool);
    field("version", self.version);
    field("file", self.file);
    field("task", self.task);
    field("dated_by_file", self.dated_by_file);
    field("nodes", self.nodes);
    field("software", self.software);
    field("caveats", self.caveats);
    field("details", self.details);
  }
};

}  // namespace nodegauge::results
