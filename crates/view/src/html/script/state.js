// What is drawn: the report's data, and the reader's view of it. The view is kept in the address, so a link or the Back
// button brings it back.
/* exported app, view, setView */

/** @type {{status: Status | null, data: Data}} */
const loaded = JSON.parse(document.getElementById("data")?.textContent ?? "");

const app = {
  ...loaded,
  /** While this is set, every list is drawn in full. */
  isPrinting: false,
  /** `page.js` sets it to draw the whole page. */
  redraw: () => {},
};

/**
 * One setting of the view: `q` for the search, `at` for the map's folder, `sort-TABLE` and `rows-TABLE`.
 * @param {string} name
 */
function view(name) {
  return new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
}

/**
 * Changes a setting and redraws. A run of small steps, such as typing, makes one entry in the browser's history.
 * @param {string} name
 * @param {string} value
 */
function setView(name, value, isSmallStep = false) {
  const settings = new URLSearchParams(location.hash.slice(1));
  if (value) settings.set(name, value);
  else settings.delete(name);
  const run = isSmallStep ? name : null;
  if (value !== view(name)) history[run !== null && history.state === run ? "replaceState" : "pushState"](run, "", `#${settings}`);
  app.redraw();
}
