// Draws the page from the state, and listens for what belongs to no one element: drops, pastes and keys.

import { labelText } from "./answers.js";
import { call, useKey } from "./api.js";
import { correct, dismiss } from "./corrections.js";
import { draw, h } from "./dom.js";
import { addFiles, setPhotos } from "./form.js";
import { formView, openSource } from "./form_view.js";
import { resultView } from "./result_view.js";
import { reviewBar, SHORTCUTS } from "./review_view.js";
import { onUpdate, reporting, state, update } from "./state.js";
import { button } from "./widgets.js";

const start = reporting(async () => {
  const server = await call("GET", "inspector/about");
  update(() => Object.assign(state, { server, isLocked: false }));
  await openSource(state.source);
});

function unlockView() {
  const onsubmit = (event) => (event.preventDefault(), useKey(event.target.elements[0].value.trim()), start());
  return h("form", { id: "unlock", className: "panel row typed", onsubmit },
    h("label", {}, "This server needs its API key", h("input", { type: "password", autocomplete: "off", required: true })),
    h("button", { className: "main" }, "Use the key"));
}

function failedSave(save) {
  const what = save.expected === undefined ? `The label of “${save.title}” was not withdrawn` : `“${labelText([save.expected])}” was not saved for “${save.title}”`;
  return h("div", { role: "alert", className: "problem" }, h("p", {}, `${what}. ${save.error}`),
    button({ onclick: () => correct(save, save.question, save.expected) }, "Try again"), button({ onclick: () => dismiss(save) }, "Give up"));
}

function page() {
  const { server, problem } = state;
  return [
    h("header", {},
      h("h1", {}, h("img", { src: "inspector/static/icon.svg", alt: "" }), "Iris Ray"),
      h("span", { id: "model", className: "quiet" }, server && server.model + (server.records ? " · recording" : "")),
      h("a", { href: "docs" }, "API")),
    state.isLocked && unlockView(),
    h("main", {}, formView(), h("div", { id: "answer" }, reviewBar(), ...resultView())),
    h("aside", { id: "problems" },
      problem && h("div", { role: "alert", className: "problem" }, h("p", {}, problem), button({ onclick: () => update(() => (state.problem = "")) }, "Close")),
      ...state.saves.filter(({ error }) => error).map(failedSave)),
  ];
}

document.ondragover = (event) => event.preventDefault();
document.ondrop = document.onpaste = (event) => {
  const files = [...(event.dataTransfer ?? event.clipboardData).files];
  // A spreadsheet's cells are copied both as text and as a picture.
  const isText = event.type === "paste" && event.target.matches?.("textarea, input") && event.clipboardData.getData("text");
  if (!files.length || isText) return;
  event.preventDefault();
  (event.type === "drop" && event.target.closest?.("#query") ? setPhotos : addFiles)(files);
};
document.onkeydown = (event) => {
  const isTyping = event.target.matches?.("textarea, select, input:not([type=radio])");
  const action = Object.hasOwn(SHORTCUTS, event.key?.toLowerCase()) && SHORTCUTS[event.key.toLowerCase()];
  if (action && state.source === "recorded" && !(isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey)) action();
};
addEventListener("beforeunload", (event) => state.saves.length && event.preventDefault());

onUpdate(() => draw(document.getElementById("page"), page()));
update(start);
