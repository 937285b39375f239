#pragma once

#include <string_view>

#include <nodegauge/error.hpp>

// What the job may not do says nothing about the node.

namespace nodegauge {

/// `error`, or a skip that names the limit of this process which accounts for it.
Error allowing_for_limits(const Error& error);

/// Whether a reason is one that `allowing_for_limits` gave.
bool names_a_limit(std::string_view reason);

/// Lets this process and its children open as many files as the job may. For programs, never for
/// library calls.
void use_all_descriptors();

/// Has a write past `ulimit -f` fail, where it would end the process without a word. Programs that
/// this one starts are not affected.
void survive_file_size_limit();

}  // namespace nodegauge
