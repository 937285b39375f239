#pragma once

#include <string>

namespace nodegauge::results {

/// If `text` is a JSON object that ends early, drops its last, partial entry and closes it. With
/// `whole_rows`, an element of a top-level list is kept whole or not at all. Returns whether it did
/// so. Throws `UsageError` for nesting past the limit.
bool close_cut_off(std::string& text, bool whole_rows = true);

/// Why a document nested too deeply is refused.
std::string too_deep();

}  // namespace nodegauge::results
