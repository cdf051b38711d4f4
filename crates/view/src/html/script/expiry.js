// When keys expire: the bands of time left, the forecast and the storms.
/* global app, byId, shape, remark, bar, count, rate, duration, moment, table, numberColumn, textColumn */
/* exported bandBar, drawExpiry */

/** Each band of time left: its end in seconds, its label and its colour. */
const BANDS = /** @type {const} */ ([
  [60, "under 1m", "#c9dffa"],
  [3600, "1m to 1h", "#98c0f2"],
  [86400, "1h to 1d", "#659ee6"],
  [7 * 86400, "1d to 7d", "#3a7bd0"],
  [Infinity, "7d or more", "#24549a"],
  [NaN, "no TTL", "#e8a33d"],
]);

/** @param {Family[]} families */
function keysByStretch(families) {
  const keys = app.data.edges.slice(1).map(() => 0);
  for (const { first, expiring } of families) expiring.forEach((number, index) => (keys[first + index] += number));
  return keys;
}

/**
 * A stretch that straddles two bands is shared out by its length.
 * @param {Family[]} families
 */
function keysByBand(families) {
  const stretches = keysByStretch(families);
  /** @param {number} seconds */
  const before = (seconds) =>
    stretches.reduce((sum, keys, index) => {
      const [from, to] = [app.data.edges[index], app.data.edges[index + 1]];
      return sum + keys * Math.max(0, Math.min(1, (seconds - from) / (to - from)));
    }, 0);
  const expiring = BANDS.slice(0, -1).map(([end], index) => before(end) - before(BANDS[index - 1]?.[0] ?? 0));
  return [...expiring, families.reduce((sum, family) => sum + family.no_ttl, 0)];
}

/** @param {Family[]} families */
function bandBar(families) {
  const keys = keysByBand(families);
  return bar(BANDS.map(([, label, colour], index) => ({ label, colour, amount: keys[index] })));
}

/**
 * Expiries a second, as steps of [from, to, rate]. Storms are taken out, and put back spread if `jittered`.
 * @param {Family[]} families
 * @param {Storm[]} storms
 * @param {boolean} jittered
 */
function rateSteps(families, storms, jittered) {
  const stretches = keysByStretch(families);
  /** @param {number} seconds */
  const stretchAt = (seconds) => app.data.edges.findLastIndex((edge) => edge <= seconds);
  for (const storm of storms) {
    // A storm near an edge has keys on both sides of it.
    let left = storm.keys;
    for (let index = stretchAt(storm.start); left > 0 && index < stretches.length; index++) {
      const taken = Math.min(left, stretches[index]);
      stretches[index] -= taken;
      left -= taken;
    }
  }
  const spread = jittered ? storms : [];
  const cuts = [...new Set([...app.data.edges, ...spread.flatMap(({ start, spread }) => [start, start + spread])])].sort((a, b) => a - b);
  return cuts.slice(1).map((to, index) => {
    const [from, stretch] = [cuts[index], stretchAt(cuts[index])];
    const steady = stretches[stretch] / (app.data.edges[stretch + 1] - app.data.edges[stretch]) || 0;
    const covering = spread.filter((storm) => storm.start <= from && from < storm.start + storm.spread);
    return [from, to, covering.reduce((rate, storm) => rate + storm.keys / storm.spread, steady)];
  });
}

/**
 * Both axes are logarithmic: seconds matter beside days, and a storm is thousands of times the usual rate.
 * @param {HTMLElement} container
 * @param {number[][]} steps
 * @param {Storm[]} storms
 * @param {{start: number, end: number, highest: number}} extent
 */
