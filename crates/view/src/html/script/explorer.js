// The keyspace as a tree and a treemap of folders, with the facts of the one that is selected.
/* global app, view, setView, byId, element, remark, figure, keyed, searchLink, copyable, stack, count, counted, size, percent, table, numberColumn, textColumn, squarify, drawExpiry */
/* exported drawExplorer, startExplorer */

/**
 * The folders that the reader has opened or closed, by `pathKey`.
 * @type {Map<string, boolean>}
 */
const toggled = new Map();
/** The items of the tree that can be seen, from the top, each as its path. */
let visiblePaths = /** @type {Folder[][]} */ ([]);

/** @param {Folder} folder */
const weight = (folder) => (app.data.root.memory === null ? folder.keys : (folder.memory ?? 0));
/** @param {Folder} folder */
const amount = (folder) => (app.data.is_sample ? "≈" : "") + (folder.memory === null ? counted(folder.keys, "key") : size(folder.memory));
/** @param {Folder[]} path */
const pathName = (path) => path.slice(1).map((folder) => folder.name).join(app.data.separator);
/**
 * A folder's name may be empty, so each starts with the separator.
 * @param {Folder[]} path
 */
const pathKey = (path) => path.slice(1).map((folder) => app.data.separator + folder.name).join("");
/** @param {Folder} folder */
const shownName = (folder) => folder.name || "(empty)";

/** The folders from the root to the selected one, or as far as they still exist. */
function trail() {
  const [path, wanted] = [[app.data.root], view("at") + app.data.separator];
  for (;;) {
    const start = pathKey(path) + app.data.separator;
    const next = path[path.length - 1].children.find((folder) => wanted.startsWith(start + folder.name + app.data.separator));
    if (!next) return path;
    path.push(next);
  }
}

/**
 * @param {Folder} folder
 * @returns {Family[]}
 */
function familiesIn(folder) {
  return [...folder.families.map((index) => app.data.families[index]), ...folder.children.flatMap(familiesIn)];
}

/** @param {Folder[]} path */
function select(path, isSmallStep = false) {
  const region = document.activeElement?.closest("#tree, #treemap, #crumbs");
  path.slice(1).forEach((_, depth) => toggled.set(pathKey(path.slice(0, depth + 1)), true));
  setView("at", pathKey(path), isSmallStep);
  // What had the focus has just been replaced.
  const next = region?.querySelector("[tabindex='0'], [aria-current=true]");
  if (next instanceof HTMLElement) next.focus();
}

/**
 * At first the largest folder is open, and those on the way to the selected one.
 * @param {Folder[]} path
 * @param {Folder[]} current
 */
function isOpen(path, current) {
  const folder = path[path.length - 1];
  return folder.children.length > 0 && (app.isPrinting || current.slice(0, -1).includes(folder) || (toggled.get(pathKey(path)) ?? folder === app.data.root.children[0]));
}

/**
 * @param {Folder[]} parent
 * @param {Folder[]} current
 * @returns {HTMLElement[]}
 */
function treeItems(parent, current) {
  return parent[parent.length - 1].children.map((folder) => {
    const path = [...parent, folder];
    const [isCurrent, hasOpened] = [folder === current.at(-1), isOpen(path, current)];
    const isTabStop = isCurrent || (current.length === 1 && visiblePaths.length === 0);
    visiblePaths.push(path);
    const onclick = () => {
      toggled.set(pathKey(path), !(hasOpened && isCurrent));
      select(path);
    };
    const label = [element("span", {}, shownName(folder)), element("span", { className: "muted" }, amount(folder))];
    const ariaExpanded = folder.children.length > 0 ? String(hasOpened) : null;
    const item = element("button", { role: "treeitem", onclick, ariaExpanded, ariaSelected: String(isCurrent), ariaLevel: String(parent.length), tabIndex: isTabStop ? 0 : -1 }, ...label);
    const children = hasOpened ? [element("ul", { role: "group" }, ...treeItems(path, current))] : [];
    return element("li", { role: "none" }, keyed(`tree ${pathKey(path)}`, item), ...children);
  });
}

