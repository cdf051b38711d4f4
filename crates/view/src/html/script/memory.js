// What `used_memory` is made of, and the advice on lowering it.
/* global app, byId, element, remark, stack, searchLink, copyable, bar, figure, size, table, textColumn, noMatch */
/* exported drawAccount, drawAdvice */

/** @type {Record<string, string>} */
const PART_COLOURS = { keys: "#3a7bd0", tables: "#98c0f2", clients: "#e8a33d", replication: "#8e6bc9", aof: "#3fa487", scripts: "#d0679d", startup: "#8a94a0", other: "#c6ccd4" };

function drawAccount() {
  const { account } = app.data;
  byId("account").hidden = !account;
  if (!account) return;
  const parts = account.parts.map(([name, amount]) => ({ label: `${name === "other" ? account.other : name} ${size(amount)}`, amount, colour: PART_COLOURS[name] }));
  const { strip, legend } = bar(parts);
  byId("account-body").replaceChildren(element("p", {}, account.usage), strip, legend, ...account.clients.map((text) => element("p", { className: "warning" }, text)));
}

/** @param {Search} found */
function drawAdvice(found) {
  const { advice } = app.data;
  byId("advice").hidden = !advice;
  if (!advice) return;
  /** @type {(Column<Advice> | false)[]} */
  const columns = [
    { title: "Change", cell: (row) => stack(element("strong", {}, row.kind), row.how, ...(row.command ? [copyable(row.command)] : [])), value: (row) => row.kind },
    textColumn("Family", (row) => row.family, (name) => searchLink(name) || "the whole server"),
    advice.entries.some((row) => row.owner) && textColumn("Owner", (row) => row.owner, searchLink),
    { title: "Saves", isNumber: true, cell: (row) => stack(figure(row.saves, size), element("small", { className: "muted" }, row.in_total ? "" : "an alternative")), value: (row) => row.saves },
    { title: "Cost", cell: (row) => row.cost },
  ];
  const rows = advice.entries.filter((row) => found.instance || found.selects({ family: row.family, instance: "" }, row.owner, row.kind));
  const empty = advice.entries.length > 0 ? noMatch(found, "advice") : "No change was found that would free much memory.";
  const total = element("p", {}, "Together the changes free ", element("strong", {}, figure(advice.saves_together, size)), ` on ${advice.sources}.`);
  byId("advice-body").replaceChildren(total, ...table("advice", columns, rows, { empty, first: 8 }), ...advice.remarks.map(remark));
}