function drawChart(container, steps, storms, { start, end, highest }) {
  const [width, height, left, top, bottom] = [container.clientWidth, 210, 60, 16, 188];
  const topPower = Math.ceil(Math.log10(highest));
  const powers = Math.max(3, Math.min(8, topPower + 2));
  const x = (/** @type {number} */ seconds) => left + (Math.log(Math.max(seconds, start) / start) / Math.log(end / start)) * (width - left - 12);
  const y = (/** @type {number} */ rate) => Math.min(bottom, top + ((topPower - Math.log10(rate)) / powers) * (bottom - top));
  const peak = Math.max(...steps.map(([, , rate]) => rate), ...storms.map((storm) => storm.peak));
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Up to ${rate(peak)} expiries a second` });
  for (let power = topPower; power > topPower - powers; power--) {
    const level = y(10 ** power);
    chart.append(shape("line", { class: "grid", x1: left, x2: width, y1: level, y2: level }));
    const label = (10 ** power).toLocaleString("en", { notation: "compact" });
    chart.append(shape("text", { x: left - 6, y: level + 4, "text-anchor": "end" }, label));
  }
  let lastTick = -Infinity;
  for (const tick of [1, 10, 60, 600, 3600, 21600, 86400, 172800, 604800, 2592000, 31536000]) {
    if (tick < start || tick > end || x(tick) - lastTick < 34) continue;
    lastTick = x(tick);
    chart.append(shape("text", { x: lastTick, y: height - 6, "text-anchor": "middle" }, duration(tick * 1000)));
  }
  const outline = steps.filter(([from]) => from < end).map(([, to, rate]) => `V${y(rate)}H${x(Math.min(to, end))}`);
  chart.append(shape("path", { class: "rate", d: `M${left},${bottom}${outline.join("")}V${bottom}Z` }));
  storms.forEach((storm, index) => {
    const [across, level] = [x(storm.start), y(storm.peak)];
    chart.append(shape("path", { class: "storm", d: `M${across},${bottom}V${level}m-3,0a3,3 0 1 0 6,0a3,3 0 1 0 -6,0` }));
    const side = across > width / 2 ? -1 : 1;
    const place = { class: "storm", x: across + side * 8, y: level + 4, "text-anchor": side < 0 ? "end" : "start" };
    if (index === 0) chart.append(shape("text", place, `${storms.length > 1 ? "next storm" : "storm"}: ${count(storm.peak)} a second`));
  });
  container.replaceChildren(chart);
}

/** @param {Family[]} families */
function drawExpiry(families) {
  const { strip, legend } = bandBar(families);
  byId("ttl-bands").replaceChildren(strip, legend);

  const storms = families.flatMap(({ name, storms }) => storms.map((storm) => ({ ...storm, name }))).sort((a, b) => a.start_ms - b.start_ms);
  const [asWritten, jittered] = [false, true].map((jittered) => rateSteps(families, storms, jittered));
  const busy = jittered.filter(([, , rate]) => rate > 0);
  const [now, then] = [byId("forecast"), byId("forecast-jittered")];
  byId("expiry").classList.toggle("empty", busy.length === 0);
  if (busy.length === 0) {
    [now, then].forEach((chart) => chart.replaceChildren());
    byId("ttl-bands").append(remark(families.length > 0 ? "None of these keys expires." : "There are no keys."));
  } else {
    const highest = Math.max(...busy.map(([, , rate]) => rate), ...storms.map((storm) => storm.peak));
    const extent = { start: Math.max(1, busy[0][0] / 4), end: busy[busy.length - 1][1] * 1.5, highest };
    drawChart(now, asWritten, storms, extent);
    drawChart(then, jittered, [], extent);
  }

  /** @type {Column<Storm & {name: string}>[]} */
  const columns = [
    textColumn("Storm in", (storm) => storm.name),
    { title: "When", cell: ({ start_ms }) => `in ${duration(Math.max(0, start_ms - app.data.now_ms))}, ${moment(start_ms)}`, value: (storm) => storm.start_ms },
    numberColumn("Keys", (storm) => storm.keys, count),
    numberColumn("Refills a second", (storm) => storm.peak, count),
    { title: "With jitter", isNumber: true, cell: ({ keys, spread }) => `${rate(keys / spread)}, over ${duration(spread * 1000)}`, value: ({ keys, spread }) => keys / spread },
  ];
  byId("storms").replaceChildren(...table("storms", columns, storms, { empty: "", order: "When" }));
}
