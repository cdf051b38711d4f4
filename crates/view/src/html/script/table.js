// Sortable tables, and lists that show their first entries and the rest on request.
/* global app, view, setView, element, remark, figure, keyed, count */
/* exported table, firstOf, numberColumn, textColumn */

/**
 * The entries to draw, and a button for more if some are left.
 * @template T
 * @param {string} id
 * @param {T[]} entries
 * @param {number} first
 */
function firstOf(id, entries, first) {
  const limit = app.isPrinting ? Infinity : Math.max(first, Number(view(`rows-${id}`)) || 0);
  // A button for one more entry would take as much room as the entry.
  if (entries.length <= limit + 1) return { shown: entries, more: [] };
  const next = Math.min(entries.length, limit + 500);
  const label = `Show ${count(next - limit)} more of ${count(entries.length)}`;
  const more = element("button", { className: "more", onclick: () => setView(`rows-${id}`, String(next)) }, label);
  return { shown: entries.slice(0, limit), more: [keyed(`more ${id}`, more)] };
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => number | null | undefined} value
 * @param {(value: number) => string} show
 * @param {(row: T) => Interval | null | undefined} [interval]
 * @returns {Column<T>}
 */
function numberColumn(title, value, show, interval) {
  return { title, isNumber: true, value, cell: (row) => figure(value(row), show, interval?.(row)) };
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => string} value
 * @param {(text: string) => Node | string} [show]
 * @returns {Column<T>}
 */
function textColumn(title, value, show = (text) => text) {
  return { title, value, cell: (row) => show(value(row)) };
}

/**
 * Unknown values come last, whichever way the column is sorted.
 * @template T
 * @param {T[]} rows
 * @param {NonNullable<Column<T>["value"]>} value
 * @param {boolean} isDescending
 */
function sorted(rows, value, isDescending) {
  const pairs = rows.map((row) => ({ row, by: value(row) ?? null }));
  pairs.sort(({ by: a }, { by: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (Number(a > b) - Number(a < b)) * (isDescending ? -1 : 1);
  });
  return pairs.map(({ row }) => row);
}

/**
 * A table, or the reason why there is none. `order` is a column's title, with `-` before it for the largest first.
 * @template T
 * @param {string} id
 * @param {(Column<T> | false)[]} optionalColumns
 * @param {T[]} rows
 * @param {{empty: string, order?: string, first?: number}} options
 * @returns {HTMLElement[]}
 */
function table(id, optionalColumns, rows, { empty, order = "", first = 25 }) {
  if (rows.length === 0) return empty ? [remark(empty)] : [];
  const columns = optionalColumns.filter((column) => column !== false);
  const sort = view(`sort-${id}`) || order;
  const isDescending = sort.startsWith("-");
  const sortedBy = columns.find(({ title }) => title === sort.replace(/^-/, ""));
  const headers = columns.map((column) => {
    const nextIsDescending = column === sortedBy ? !isDescending : column.isNumber;
    const onclick = () => setView(`sort-${id}`, (nextIsDescending ? "-" : "") + column.title);
    const title = column.value ? keyed(`sort ${id} ${column.title}`, element("button", { onclick }, column.title)) : column.title;
    const ariaSort = column === sortedBy ? (isDescending ? "descending" : "ascending") : null;
    return element("th", { scope: "col", className: column.isNumber ? "number" : "", ariaSort }, title);
  });
  const { shown, more } = firstOf(id, sortedBy?.value ? sorted(rows, sortedBy.value, isDescending) : rows, first);
  const cells = (/** @type {T} */ row) =>
    columns.map(({ title, cell, isNumber }) => {
      const content = cell(row);
      const box = element("td", { className: isNumber ? "number" : "" }, ...(content === "" ? [] : [content]));
      // A narrow screen shows it above the value.
      box.dataset.title = title;
      return box;
    });
  const body = element("tbody", {}, ...shown.map((row) => element("tr", {}, ...cells(row))));
  const whole = element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body);
  whole.dataset.table = id;
  return [element("div", { className: "scroll" }, whole), ...more];
}
