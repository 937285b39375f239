#pragma once

#include <string>
#include <vector>

// Each subcommand takes the arguments after its name and returns the exit status.

namespace nodegauge::commands {

using Arguments = std::vector<std::string>;

[[gnu::weak]] int run(const Arguments& arguments);
[[gnu::weak]] int compare(const Arguments& arguments);
[[gnu::weak]] int info(const Arguments& arguments);
[[gnu::weak]] int advise(const Arguments& arguments);
[[gnu::weak]] int fleet(const Arguments& arguments);
[[gnu::weak]] int watch(const Arguments& arguments);

}  // namespace nodegauge::commands
