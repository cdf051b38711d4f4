// The list of findings.
/* global app, byId, element, remark, keyed, copyable, firstOf, noMatch */
/* exported drawFindings */

/** The findings that the reader has opened. They stay open when the page is redrawn. */
const openFindings = new Set();

/**
 * @param {Finding} finding
 * @param {string[]} lines The lines of code that write its family's keys.
 */
function findingItem({ rule, severity, status, headline, examples, remedy, command, family, instance }, lines) {
  const key = [rule, family, instance, rule === "expiry-storm" ? headline : ""].join("\n");
  const badge = element("span", { className: `badge ${severity}` }, severity);
  const title = element("strong", {}, status ? `${rule} (${status})` : rule);
  const body = element("div", {}, element("p", {}, element("strong", {}, "Remedy: "), `${remedy}.`), remark(app.data.help[rule] ?? ""));
  body.append(...examples.map((name) => element("p", {}, element("code", {}, name))));
  if (lines.length > 0) body.append(element("p", {}, element("strong", {}, "Written at: "), element("code", {}, lines.join(", "))));
  if (command) body.append(copyable(command));
  const summary = keyed(`finding ${key}`, element("summary", {}, badge, title, " ", headline));
  summary.onclick = () => void (item.open ? openFindings.delete(key) : openFindings.add(key));
  const item = element("details", { open: app.isPrinting || openFindings.has(key) }, summary, body);
  return item;
}

/**
 * Returns how many it lists.
 * @param {Search} found
 */
function drawFindings(found) {
  const { findings, families, remarks } = app.data;
  const lines = new Map(families.map((family) => [family.name, family.written_at]));
  const selected = findings.filter((finding) => found.selects(finding, finding.owner, finding.rule, finding.severity, ...finding.examples));
  const { shown, more } = firstOf("findings", selected, 8);
  const reason = selected.length === 0 && findings.length > 0 ? [noMatch(found, "finding")] : [];
  const items = shown.map((finding) => findingItem(finding, lines.get(finding.family) ?? []));
  byId("finding-list").replaceChildren(...items, ...more, ...[...reason, ...remarks].map(remark));
  return selected.length;
}
