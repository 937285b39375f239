#pragma once

#include <string_view>

namespace nodegauge::importers {

/// Whether a line that a tool prints whole goes on in the next, as in text from a narrow terminal.
/// A number may then be in two pieces. Joining them again would be a guess, since a line may also
/// end at the margin by itself.
bool is_wrapped(std::string_view text);

}  // namespace nodegauge::importers
