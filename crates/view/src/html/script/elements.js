// The small parts that every panel is built from.
/* global setView, percent */
/* exported byId, element, shape, remark, figure, keyed, searchLink, copyable, stack, bar */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * The same for SVG.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  node.append(...children);
  return node;
}

/** @param {string} text */
function remark(text) {
  return element("p", { className: "muted" }, text);
}

/** @param {(Node | string)[]} lines */
function stack(...lines) {
  return element("div", { className: "stack" }, ...lines);
}

/**
 * A number, with its exact value for programs, and its margin if it comes from a sample.
 * @param {number | null | undefined} value
 * @param {(value: number) => string} show
 * @param {Interval | null} [interval]
 */
function figure(value, show, interval) {
  if (value === null || value === undefined) return element("span", { className: "muted" }, "unknown");
  const number = element("data", { value: String(value) }, show(value));
  if (!interval) return number;
  const { low, high } = interval;
  const margin = value > 0 ? `±${percent(Math.max(Math.abs(value - low), Math.abs(high - value)), value)}` : `up to ${show(high)}`;
  return element("span", {}, number, element("small", { className: "muted", title: `${show(low)} to ${show(high)}` }, ` ${margin}`));
}

/**
 * Names a control, so that it gets the focus back after the page is redrawn.
 * @template {HTMLElement} T
 * @param {string} key
 * @param {T} control
 */
function keyed(key, control) {
  control.dataset.key = key;
  return control;
}

/**
 * A name that narrows the page to itself. The keyboard has the search box for that, so it is no tab stop.
 * @param {string} name
 */
function searchLink(name) {
  return name ? element("button", { className: "link", tabIndex: -1, title: "Show only this", onclick: () => setView("q", name) }, name) : "";
}

/**
 * Text with a Copy button. The newer clipboard API is no use here, since it is missing on a page served over plain HTTP.
 * @param {string} text
 */
function copyable(text) {
  const code = element("code", {}, text);
  const onclick = () => {
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  const button = keyed(`copy ${text}`, element("button", { className: "copy", onclick, onblur: () => (button.textContent = "Copy") }, "Copy"));
  return element("div", { className: "copyable" }, code, button);
}

/**
 * Parts of a whole side by side, and the legend that goes with them.
 * @param {{label: string, amount: number, colour: string}[]} parts
 */
function bar(parts) {
  const total = parts.reduce((sum, part) => sum + part.amount, 0);
  const shown = parts.filter((part) => part.amount > 0);
  const texts = shown.map(({ label, amount }) => `${label}: ${percent(amount, total)}`);
  /** @param {string} css */
  const swatch = (css) => {
    const piece = element("i", {});
    piece.style.cssText = css;
    return piece;
  };
  const pieces = shown.map(({ amount, colour }) => swatch(`flex: ${amount / total} 0 2px; background: ${colour}`));
  return {
    strip: element("div", { className: "bands", role: "img", ariaLabel: texts.join(", "), title: texts.join("\n") }, ...pieces),
    legend: element("ul", { className: "swatches" }, ...shown.map(({ colour }, index) => element("li", {}, swatch(`background: ${colour}`), texts[index]))),
  };
}
