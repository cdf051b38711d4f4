/* global data, byId, element, count, size, percent, drawExpiry */
/* exported startExplorer */

/** The folders from the root to the one that is being looked at. */
let trail = [data.root];
const openFolders = new Set(data.root.children.slice(0, 1));

/** @param {Folder} folder */
const weight = (folder) => (data.root.memory === null ? folder.keys : (folder.memory ?? 0));
/** @param {Folder} folder */
const amount = (folder) => (data.root.memory === null ? `${count(folder.keys)} keys` : size(folder.memory));
/** @param {Folder[]} path */
const pathName = (path) => path.slice(1).map((folder) => folder.name).join(data.separator);
/** @param {Folder} folder */
const shownName = (folder) => folder.name || "(empty)";

/**
 * @param {Folder} folder
 * @returns {Family[]}
 */
function familiesIn(folder) {
  return [...folder.families.map((index) => data.families[index]), ...folder.children.flatMap(familiesIn)];
}

/** @param {Folder[]} path */
function zoomTo(path) {
  const region = document.activeElement?.closest("#tree, #treemap, #crumbs");
  trail = path;
  path.slice(0, -1).forEach((folder) => openFolders.add(folder));
  drawExplorer();
  // What had the focus has just been replaced.
  const next = region?.querySelector("[aria-current=true]") ?? region?.querySelector("button");
  if (next instanceof HTMLElement) next.focus();
}

/**
 * @param {Folder[]} path
 * @returns {HTMLElement[]}
 */
function treeItems(path) {
  return path[path.length - 1].children.map((folder) => {
    const isCurrent = folder === trail[trail.length - 1];
    const isOpen = openFolders.has(folder);
    const onclick = () => {
      if (isOpen && isCurrent) openFolders.delete(folder);
      else openFolders.add(folder);
      zoomTo([...path, folder]);
    };
    const ariaExpanded = folder.children.length > 0 ? String(isOpen) : null;
    const label = [element("span", {}, shownName(folder)), element("span", { className: "muted" }, amount(folder))];
    const button = element("button", { onclick, ariaExpanded, ariaCurrent: String(isCurrent), title: folder.name }, ...label);
    return element("li", {}, button, ...(isOpen ? [element("ul", {}, ...treeItems([...path, folder]))] : []));
  });
}

/**
 * The squarified layout: each row along the shorter side takes boxes while that makes them more square.
 * @param {number[]} weights Largest first.
 * @param {Box} room
 */
function squarify(weights, room) {
  let { x, y, width, height } = room;
  const scale = (width * height) / weights.reduce((sum, weight) => sum + weight, 0);
  const areas = weights.map((weight) => weight * scale);
  /** @type {Box[]} */
  const boxes = [];
  while (boxes.length < areas.length) {
    const [start, side, isWide] = [boxes.length, Math.min(width, height), width >= height];
    const worst = (/** @type {number} */ last, /** @type {number} */ sum) =>
      Math.max((side ** 2 * areas[start]) / sum ** 2, sum ** 2 / (side ** 2 * areas[last]));
    let [end, sum] = [start + 1, areas[start]];
    while (end < areas.length && worst(end, sum + areas[end]) <= worst(end - 1, sum)) sum += areas[end++];
    const depth = sum / side;
    let along = isWide ? y : x;
    for (const length of areas.slice(start, end).map((area) => area / depth)) {
      boxes.push(isWide ? { x, y: along, width: depth, height: length } : { x: along, y, width: length, height: depth });
      along += length;
    }
    if (isWide) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

/**
 * The folder's children, and its own keys as one more.
 * @param {Folder} folder
 */
function contents(folder) {
  /** @param {(part: Sums) => number | null} figure */
  const own = (figure) => folder.families.reduce((sum, index) => sum + (figure(data.families[index]) ?? 0), 0);
  const sums = { keys: own((part) => part.keys), memory: own((part) => part.memory), no_ttl: own((part) => part.no_ttl) };
  const parts = folder.children.map((child) => ({ part: child, isOwn: false }));
  parts.push({ part: { ...folder, ...sums, children: [] }, isOwn: true });
  return parts.filter(({ part }) => weight(part) > 0).sort((a, b) => weight(b.part) - weight(a.part));
}

/**
 * @param {Folder[]} path
 * @param {Box} room
 * @returns {HTMLElement[]}
 */
function tiles(path, room) {
  const TITLE = 21;
  const parts = contents(path[path.length - 1]);
  return squarify(parts.map(({ part }) => weight(part)), room).flatMap((box, index) => {
    if (box.width < 3 || box.height < 3) return [];
    const { part, isOwn } = parts[index];
    const target = isOwn ? path : [...path, part];
    const isGroup = part.children.length > 0 && box.width > 70 && box.height > 3 * TITLE;
    const title = `${pathName(target)}\n${count(part.keys)} keys, ${size(part.memory)}, ${percent(part.no_ttl, part.keys)} with no TTL`;
    const lines = isGroup ? [`${shownName(part)} · ${amount(part)}`] : [shownName(part), amount(part)];
    const labels = lines.filter((_, line) => box.width > 44 && box.height > (line + 1) * TITLE).map((text) => element("span", {}, text));
    const tile = element("button", { className: isGroup ? "group" : "", title, ariaLabel: title, onclick: () => zoomTo(target) }, ...labels);
    // The tree reaches the slivers by keyboard.
    tile.tabIndex = labels.length > 0 ? 0 : -1;
    tile.style.cssText = `left: ${box.x}px; top: ${box.y}px; width: ${box.width}px; height: ${box.height}px`;
    if (!isGroup) tile.style.background = `color-mix(in oklab, var(--stays) ${(part.no_ttl * 100) / part.keys}%, var(--expires))`;
    const inside = { x: box.x + 3, y: box.y + TITLE, width: box.width - 6, height: box.height - TITLE - 3 };
    return isGroup ? [tile, ...tiles(target, inside)] : [tile];
  });
}

function drawExplorer() {
  const crumbs = trail.flatMap((folder, index) => {
    const properties = { onclick: () => zoomTo(trail.slice(0, index + 1)), ariaCurrent: String(index === trail.length - 1) };
    return index === 0 ? [element("button", properties, "All keys")] : [" › ", element("button", properties, shownName(folder))];
  });
  byId("crumbs").replaceChildren(...crumbs);
  byId("tree").replaceChildren(...treeItems([data.root]));
  const map = byId("treemap");
  map.replaceChildren(...tiles(trail, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight }));
  byId("expiry-scope").textContent = trail.length > 1 ? `in ${pathName(trail)}` : "";
  drawExpiry(familiesIn(trail[trail.length - 1]));
}

function startExplorer() {
  drawExplorer();
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth !== width) drawExplorer();
    width = innerWidth;
  });
  byId("keyspace").addEventListener("keydown", (event) => {
    if (event.key === "Escape" && trail.length > 1) zoomTo(trail.slice(0, -1));
  });
}
