// Figures as text. Each function rounds as its namesake in `keyward_core::units` or `phrases.rs` does, so that the page
// and the text report agree.
/* exported count, counted, rate, size, duration, moment, percent, signed */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** By the number of decimals. Rust rounds a half to the even digit. */
const FIXED = [0, 1].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven", useGrouping: false }),
);

/** @param {number} number */
function count(number) {
  return WHOLE.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
function counted(number, noun) {
  return `${count(number)} ${number === 1 ? noun : `${noun.replace(/ly$/, "lie")}s`}`;
}

/**
 * A figure that may be well below one.
 * @param {number} number
 */
function rate(number) {
  return number < 10 ? number.toLocaleString("en", { maximumSignificantDigits: 2 }) : count(number);
}

/** @param {number} bytes */
function size(bytes) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** step;
  return `${FIXED[Number(step > 0 && amount < 99.95)].format(amount)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** @param {number} ms */
function duration(ms) {
  const [unit, length] = Object.entries({ d: 864e5, h: 36e5, m: 6e4, s: 1e3, ms: 1 }).find(([, length]) => ms >= length) ?? ["s", 1];
  const amount = ms / length;
  return (amount < 10 ? Math.round(amount * 10) / 10 : Math.round(amount)) + unit;
}

/** @param {number} unixMs */
function moment(unixMs) {
  return new Date(unixMs).toJSON()?.replace("T", " ").replace(/\..*/, " UTC") ?? `${unixMs} ms`;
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
 * @param {(number: number) => string} show
 * @returns {(change: number) => string}
 */
function signed(show) {
  return (change) => (change === 0 ? "0" : (change < 0 ? "-" : "+") + show(Math.abs(change)));
}
