// Sorting and filtering of the table of marginals.
const table = document.getElementById("table");
const frame = table.parentElement;
const filter = document.getElementById("filter");
const heads = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator(undefined, { numeric: true });
const squeezed = (text) => text.toLowerCase().replace(/\s+/g, "");
const rows = [...table.tBodies[0].rows].map((element) => {
  const [name, state] = [...element.cells].slice(0, 2).map((cell) => squeezed(cell.textContent));
  return { element, name, state };
});
let order = null; // { column, descending }

// 0 for the very event that was typed, 1 for its variable or state, 2 for a part of a name, and null for no match.
function rankFor(typed) {
  const text = typed.trim().replace(/^P\s*\((.*?)\)?$/i, "$1");
  const whole = squeezed(text);
  const [left, ...right] = whole.split("=");
  const words = text.split(/\s+/).map(squeezed);
  return ({ name, state }) => {
    const event = `${name}=${state}`;
    if (event === whole || event === squeezed(typed)) return 0;
    if (name === whole || state === whole) return 1;
    if (right.length && name.includes(left) && state.includes(right.join("="))) return name === left ? 1 : 2;
    return words.every((word) => event.includes(word)) && !right.length || event.includes(whole) ? 2 : null;
  };
}

function inOrder(a, b) {
  if (!order) return 0;
  const [one, other] = [a, b].map((row) => row.element.cells[order.column]);
  const numeric = "value" in one.dataset;
  const gap = numeric ? one.dataset.value - other.dataset.value : collator.compare(one.textContent, other.textContent);
  return order.descending ? -gap : gap;
}

function show() {
  const rank = rankFor(filter.value);
  rows.forEach((row) => (row.rank = rank(row)));
  const shown = rows.filter((row) => row.rank !== null).sort((a, b) => a.rank - b.rank || inOrder(a, b));
  table.tBodies[0].replaceChildren(...shown.map((row) => row.element));
  heads.forEach((head) => head.removeAttribute("aria-sort"));
  if (order) heads[order.column].setAttribute("aria-sort", order.descending ? "descending" : "ascending");
  const [count, total] = [shown, rows].map((list) => list.length.toLocaleString("en"));
  document.getElementById("count").value = `${count} of ${total} rows`;
  frame.scrollTop = 0;
}

// The view is kept in this page's entry of the browser's history, so that Back returns to it.
function remember() {
  try {
    history.replaceState({ typed: filter.value, order }, "");
  } catch {} // a sandboxed frame has no history
}

function restore() {
  if (history.state) ({ typed: filter.value, order } = history.state);
  show();
}

function change() {
  show();
  remember();
}

heads.forEach((head, column) => {
  head.addEventListener("click", () => {
    order = { column, descending: order?.column === column ? !order.descending : head.classList.contains("number") };
    change();
  });
  head.addEventListener("focusin", () => {
    const hidden = heads[0].getBoundingClientRect().right - head.getBoundingClientRect().left;
    if (column && hidden > 0) frame.scrollLeft -= hidden; // out from under the pinned column
  });
});
filter.addEventListener("input", change);
addEventListener("hashchange", remember);
addEventListener("pageshow", restore);
restore();
