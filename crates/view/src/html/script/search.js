// What the search box selects: any text of a row, one instance by its whole name, or the family of a key's name.
/* global app, view */
/* exported search, noMatch */

/** A parameter, or a brace that stands for itself. A kind may be a regex with braces of its own. */
const PATTERN_PART = /\{\{|\}\}|\{[^{}:]*(?::((?:[^{}]|\{[^{}]*\})*))?\}|[^{}]+/g;

/**
 * How much fixed text a pattern shares with a key's name, or 0 if it does not match. Of the kinds it knows only `int`
 * and the default, so it can match more than an audit would.
 * @param {string} pattern
 * @param {string} name
 * @param {number[]} starts Where in the name the pattern may begin.
 */
function likeness(pattern, name, starts) {
  let [ends, fixed] = [starts, 1];
  for (const [part, kind = "segment"] of pattern.matchAll(PATTERN_PART)) {
    if (ends.length === 0) break;
    if (part.startsWith("{") && part !== "{{") {
      const fits = (/** @type {string} */ letter) => (kind === "int" ? /[-\d*]/.test(letter) : kind !== "segment" || letter !== app.data.separator);
      const from = new Set(ends);
      ends = [];
      for (let at = 0; at < name.length; at++) if ((from.has(at) || ends.at(-1) === at) && fits(name[at])) ends.push(at + 1);
    } else {
      const text = part === "{{" || part === "}}" ? part[0] : part;
      ends = ends.filter((at) => name.startsWith(text, at)).map((at) => at + text.length);
      fixed += text.length;
    }
  }
  return ends.includes(name.length) && fixed > 1 ? fixed : 0;
}

/**
 * The families whose patterns fit a key's name best, as it is or after an env's prefix.
 * @param {string} name
 */
function familiesOfKey(name) {
  const afterSeparators = name.split("").flatMap((letter, at) => (letter === app.data.separator ? [at + 1] : []));
  for (const starts of [[0], afterSeparators.slice(0, 2)]) {
    const scores = app.data.families.map((family) => likeness(family.pattern, name, starts));
    const best = scores.reduce((a, b) => Math.max(a, b), 0);
    if (best > 0) return app.data.families.filter((_, index) => scores[index] === best);
  }
  return [];
}

/** @returns {Search} */
function search() {
  const { families, instances } = app.data;
  const query = view("q").trim();
  const instance = instances.length > 1 ? instances.find(({ name }) => name === query) : undefined;
  const needle = query.toLowerCase();
  const matches = (/** @type {(string | null)[]} */ ...texts) => texts.some((text) => (text ?? "").toLowerCase().includes(needle));
  const ofKey = new Set(query && query.length <= 1024 && !instance ? familiesOfKey(query) : []);
  const found = families.filter((family) => ofKey.has(family) || matches(family.name, family.pattern, family.owner, ...family.examples, ...family.written_at));
  const names = new Set(found.map((family) => family.name));
  /** @param {Family} family */
  const shareOf = (family) =>
    family.shares.filter(([index]) => instances[index] === instance).map(([, keys, memory, no_ttl]) => ({ ...family, keys, memory, no_ttl, intervals: null }));
  return {
    query,
    instance,
    families: instance ? families.flatMap(shareOf) : found,
    matches,
    selects: (row, ...texts) => (instance ? row.instance === instance.name : names.has(row.family) || matches(row.instance, row.family, ...texts)),
  };
}

/**
 * Why a list is empty.
 * @param {Search} found
 * @param {string} noun
 */
function noMatch(found, noun) {
  return `No ${noun} matches “${found.query}”.`;
}
