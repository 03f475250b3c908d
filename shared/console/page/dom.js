// Builds the page from nodes, and brings the nodes on the screen up to date with them.
//
// No string is ever read as markup, so a message's text stays text. A node that is still wanted is never replaced,
// so an update keeps the reader's selection, focus, scroll position and typed text.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {(event: Event) => void} Listener */
/** @typedef {Record<string, string | number | boolean | Listener>} Attributes */

/** @type {WeakMap<EventTarget, Record<string, Listener>>} Each element's listeners, by the name of the event. */
const listeners = new WeakMap();

/** @param {Event} event */
function callListener(event) {
  if (event.currentTarget) {
    listeners.get(event.currentTarget)?.[event.type]?.(event);
  }
}

/** @type {(element: Element, byEvent: Record<string, Listener>) => void} */
function setListeners(element, byEvent) {
  listeners.set(element, byEvent);
  for (const name of Object.keys(byEvent)) {
    element.addEventListener(name, callListener);
  }
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is the listener for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  /** @type {Record<string, Listener>} */
  const byEvent = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      byEvent[name] = value;
    } else if (value !== false) {
      element.setAttribute(name, String(value));
    }
  }
  setListeners(element, byEvent);
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * An element whose place among its siblings can change needs the attribute `data-key`.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Siblings with the same identity are matched in their order.
 * @param {Node} node
 */
function identity(node) {
  const key = node instanceof Element ? (node.getAttribute("data-key") ?? node.classList[0]) : "";
  return `${node.nodeName} ${key ?? ""}`;
}

/**
 * Changes the children of `shown` as little as it takes to make them like `wanted`.
 * @param {Element} shown
 * @param {ChildNode[]} wanted
 */
export function patchChildren(shown, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const child of shown.childNodes) {
    unmatched.set(identity(child), [...(unmatched.get(identity(child)) ?? []), child]);
  }
  const children = wanted.map((model) => {
    const match = unmatched.get(identity(model))?.shift();
    return match ? patch(match, model) : model;
  });
  // Removing first spares the others a move, which would cost them their focus.
  for (const child of [...unmatched.values()].flat()) {
    child.remove();
  }
  for (const [place, child] of children.entries()) {
    if (shown.childNodes[place] !== child) {
      shown.insertBefore(child, shown.childNodes[place] ?? null);
    }
  }
}

/** @type {(shown: ChildNode, model: ChildNode) => ChildNode} */
function patch(shown, model) {
  if (shown instanceof Element && model instanceof Element) {
    patchAttributes(shown, model);
    setListeners(shown, listeners.get(model) ?? {});
    patchChildren(shown, [...model.childNodes]);
  } else if (shown.nodeValue !== model.nodeValue) {
    shown.nodeValue = model.nodeValue;
  }
  return shown;
}

/** @type {(shown: Element, model: Element) => void} */
function patchAttributes(shown, model) {
  for (const name of shown.getAttributeNames()) {
    // The browser sets `open` on a dialog, and on details that the reader has unfolded.
    if (!model.hasAttribute(name) && name !== "open") {
      shown.removeAttribute(name);
    }
  }
  for (const { name, value } of model.attributes) {
    if (shown.getAttribute(name) !== value) {
      shown.setAttribute(name, value);
    }
  }
}

/** Has the page drawn again, after a change to anything that it shows. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