/** @param {KeyboardEvent} event */
function moveInTree(event) {
  const current = trail();
  const at = [...byId("tree").querySelectorAll("button")].indexOf(/** @type {HTMLButtonElement} */ (event.target));
  const path = visiblePaths[at];
  if (!path) return;
  const [hasOpened, hasChildren] = [isOpen(path, current), path[path.length - 1].children.length > 0];
  /** @type {Record<string, Folder[] | undefined>} */
  const targets = {
    ArrowDown: visiblePaths[at + 1] ?? path,
    ArrowUp: visiblePaths[at - 1] ?? path,
    Home: visiblePaths[0],
    End: visiblePaths.at(-1),
    ArrowRight: hasOpened ? visiblePaths[at + 1] : path,
    ArrowLeft: hasOpened || path.length === 2 ? path : path.slice(0, -1),
  };
  const target = targets[event.key];
  if (!target || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (hasChildren && ["ArrowRight", "ArrowLeft"].includes(event.key)) toggled.set(pathKey(path), event.key === "ArrowRight");
  select(target, true);
}

/**
 * The arrow keys go through the tiles, the largest first.
 * @param {KeyboardEvent} event
 */
function moveInMap(event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const all = [...byId("treemap").querySelectorAll("button")];
  all[all.indexOf(/** @type {HTMLButtonElement} */ (event.target)) + step]?.focus();
}

/**
 * The folder's children, and its own keys as one more.
 * @param {Folder} folder
 */
function contents(folder) {
  /** @param {(part: Sums) => number | null} figure */
  const own = (figure) => folder.families.reduce((sum, index) => sum + (figure(app.data.families[index]) ?? 0), 0);
  const sums = { keys: own((part) => part.keys), memory: folder.memory === null ? null : own((part) => part.memory), no_ttl: own((part) => part.no_ttl) };
  const parts = folder.children.map((child) => ({ part: child, isOwn: false }));
  parts.push({ part: { ...folder, ...sums, children: [] }, isOwn: true });
  return parts.filter(({ part }) => weight(part) > 0).sort((a, b) => weight(b.part) - weight(a.part));
}

/**
 * Tiles are placed in percentages of the `whole` map, so that they follow it onto paper.
 * @param {Folder[]} path
 * @param {Box} room
 * @param {Box} whole
 * @returns {HTMLElement[]}
 */
function tiles(path, room, whole) {
  const TITLE = 21;
  const parts = contents(path[path.length - 1]);
  return squarify(parts.map(({ part }) => weight(part)), room).flatMap((box, index) => {
    if (box.width < 3 || box.height < 3) return [];
    const { part, isOwn } = parts[index];
    const target = isOwn ? path : [...path, part];
    const isGroup = part.children.length > 0 && box.width > 70 && box.height > 3 * TITLE;
    const memory = part.memory === null ? "" : `${size(part.memory)}, `;
    const title = `${pathName(target)}\n${counted(part.keys, "key")}, ${memory}${percent(part.no_ttl, part.keys)} with no TTL`;
    const lines = isGroup ? [`${shownName(part)} · ${amount(part)}`] : [shownName(part), amount(part), ...(memory ? [counted(part.keys, "key")] : [])];
    const labels = lines.filter((_, line) => box.width > 44 && box.height > (line + 1) * TITLE).map((text) => element("span", {}, text));
    const tile = element("button", { className: isGroup ? "group" : "", title, ariaLabel: title, tabIndex: -1, onclick: () => select(target) }, ...labels);
    const [across, down] = [100 / whole.width, 100 / whole.height];
    tile.style.cssText = `left: ${box.x * across}%; top: ${box.y * down}%; width: ${box.width * across}%; height: ${box.height * down}%`;
    if (!isGroup) tile.style.background = `color-mix(in oklab, var(--stays) ${(part.no_ttl * 100) / part.keys}%, var(--expires))`;
    keyed(`tile ${isOwn} ${pathKey(target)}`, tile);
    const inside = { x: box.x + 3, y: box.y + TITLE, width: box.width - 6, height: box.height - TITLE - 3 };
    return isGroup ? [tile, ...tiles(target, inside, whole)] : [tile];
  });
}

/**
 * The selected folder's figures, and its families with their owners and the code that writes them.
 * @param {Folder[]} path
 */
function selection(path) {
  const folder = path[path.length - 1];
  if (folder.keys === 0) return [remark("There are no keys.")];
  if (path.length === 1) return [remark("Select a folder to see its families and owners. The arrow keys move, and Escape goes up.")];
  const about = app.data.is_sample ? "About " : "";
  const figures = element("p", {}, about, figure(folder.keys, (keys) => counted(keys, "key")), ", memory ", figure(folder.memory, size), ", ", figure(folder.no_ttl, count), " with no TTL");
  /** @type {Column<Family>[]} */
  const columns = [
    { title: "Family", cell: (row) => stack(searchLink(row.name), ...row.written_at.map((line) => element("code", { className: "lines" }, line))), value: (row) => row.name },
    textColumn("Owner", (row) => row.owner, (owner) => searchLink(owner) || "none"),
    numberColumn("Keys", (row) => row.keys, count, (row) => row.intervals?.keys),
    numberColumn("Memory", (row) => row.memory, size, (row) => row.intervals?.memory),
  ];
  return [copyable(pathName(path)), figures, ...table("selection", columns, familiesIn(folder), { empty: "", first: 5 })];
}

function drawExplorer() {
  const current = trail();
  const crumbs = current.flatMap((folder, index) => {
    const isCurrent = index === current.length - 1;
    const crumb = element("button", { onclick: () => select(current.slice(0, index + 1)), ariaCurrent: String(isCurrent) }, index === 0 ? "All keys" : shownName(folder));
    return [...(index === 0 ? [] : [" › "]), keyed(`crumb ${index}`, crumb)];
  });
  byId("crumbs").replaceChildren(...crumbs);
  byId("keyspace").classList.toggle("empty", app.data.root.keys === 0);
  visiblePaths = [];
  byId("tree").replaceChildren(...treeItems([app.data.root], current));
  const map = byId("treemap");
  const whole = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
  map.replaceChildren(...tiles(current, whole, whole));
  map.querySelector("button")?.setAttribute("tabindex", "0");
  byId("selection").replaceChildren(...selection(current));
  byId("expiry-scope").textContent = current.length > 1 ? `in ${pathName(current)}` : "";
  drawExpiry(familiesIn(current[current.length - 1]));
}

function startExplorer() {
  byId("tree").addEventListener("keydown", moveInTree);
  byId("treemap").addEventListener("keydown", moveInMap);
  byId("keyspace").addEventListener("keydown", (event) => {
    if (event.key === "Escape") select(trail().slice(0, -1));
  });
}
