#pragma once

#include <string_view>

namespace nodegauge::report {

/// Lets a reader sort and filter each `table.sortable`. A page is whole without it.
inline constexpr std::string_view table_script = R"js(<script>
for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0], rows = [...body.rows], heads = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator("en", {numeric: true});
  heads.forEach((head, column) => {
    const key = (row) => row.cells[column].dataset.order ?? row.cells[column].textContent;
    const blank = (text) => !/[0-9a-z]/i.test(text);
    head.tabIndex = 0;
    head.onclick = () => {
      const up = head.getAttribute("aria-sort") !== "ascending";
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", up ? "ascending" : "descending");
      body.append(...rows.sort((first, second) => {
        const a = key(first), b = key(second);
        return blank(a) - blank(b) || (up ? 1 : -1) * (a - b || collator.compare(a, b));
      }));
    };
    head.onkeydown = (event) => { if (event.key === "Enter") head.click(); };
  });
  if (rows.length < 3) continue;
  const filter = Object.assign(document.createElement("input"), {type: "search", placeholder: "Filter rows"});
  filter.setAttribute("aria-label", filter.placeholder);
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(" ");
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  };
  table.parentNode.before(filter);
}
</script>)js";

/// Of the text between its tags. Pages allow this script and no other.
inline constexpr std::string_view table_script_hash =
    "sha256-216jgaFYkfd7hwPOi4DILvVzlELFt0oI2a7ZFUmsozI=";

}  // namespace nodegauge::report
