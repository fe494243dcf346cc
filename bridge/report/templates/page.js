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
// The sorted column, counted from 1, and negative if descending. It is a field because browsers restore those on Back.
const order = document.getElementById("order");

// 0 for the very event that was typed, 1 for its variable or state, 2 for a part of a name, and null for no match.
function rankFor(typed) {
  const text = typed.trim().replace(/^P\s*\((.*?)\)?$/i, "$1").replace(/^(?:the\s+)?(mean|sd)\s+of\b(.*)$/i, "$2=$1");
  const whole = squeezed(text);
  const [left, ...right] = whole.split("=");
  const words = text.split(/\s+/).map(squeezed);
  return ({ name, state }) => {
    const event = `${name}=${state}`;
    if (event === whole || event === squeezed(typed)) return 0;
    if (name === whole || state === whole) return 1;
    if (right.length && name.includes(left) && state.includes(right.join("="))) return name === left ? 1 : 2;
    const named = name.includes(squeezed(typed));
    return named || event.includes(whole) || (!right.length && words.every((word) => event.includes(word))) ? 2 : null;
  };
}

function compare(a, b, column) {
  const [one, other] = [a, b].map((row) => row.element.cells[column]);
  const numeric = "value" in one.dataset;
  return numeric ? one.dataset.value - other.dataset.value : collator.compare(one.textContent, other.textContent);
}

// A whole event shows alone. Other matches are in the chosen order, or else the closest first.
function show() {
  const rank = rankFor(filter.value);
  rows.forEach((row) => (row.rank = rank(row)));
  const events = rows.filter((row) => row.rank === 0);
  const shown = events.length ? events : rows.filter((row) => row.rank !== null);
  const [column, sign] = [Math.abs(order.value) - 1, Math.sign(order.value)];
  shown.sort((a, b) => (heads[column] ? sign * compare(a, b, column) : a.rank - b.rank));
  table.tBodies[0].replaceChildren(...shown.map((row) => row.element));
  heads.forEach((head) => head.removeAttribute("aria-sort"));
  heads[column]?.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
  const [count, total] = [shown, rows].map((list) => list.length.toLocaleString("en"));
  document.getElementById("count").value = `${count} of ${total} rows`;
  frame.scrollTop = 0;
}

heads.forEach((head, column) => {
  head.addEventListener("click", () => {
    const first = head.classList.contains("number") ? -(column + 1) : column + 1;
    order.value = Number(order.value) === first ? -first : first;
    show();
  });
  head.addEventListener("focusin", () => {
    const hidden = heads[0].getBoundingClientRect().right - head.getBoundingClientRect().left;
    if (column && hidden > 0) frame.scrollLeft -= hidden; // out from under the pinned column
  });
});
filter.addEventListener("input", show);
addEventListener("pageshow", show);
