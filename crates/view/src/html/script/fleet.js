// The instances, and the trends of a history.
/* global app, byId, element, shape, remark, stack, searchLink, count, size, moment, signed, table, numberColumn, textColumn, noMatch */
/* exported drawInstances, drawTrends */

/**
 * What a series is drawn by: its memory, or its keys if the memory is unknown.
 * @param {Series} series
 */
function pointsOf(series) {
  const isMemory = series.memory.some((bytes) => bytes !== null);
  const times = app.data.history?.times_ms ?? [];
  const points = (isMemory ? series.memory : series.keys).flatMap((value, index) => (value === null ? [] : [{ at: times[index], value }]));
  return { points, show: isMemory ? size : count, start: times[0], span: Math.max(1, times[times.length - 1] - times[0]) };
}

/**
 * A small line from zero up, over the whole history.
 * @param {Series | null} series
 */
function sparkline(series) {
  if (!series) return "";
  const { points, show, start, span } = pointsOf(series);
  if (points.length < 2) return "";
  const highest = Math.max(1, ...points.map(({ value }) => value));
  const line = points.map(({ at, value }) => `${(1 + ((at - start) / span) * 108).toFixed(1)},${(22 - (value / highest) * 20).toFixed(1)}`);
  const label = `From ${show(points[0].value)} to ${show(points[points.length - 1].value)}`;
  return shape("svg", { class: "spark", viewBox: "0 0 110 24", role: "img", "aria-label": label }, shape("title", {}, label), shape("polyline", { points: line.join(" ") }));
}

/**
 * @param {Series} series
 * @param {number} width
 */
function trendChart(series, width) {
  const { points, show, start, span } = pointsOf(series);
  if (points.length < 2) return [];
  const [height, left, top, bottom] = [170, 70, 10, 148];
  const highest = Math.max(1, ...points.map(({ value }) => value));
  const x = (/** @type {number} */ at) => left + ((at - start) / span) * (width - left - 6);
  const y = (/** @type {number} */ value) => bottom - (value / highest) * (bottom - top);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `From ${show(points[0].value)} to ${show(points[points.length - 1].value)}` });
  for (const value of [0, Math.round(highest / 2), highest]) {
    chart.append(shape("line", { class: "grid", x1: left, x2: width, y1: y(value), y2: y(value) }));
    chart.append(shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, show(value)));
  }
  const label = (/** @type {number} */ at) => (span > 2 * 864e5 ? moment(at).slice(0, 10) : moment(at).slice(5));
  chart.append(shape("text", { x: left, y: height - 4 }, label(start)), shape("text", { x: width, y: height - 4, "text-anchor": "end" }, label(start + span)));
  const line = points.map(({ at, value }) => `${x(at)},${y(value)}`).join(" ");
  chart.append(shape("polygon", { class: "area", points: `${x(points[0].at)},${bottom} ${line} ${x(points[points.length - 1].at)},${bottom}` }), shape("polyline", { points: line }));
  chart.append(...points.map(({ at, value }) => shape("circle", { cx: x(at), cy: y(value), r: 5 }, shape("title", {}, `${moment(at)}: ${show(value)}`))));
  return [chart];
}

