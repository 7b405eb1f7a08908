// Controls that several views share.

import { h } from "./dom.js";

export const button = (properties, ...children) => h("button", { type: "button", ...properties }, ...children);

/** `choices` are titles by value. */
export function switchOf(name, choices, chosen, choose) {
  return h("fieldset", { className: "switch", ariaLabel: name }, ...Object.entries(choices).map(([value, title]) =>
    h("label", {}, h("input", { type: "radio", name, checked: value === chosen, onchange: () => choose(value) }), title)));
}
