// The tables of families, breakdowns and the biggest keys.
/* global app, byId, element, remark, stack, searchLink, count, counted, size, percent, signed, table, numberColumn, textColumn, noMatch, bandBar */
/* exported drawFamilies, drawBiggest */

/**
 * @param {Sums} whole What the shares are of.
 * @returns {Column<Sums & {intervals?: Intervals | null}>[]}
 */
function sumColumns(whole) {
  const amount = (/** @type {Sums} */ row) => (whole.memory === null ? row.keys : (row.memory ?? 0));
  return [
    numberColumn("Keys", (row) => row.keys, count, (row) => row.intervals?.keys),
    numberColumn("Memory", (row) => row.memory, size, (row) => row.intervals?.memory),
    { title: "Share", isNumber: true, cell: (row) => percent(amount(row), amount(whole)), value: amount },
    numberColumn("No TTL", (row) => row.no_ttl, count, (row) => row.intervals?.no_ttl),
  ];
}

/** @param {Family} family */
function familyName({ name, standing, pattern, written_at }) {
  const title = element("span", {}, element("strong", {}, name), ["declared", "inferred"].includes(standing) ? "" : ` (${standing})`);
  const lines = written_at.length > 0 ? [element("code", { className: "lines" }, `written at ${written_at.join(", ")}`)] : [];
  return stack(title, element("code", { className: "muted" }, pattern), ...lines);
}

/** @param {Family} family */
function whereItIs({ shares }) {
  if (shares.length === 0) return "";
  const names = shares.map(([index]) => app.data.instances[index].name);
  return names.length === 1 ? searchLink(names[0]) : element("span", { title: names.slice(0, 20).join("\n") }, counted(names.length, "instance"));
}

/** @param {Search} found */
function drawFamilies(found) {
  const { families, totals, has_baseline, breakdowns, instances } = app.data;
  // Growth, types and times left are known only for all instances together.
  const isWhole = !found.instance;
  const hasGrowth = has_baseline && isWhole;
  /** @type {(Column<Family> | false)[]} */
  const columns = [
    { title: "Family", cell: familyName, value: (row) => row.name },
    families.some((row) => row.owner) && textColumn("Owner", (row) => row.owner, searchLink),
    isWhole && instances.length > 1 && { title: "On", cell: whereItIs, value: (row) => row.shares.length },
    isWhole && textColumn("Type", (row) => row.types),
    ...sumColumns(found.instance?.totals ?? totals),
    hasGrowth && numberColumn("Growth", (row) => row.memory_growth, signed(size)),
    hasGrowth && numberColumn("Key growth", (row) => row.keys_growth, signed(count)),
    families.some((row) => row.policy) && { title: "TTL policy", cell: (row) => row.policy, value: (row) => row.policy_ms },
    isWhole && { title: "Time left", cell: (row) => (row.keys > 0 ? stack(row.time_left, bandBar([row]).strip) : ""), value: (row) => row.median_ms },
  ];
  const growthOrder = families.some((row) => row.memory_growth !== null) ? "-Growth" : "-Key growth";
  const order = hasGrowth ? growthOrder : totals.memory === null ? "-Keys" : "-Memory";
  const empty = families.length > 0 ? noMatch(found, "family") : "There are no keys.";
  byId("family-scope").textContent = found.instance ? `on ${found.instance.name}` : "";
  byId("family-table").replaceChildren(...table("families", columns, found.families, { empty, order }));

  const sections = breakdowns.flatMap(({ by, rows, note }) => {
    const isCompared = rows.some((row) => row.growth);
    /** @type {(Column<Row> | false)[]} */
    const columns = [
      textColumn(by, (row) => row.value),
      ...sumColumns(totals),
      isCompared && numberColumn("Growth", (row) => row.growth?.memory, signed(size)),
      isCompared && numberColumn("Key growth", (row) => row.growth?.keys, signed(count)),
    ];
    const selected = rows.filter((row) => found.matches(row.value));
    if (selected.length === 0) return [];
    return [element("h3", {}, `By ${by}`), ...table(`by-${by}`, columns, selected, { empty: "" }), ...(note ? [remark(note)] : [])];
  });
  byId("breakdowns").replaceChildren(...sections);
}

/**
 * Returns how many it lists.
 * @param {Search} found
 */
function drawBiggest(found) {
  const { biggest, totals, instances } = app.data;
  /** @type {(Column<BigKey> | false)[]} */
  const columns = [
    textColumn("Key", (row) => row.key, (key) => element("code", {}, key)),
    instances.length > 1 && textColumn("On", (row) => row.instance, searchLink),
    numberColumn("Database", (row) => row.db, String),
    textColumn("Family", (row) => row.family, searchLink),
    textColumn("Type", (row) => row.type),
    numberColumn("Length", (row) => row.len, count),
    numberColumn("Memory", (row) => row.memory, size),
  ];
  const selected = biggest.filter((key) => found.selects(key, key.key));
  const whyNone = totals.keys > 0 ? "The source does not tell the memory of its keys, so none can be ranked." : "There are no keys.";
  const empty = biggest.length > 0 ? `None of the ${biggest.length} biggest keys matches “${found.query}”.` : whyNone;
  byId("biggest-table").replaceChildren(...table("biggest", columns, selected, { empty }));
  return selected.length;
}
