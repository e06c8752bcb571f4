// Making elements and wording numbers. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);

/** `make("p", {class: "quiet", onclick}, "some ", child)`. A child that is false or null is left out. */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child !== false && child != null));
}

/** A screen reader announces an alert again whenever it is set, even to the same words. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const button = (label, onclick, attributes = {}) =>
  make("button", { type: "button", onclick, ...attributes }, label);

const whole = new Intl.NumberFormat("en");
export const number = (value) => whole.format(value);
export const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** A share that is neither nothing nor all is never rounded to 0% or 100%. */
export function percent(share) {
  const rounded = (100 * share).toFixed(1);
  if (share > 0 && rounded === "0.0") return "<0.1%";
  return share < 1 - 1e-9 && rounded === "100.0" ? ">99.9%" : `${rounded}%`;
}

/** In code points, as the server counts. `length` would count most emoji twice. */
export const lengthOf = (text) => text.length - (text.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0);
