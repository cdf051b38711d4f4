// Keeps a served page fresh: its age, a failure for as long as it lasts, and each new audit in place.
/* global app, byId, duration, moment */
/* exported startWatching */

const POLL_MS = 2000;
const PATIENCE_MS = 10000;

/** @param {string} path */
async function fetchJson(path) {
  const reply = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return reply.json();
}

/** @param {Status} first */
function startWatching(first) {
  let [status, heardAt, isReachable] = [first, Date.now(), true];
  let drawnMs = first.audited_ms ?? first.now_ms;
  /** When audits last began to work again. */
  let recoveredMs = 0;

  function show() {
    const nowMs = status.now_ms + Date.now() - heardAt;
    const age = `Audited ${duration(Math.max(0, Math.floor((nowMs - drawnMs) / 1000) * 1000))} ago`;
    const progress = status.running && isReachable ? "; the next audit is under way" : "";
    const problem = isReachable ? status.failure && `The last audit failed: ${status.failure}.` : "keyward serve does not answer.";
    const recovery = recoveredMs && !problem ? ` Audits work again since ${moment(recoveredMs)}.` : "";
    byId("age").textContent = `${age}${progress}.${recovery}`;
    // A screen reader reads an alert out each time that it is set.
    const text = problem ? `${problem} These figures are from ${moment(drawnMs)}.` : "";
    if (byId("failure").textContent !== text) byId("failure").textContent = text;
    document.title = (problem ? "⚠ " : "") + document.title.replace("⚠ ", "");
  }

  async function poll() {
    try {
      /** @type {Status} */
      const next = await fetchJson("status.json");
      if (next.audited_ms !== null && next.audited_ms !== drawnMs) {
        app.data = await fetchJson("page.json");
        drawnMs = next.audited_ms;
        app.redraw();
      }
      if ((status.failure || !isReachable) && !next.failure) recoveredMs = next.now_ms;
      [status, heardAt, isReachable] = [next, Date.now(), true];
    } catch {
      isReachable = false;
    }
    show();
    setTimeout(poll, POLL_MS);
  }

  show();
  setTimeout(poll, POLL_MS);
}
