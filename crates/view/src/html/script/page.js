/* global data, byId, element, count, size, percent, table, bandBar, startExplorer */

function drawSummary() {
  byId("origin").textContent = data.origin;
  document.title = `Keyspace audit: ${data.origin}`;
  byId("banners").append(...data.banners.map(([level, text]) => element("p", { className: `banner ${level}` }, text)));
  for (const [label, figure, remark] of data.figures) {
    const value = element("dd", {}, element("strong", {}, figure), element("span", { className: "muted" }, remark));
    byId("figures").append(element("div", {}, element("dt", {}, label), value));
  }
}

/** @param {Finding} finding */
function findingItem({ rule, severity, status, headline, examples, remedy, command }) {
  const badge = element("span", { className: `badge ${severity}` }, severity);
  const title = element("strong", {}, status ? `${rule} (${status})` : rule);
  const body = element("div", {}, element("p", {}, element("strong", {}, "Remedy: "), `${remedy}.`));
  body.append(element("p", { className: "muted" }, data.help[rule] ?? ""));
  body.append(...examples.map((name) => element("p", {}, element("code", {}, name))));
  if (command) body.append(element("code", { className: "command" }, command));
  return element("details", {}, element("summary", {}, badge, title, " ", headline), body);
}

function drawFindings() {
  const FIRST = 8;
  const list = byId("finding-list");
  list.append(...data.findings.slice(0, FIRST).map(findingItem));
  if (data.findings.length > FIRST + 1) {
    const onclick = () => {
      const rest = data.findings.slice(FIRST).map(findingItem);
      more.replaceWith(...rest);
      rest[0].querySelector("summary")?.focus();
    };
    const more = element("button", { className: "more", onclick }, `Show ${count(data.findings.length - FIRST)} more`);
    list.append(more);
  } else {
    list.append(...data.findings.slice(FIRST).map(findingItem));
  }
  list.append(...data.remarks.map((text) => element("p", { className: "muted" }, text)));
}

/** @returns {Column<Sums>[]} */
function sumColumns() {
  const share = (/** @type {Sums} */ row) => (data.root.memory === null ? row.keys / data.root.keys : (row.memory ?? 0) / data.root.memory);
  return [
    { title: "Keys", cell: (row) => count(row.keys), value: (row) => row.keys },
    { title: "Memory", cell: (row) => size(row.memory), value: (row) => row.memory ?? -1 },
    { title: "Share", cell: (row) => percent(share(row) || 0, 1), value: share },
    { title: "No TTL", cell: (row) => count(row.no_ttl), value: (row) => row.no_ttl },
  ];
}

/** @param {Family} family */
function familyName({ name, standing, pattern }) {
  const remark = ["declared", "inferred"].includes(standing) ? "" : ` (${standing})`;
  return element("div", {}, element("strong", {}, name), remark, element("code", { className: "muted" }, pattern));
}

function drawTables() {
  /** @type {[Column<Family>, boolean][]} */
  const optional = [
    [{ title: "Owner", cell: (row) => row.owner, value: (row) => row.owner }, data.families.some((row) => row.owner)],
    [{ title: "TTL policy", cell: (row) => row.policy, value: (row) => row.policy }, data.families.some((row) => row.policy)],
    [
      { title: "Growth", cell: ({ growth }) => (growth ?? 0).toLocaleString("en", { signDisplay: "exceptZero" }), value: (row) => row.growth ?? 0 },
      data.families.some((row) => row.growth !== null),
    ],
  ];
  const [owner, policy, growth] = optional.map(([column, isUsed]) => (isUsed ? [column] : []));
  /** @type {Column<Family>[]} */
  const columns = [
    { title: "Family", cell: familyName, value: (row) => row.name },
    ...owner,
    { title: "Type", cell: (row) => row.types, value: (row) => row.types },
    ...sumColumns(),
    ...growth,
    ...policy,
    { title: "Time left", cell: (row) => bandBar([row]).bar },
  ];
  const showFamilies = table(byId("family-table"), columns);
  const breakdowns = data.breakdowns.map(([by, rows]) => {
    byId("breakdowns").append(element("h3", {}, `By ${by}`));
    /** @type {Column<Row>[]} */
    const columns = [{ title: by, cell: (row) => row.value, value: (row) => row.value }, ...sumColumns()];
    return { rows, show: table(byId("breakdowns"), columns) };
  });
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const filter = () => {
    const matches = (/** @type {string} */ text) => text.toLowerCase().includes(search.value.trim().toLowerCase());
    showFamilies(data.families.filter((row) => [row.name, row.pattern, row.owner].some(matches)));
    breakdowns.forEach(({ rows, show }) => show(rows.filter((row) => matches(row.value))));
  };
  search.addEventListener("input", filter);
  filter();

  /** @type {Column<BigKey>[]} */
  const keyColumns = [
    { title: "Key", cell: (row) => element("code", {}, row.key), value: (row) => row.key },
    { title: "Family", cell: (row) => row.family, value: (row) => row.family },
    { title: "Type", cell: (row) => row.type, value: (row) => row.type },
    { title: "Length", cell: (row) => (row.len === null ? "unknown" : count(row.len)), value: (row) => row.len ?? -1 },
    { title: "Memory", cell: (row) => size(row.memory), value: (row) => row.memory },
  ];
  table(byId("biggest-table"), keyColumns)(data.biggest);
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
drawSummary();
drawFindings();
drawTables();
startExplorer();
