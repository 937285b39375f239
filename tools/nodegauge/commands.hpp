#pragma once

#include <string>
#include <vector>

// Each subcommand takes the arguments after its name and returns the exit status.

namespace nodegauge::commands {

using Arguments = std::vector<std::string>;

int run(const Arguments& arguments);
int compare(const Arguments& arguments);
int import_files(const Arguments& arguments);
int history(const Arguments& arguments);
int info(const Arguments& arguments);
int advise(const Arguments& arguments);
int fleet(const Arguments& arguments);
int watch(const Arguments& arguments);
int explain(const Arguments& arguments);
int preflight(const Arguments& arguments);
int selftest(const Arguments& arguments);

}  // namespace nodegauge::commands
