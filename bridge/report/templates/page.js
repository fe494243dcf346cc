// Sorting and filtering of the table of marginals.
const table = document.getElementById("table");
const filter = document.getElementById("filter");
const heads = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(head) {
  const numeric = head.classList.contains("number");
  const before = head.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  const compare = numeric ? (a, b) => a - b : collator.compare;
  const key = (row) => row.cells[head.cellIndex].textContent;
  const sorted = [...rows].sort((a, b) => (descending ? -1 : 1) * compare(key(a), key(b)));
  heads.forEach((other) => other.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", descending ? "descending" : "ascending");
  table.tBodies[0].replaceChildren(...sorted);
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const names = `${row.cells[0].textContent} = ${row.cells[1].textContent}`.toLowerCase();
    row.hidden = !words.every((word) => names.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("count").value = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
}

heads.forEach((head) => head.addEventListener("click", () => sortBy(head)));
filter.addEventListener("input", applyFilter);
applyFilter();
