/* exported data, byId, element, count, size, duration, percent, table */

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {number} number */
function count(number) {
  return number.toLocaleString("en", number < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
}

/** @param {number | null} bytes */
function size(bytes) {
  if (bytes === null) return "unknown";
  const step = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** step;
  return `${amount.toFixed(step > 0 && amount < 99.95 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** @param {number} seconds */
function duration(seconds) {
  const [unit, length] = Object.entries({ d: 86400, h: 3600, m: 60 }).find(([, length]) => seconds >= length) ?? ["s", 1];
  return count(seconds / length) + unit;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  const share = Math.round((part * 100) / Math.max(whole, 1));
  if (share === 0 && part > 0) return "<1%";
  return share === 100 && part < whole ? ">99%" : `${share}%`;
}

/**
 * A sortable table that shows its first rows, and the rest on request. Returns a function that sets the rows.
 * @template T
 * @param {HTMLElement} container
 * @param {Column<T>[]} columns
 * @returns {(rows: T[]) => void}
 */
function table(container, columns) {
  /** @type {T[]} */
  let rows = [];
  let limit = 25;
  /** @type {((a: T, b: T) => number) | undefined} */
  let order;
  /** @param {Column<T>} column */
  const isNumber = (column) => rows.length > 0 && typeof column.value?.(rows[0]) === "number";
  const body = element("tbody", {});
  const more = element("button", { className: "more", onclick: () => ((limit *= 20), draw()) });
  const headers = columns.map(({ title }) => element("th", { scope: "col" }, title));
  columns.forEach((column, index) => {
    const { value } = column;
    const header = headers[index];
    if (!value) return;
    const sort = () => {
      const ascending = header.ariaSort ? header.ariaSort === "descending" : !isNumber(column);
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = ascending ? "ascending" : "descending";
      order = (a, b) => (Number(value(a) > value(b)) - Number(value(a) < value(b))) * (ascending ? 1 : -1);
      draw();
    };
    header.replaceChildren(element("button", { onclick: sort }, column.title));
  });

  function draw() {
    const classes = columns.map((column) => (isNumber(column) ? "number" : ""));
    headers.forEach((header, index) => (header.className = classes[index]));
    const shown = (order ? rows.toSorted(order) : rows).slice(0, limit);
    const cells = (/** @type {T} */ row) => columns.map(({ cell }, index) => element("td", { className: classes[index] }, cell(row)));
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...cells(row))));
    more.textContent = `Show more of ${count(rows.length)}`;
    more.hidden = rows.length <= limit;
  }

  const whole = element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body);
  container.append(element("div", { className: "scroll" }, whole), more);
  return (newRows) => {
    rows = newRows;
    draw();
  };
}
