// Builds elements. Every string becomes a text node or an attribute, never markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** The most characters of one value that are shown before the reader asks for all. */
const CLIP = 4000;

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Shows a failure that belongs to no form. @param {unknown} error */
export function report(error) {
  document.querySelector(".toast")?.remove();
  const toast = h("div", { class: "toast", role: "alert" }, h("span", {}, reason(error)));
  toast.append(button("Dismiss", () => toast.remove()));
  document.body.append(toast);
}

/**
 * @param {Child} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  let isBusy = false;
  element.addEventListener("click", () => {
    if (isBusy) return;
    isBusy = true;
    Promise.resolve()
      .then(action)
      .catch(report)
      .finally(() => (isBusy = false));
  });
  return element;
}

/**
 * A form that shows its own failure and keeps what was typed.
 * @param {string} label
 * @param {() => unknown} submit
 * @param {Child[]} fields
 * @param {Child[]} moreButtons
 */
export function form(label, submit, fields, moreButtons = []) {
  const problem = h("p", { class: "problem", role: "alert" });
  const go = h("button", { class: "primary" }, label);
  const element = h("form", {}, ...fields, problem, h("div", { class: "buttons" }, go, ...moreButtons));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    go.disabled = true;
    fill(problem);
    Promise.resolve()
      .then(submit)
      .catch((error) => fill(problem, reason(error)))
      .finally(() => (go.disabled = false));
  });
  return element;
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title });
  fill(
    element,
    h(
      "header",
      {},
      h("h2", {}, title),
      button("Close", () => element.close()),
    ),
    ...children,
  );
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {string} status */
export function badge(status) {
  return h("span", { class: "badge", "data-status": status }, status);
}

/** A value as JSON. @param {unknown} value */
export function json(value) {
  const compact = JSON.stringify(value) ?? "(empty)";
  const text = compact.length < 70 ? compact : JSON.stringify(value, null, 2);
  const element = h("pre", {}, text.slice(0, CLIP));
  if (text.length > CLIP) {
    element.append(
      "…\n",
      button(`Show all ${text.length.toLocaleString()} characters`, () => fill(element, text)),
    );
  }
  return element;
}

/** Milliseconds between two of the server's times, with their fraction. @param {string} from @param {string} to */
export function elapsed(from, to) {
  const micros = (/** @type {string} */ time) =>
    Date.parse(time) * 1000 + Number(/\.\d{3}(\d{3})/.exec(time)?.[1] ?? 0);
  return (micros(to) - micros(from)) / 1000;
}

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** @param {string} time */
export function clock(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleDateString();
}

let release = Promise.resolve();
addEventListener("pointerdown", () => {
  release = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    // A drag or a menu ends without that event.
    setTimeout(resolve, 5000);
  });
});

/** Ready when no click is under way. Redrawing between its press and its release would lose it. */
export function betweenClicks() {
  return release;
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
