// Forms made from JSON Schemas.

import { parse } from "./api.js";
import { form, h, reason } from "./dom.js";

/**
 * @typedef {object} Schema
 * @property {string | string[]} [type]
 * @property {string} [description]
 * @property {string} [$ref]
 * @property {unknown[]} [enum]
 * @property {number} [minimum]
 * @property {number} [maximum]
 * @property {string[]} [required]
 * @property {Schema} [items]
 * @property {Schema[]} [anyOf]
 * @property {Record<string, Schema>} [properties]
 * @property {Record<string, Schema>} [$defs]
 */
/** A control, and its value: `undefined` if it was left out. @typedef {{element: Element, read: () => unknown}} Field */

/**
 * A value of any type, which the reader writes as text or as JSON.
 * @param {string} name
 * @param {"text" | "JSON"} initial
 * @param {(text: string) => unknown} fromText
 * @returns {Field}
 */
export function anyField(name, initial, fromText = (text) => text) {
  const area = h("textarea", { name, rows: 2, spellcheck: "false", "aria-label": name });
  const format = h("select", { "aria-label": "Format" }, h("option", {}, "text"), h("option", {}, "JSON"));
  format.value = initial;
  const read = () =>
    area.value === "" ? undefined : format.value === "text" ? fromText(area.value) : parse(area.value);
  return { element: h("div", { class: "any" }, area, format), read };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 * @returns {Field}
 */
function field(name, schema, required) {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  const type = types.length === 1 ? types[0] : undefined;
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
  if (choices) {
    const options = choices.map((choice) => h("option", { value: JSON.stringify(choice) }, String(choice)));
    const element = h("select", { name, required }, h("option"), ...options);
    return { element, read: () => (element.value ? parse(element.value) : undefined) };
  }
  if (type === "integer" || type === "number") {
    const range = { min: schema.minimum, max: schema.maximum, step: type === "integer" ? 1 : "any" };
    const element = h("input", { name, required, type: "number", ...range });
    const read = () => (/^-?\d+$/.test(element.value) ? parse(String(BigInt(element.value))) : element.valueAsNumber);
    return { element, read: () => (element.value ? read() : undefined) };
  }
  if (type === "string") {
    const element = h("textarea", { name, rows: 1 });
    return { element, read: () => (element.value || required ? element.value : undefined) };
  }
  // Text for a list of chat messages is one message of the user.
  if (schema.items?.properties?.content && schema.items.properties.type?.enum?.includes("human")) {
    return anyField(name, "text", (content) => [{ type: "human", content }]);
  }
  return anyField(name, type ? "JSON" : "text");
}

/**
 * @param {Schema} schema
 * @param {(input: Record<string, unknown>) => unknown} submit
 */
export function inputForm(schema, submit) {
  const resolve = (/** @type {Schema} */ own = {}) => ({ ...schema.$defs?.[own.$ref?.split("/").pop() ?? ""], ...own });
  const fields = Object.entries(schema.properties ?? {}).map(([name, own]) => {
    const whole = { ...resolve(own), items: resolve(resolve(own).items) };
    const required = schema.required?.includes(name) ?? false;
    const hint = [[whole.type ?? []].flat().join(" or "), required ? "" : "optional"].filter(Boolean).join(", ");
    return { name, hint, required, description: whole.description, ...field(name, whole, required) };
  });
  fields.sort((a, b) => Number(b.required) - Number(a.required));
  const entry = (/** @type {Field & {name: string}} */ { name, read }) => {
    try {
      return [name, read()];
    } catch (error) {
      throw new Error(`${name}: ${reason(error)}`, { cause: error });
    }
  };
  const labels = fields.map(({ name, hint, description, element }) =>
    h(
      "label",
      {},
      h("span", {}, h("code", {}, name), h("small", {}, hint)),
      element,
      description && h("small", {}, description),
    ),
  );
  return form("Run", () => submit(Object.fromEntries(fields.map(entry))), labels);
}
