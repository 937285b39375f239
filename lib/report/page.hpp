#pragma once

#include <string>
#include <string_view>

namespace nodegauge::report {

/// `text` as it must be written in an element or a quoted attribute to stay text.
std::string html_text(std::string_view text);

/// The same, with what stands between backticks as code.
std::string html_with_code(std::string_view text);

/// A whole page that needs no other file, runs no script but `table_script`, and follows the
/// reader's choice of light or dark. `title` is text, and `body` is HTML, which may use these
/// classes:
///
///     fail warn info good   the colour of a `badge`, a `card`'s edge or a mark
///     plain                 the colour of a `badge` that is no verdict
///     badge card muted      a small label, a box, quiet text
///     grid scroll           boxes side by side; a box around a wide table
///     tall                  such a box for a long table too, whose headings stay in view
///     number                a table cell aligned right
///
/// `style` is CSS for any others.
std::string html_page(std::string_view title, std::string_view body, std::string_view style = {});

}  // namespace nodegauge::report