/** @param {Search} found */
function drawInstances(found) {
  const { instances, history } = app.data;
  byId("fleet").hidden = instances.length < 2 && !history;
  const holders = new Set(found.families.flatMap((family) => family.shares.map(([index]) => instances[index])));
  const isSelected = (/** @type {Instance} */ row) => (found.instance ? row === found.instance : instances.length < 2 || holders.has(row) || found.matches(row.name, row.env));
  /** @type {(Column<Instance> | false)[]} */
  const columns = [
    {
      title: "Instance",
      cell: (row) => stack(instances.length > 1 ? searchLink(row.name) : row.name, row.failure ? element("span", { className: "error" }, row.failure) : element("small", { className: "muted" }, moment(row.now_ms))),
      value: (row) => row.name,
    },
    instances.some((row) => row.env) && textColumn("Env", (row) => row.env),
    numberColumn("Keys", (row) => row.totals?.keys, count, (row) => row.totals?.intervals?.keys),
    numberColumn("Memory", (row) => row.totals?.memory, size, (row) => row.totals?.intervals?.memory),
    numberColumn("Errors", (row) => (row.totals ? row.errors : null), count),
    instances.some((row) => row.fill) && { title: "Used", isNumber: true, cell: (row) => row.fill, value: (row) => row.fill_ratio },
    !!history && numberColumn("Growth", (row) => row.trend?.memory_growth, signed(size)),
    !!history && { title: "History", cell: (row) => sparkline(row.trend) },
    instances.some((row) => row.full) && { title: "Full", cell: (row) => row.full, value: (row) => row.trend?.full_at_ms },
  ];
  const rank = (/** @type {Instance} */ row) => (row.failure ? -1 : (row.trend?.full_at_ms ?? Number.MAX_VALUE));
  const rows = instances.filter(isSelected).sort((a, b) => rank(a) - rank(b) || (b.totals?.memory ?? 0) - (a.totals?.memory ?? 0));
  byId("instance-table").replaceChildren(...table("instances", columns, rows, { empty: noMatch(found, "instance"), first: 10 }));
}

/** @param {Search} found */
function drawTrends(found) {
  const { history, history_summary } = app.data;
  byId("trends").hidden = !history;
  if (!history) return;
  const isNamed = (/** @type {Series} */ series) => series.name === found.query;
  const focus = found.instance?.trend ?? history.owners.find(isNamed) ?? history.families.find(isNamed);
  byId("trend-scope").textContent = focus ? `of ${focus.name}` : "";
  byId("trend-chart").replaceChildren(...trendChart(focus ?? history.total, byId("trend-chart").clientWidth));

  const isSelected = (/** @type {string} */ family, /** @type {string | null} */ owner) => found.selects({ family, instance: "" }, owner);
  /**
   * @param {string} title
   * @param {Series[]} rows
   */
  const seriesTable = (title, rows) => {
    /** @type {Column<Series>[]} */
    const columns = [
      textColumn(title, (row) => row.name, (name) => (name === "(none)" ? name : searchLink(name))),
      numberColumn("Memory", (row) => row.memory.at(-1), size),
      numberColumn("Growth", (row) => row.memory_growth, signed(size)),
      numberColumn("Key growth", (row) => row.keys_growth, signed(count)),
      { title: "History", cell: sparkline },
    ];
    return table(`trend-${title.toLowerCase()}`, columns, rows, { empty: "", first: 5 });
  };
  /**
   * @param {string} title
   * @param {string} when
   * @param {Sighting[]} rows
   */
  const sightingTable = (title, when, rows) => {
    /** @type {Column<Sighting>[]} */
    const columns = [
      { title: `${title} family`, cell: (row) => stack(element("strong", {}, row.family), element("code", { className: "muted" }, row.pattern)), value: (row) => row.family },
      textColumn("Owner", (row) => row.owner ?? "", searchLink),
      numberColumn("Keys", (row) => row.keys, count),
      numberColumn("Memory", (row) => row.memory, size),
      numberColumn(when, (row) => row.at_ms, moment),
    ];
    return table(title.toLowerCase(), columns, rows.filter((row) => isSelected(row.family, row.owner)), { empty: "", first: 5 });
  };
  const hasOwners = history.owners.some((row) => row.name !== "(none)");
  const tables = [
    ...seriesTable("Owner", history.owners.filter((row) => hasOwners && found.matches(row.name))),
    ...seriesTable("Family", history.families.filter((row) => isSelected(row.name, null))),
    ...sightingTable("New", "First seen", history.new),
    ...sightingTable("Vanished", "Last seen", history.vanished),
  ];
  const summary = remark(focus ? `In all: ${history_summary}` : history_summary);
  byId("trend-tables").replaceChildren(summary, ...(history.total.keys_growth === null ? [] : tables));
}
