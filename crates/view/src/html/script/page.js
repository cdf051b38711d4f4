// Draws the whole page from the data and the view, and wires up what changes them.
/* global app, view, setView, byId, element, counted, firstOf, search, drawFindings, drawFamilies, drawBiggest, drawInstances, drawTrends, drawAccount, drawAdvice, drawExplorer, startExplorer, startWatching */

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const sectionLinks = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("a[href^='#']")]);

function drawSummary() {
  const { origin, banners, figures } = app.data;
  byId("origin").textContent = origin;
  document.title = `Keyspace audit: ${origin}`;
  const { shown, more } = firstOf("banners", banners, 4);
  byId("banners").replaceChildren(...shown.map(([level, text]) => element("p", { className: `banner ${level}` }, text)), ...more);
  const cards = figures.map(([label, figure, remark]) => {
    const value = element("dd", {}, element("strong", {}, figure), element("span", { className: "muted" }, remark));
    return element("div", {}, element("dt", {}, label), value);
  });
  byId("figures").replaceChildren(...cards);
}

app.redraw = () => {
  const focused = document.activeElement instanceof HTMLElement ? document.activeElement : undefined;
  const section = focused?.closest("section");
  const found = search();
  if (searchBox.value !== view("q")) searchBox.value = view("q");
  drawSummary();
  drawInstances(found);
  const findings = drawFindings(found);
  drawTrends(found);
  drawAccount();
  drawAdvice(found);
  drawExplorer();
  drawFamilies(found);
  const keys = drawBiggest(found);
  const matches = found.query && `${counted(found.families.length, "family")}, ${counted(findings, "finding")} and ${counted(keys, "big key")} match.`;
  if (byId("matches").textContent !== matches) byId("matches").textContent = matches;
  sectionLinks.forEach((link) => (link.hidden = byId(link.hash.slice(1)).hidden));
  // The control that had the focus was replaced. If it has no successor, its section keeps the reader's place.
  if (focused && !focused.isConnected) {
    const successor = document.querySelector(`[data-key="${CSS.escape(focused.dataset.key ?? "")}"]`) ?? section;
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }
};

/** @param {boolean} isPrinting */
function setPrinting(isPrinting) {
  app.isPrinting = isPrinting;
  app.redraw();
}

document.querySelectorAll("section").forEach((section) => (section.tabIndex = -1));
// The address holds the view, so a link to a section must not replace it.
for (const link of sectionLinks) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.scrollIntoView();
    const entry = section.querySelector("#tree [tabindex='0']");
    (entry instanceof HTMLElement ? entry : section).focus({ preventScroll: true });
  });
}
byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
searchBox.addEventListener("input", () => setView("q", searchBox.value, true));
addEventListener("popstate", app.redraw);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) app.redraw();
  drawnWidth = innerWidth;
});
startExplorer();
app.redraw();
if (app.status) startWatching(app.status);
