// The left panel: the candidates, the question, and the buttons that ask.

import { ask, setEffort, showChosenBoxes } from "./asking.js";
import { boxStyle, h } from "./dom.js";
import { addBox, addPictures, listPools, setPhotos, setScreenshotAndBoxes, typeBoxes } from "./form.js";
import { geometry } from "./request.js";
import { loadList } from "./review.js";
import { reviewList } from "./review_view.js";
import { reporting, state, update } from "./state.js";
import { button, switchOf } from "./widgets.js";

const SOURCES = { pictures: "Pictures", screenshot: "Screenshot", pool: "Pool", recorded: "Recorded" };
const LEAST_DRAG_PX = 4;

export const openSource = reporting(async (source) => {
  update(() => Object.assign(state, { source, problem: "" }));
  showChosenBoxes();
  if (source === "pool") await listPools();
  if (source === "recorded") await loadList();
});

export function formView() {
  const { source } = state;
  const onsubmit = (event) => (event.preventDefault(), ask());
  const candidates = { pictures, screenshot, pool, recorded: reviewList }[source]();
  return h("form", { id: "ask", className: "panel", noValidate: true, onsubmit },
    switchOf("Candidates", SOURCES, source, openSource),
    h("section", { key: source }, ...candidates),
    source !== "recorded" && question(),
    state.uploads > 0 && h("p", { className: "quiet" }, `Reading ${state.uploads} ${state.uploads > 1 ? "files" : "file"}…`),
    actions());
}

function actions() {
  const isRecorded = state.source === "recorded";
  const isIdle = isRecorded && !state.review.open;
  const hasPool = isRecorded ? state.review.open?.hasPool : state.source === "pool";
  const efforts = { low: "Low", auto: "Auto", high: "High" };
  return h("div", { className: "row actions" },
    state.server?.exits.includes("low") && switchOf("Effort", efforts, (isRecorded ? state.review : state).effort, setEffort),
    !hasPool && button({ disabled: isIdle, onclick: () => ask({ shuffle: true }) }, "Shuffle"),
    h("button", { className: isRecorded ? "last" : "last main", disabled: isIdle }, isRecorded ? "Ask again" : "Ask"));
}

function fileInput({ id, className, accept = "" }, text, take) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    take(files);
  };
  return h("label", { className }, text, h("input", { id, type: "file", accept, multiple: true, onchange }));
}

const thumbnails = (id, list) => h("div", { id, className: "thumbs" }, ...list.map((picture, index) =>
  button({ title: `Remove ${picture.name}`, ariaLabel: `Remove ${picture.name}`, onclick: () => update(() => list.splice(index, 1)) },
    h("img", { src: picture.url, alt: "" }))));

function field(label, holder, name, properties) {
  const oninput = ({ target }) => update(() => (holder[name] = target.value));
  return h("label", {}, label, h("input", { type: "number", step: "any", ...properties, value: holder[name], oninput }));
}

function question() {
  const onkeydown = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && (event.preventDefault(), ask());
  const oninput = ({ target }) => update(() => (state.question = target.value));
  const photos = state.photos[state.source];
  return h("section", { id: "query" },
    h("label", {}, "Question", h("textarea", { id: "question", rows: 2, placeholder: "What are you looking for?", value: state.question, oninput, onkeydown })),
    fileInput({ id: "photo", className: "attach", accept: "image/*" }, photos.length ? "Replace the question's picture" : "Add a picture to the question", setPhotos),
    thumbnails("photos", photos));
}

function pictures() {
  return [
    fileInput({ id: "pictures", className: "drop", accept: "image/*" }, "Drop or paste pictures, or choose them", addPictures),
    thumbnails("thumbs", state.pictures),
    state.pictures.length > 1 && button({ className: "link", onclick: () => update(() => (state.pictures = [])) }, `Remove all ${state.pictures.length}`),
  ];
}

function pool() {
  const onchange = ({ target }) => update(() => (state.pool.name = target.value));
  const options = (state.pools ?? []).map(({ name, items }) => h("option", { value: name, key: name }, `${name} (${items.toLocaleString("en")} items)`));
  return [
    state.pools?.length === 0 && h("p", { className: "quiet" }, "This server has no pools. ", h("code", {}, "iris-ray pool build"), " makes one."),
    h("div", { className: "row" },
      h("label", { className: "wide" }, "Pool", h("select", { id: "pool", value: state.pool.name, onchange }, ...options)),
      field("Results", state.pool, "results", { id: "top-k", min: 1, step: 1 })),
    field("Filter", state.pool, "filter", { id: "filter", type: "text", spellcheck: false, placeholder: '{"aisle": "drinks"}' }),
  ];
}

function screenshot() {
  const table = state.table.text === state.boxesText ? state.table : { boxes: [], notes: [] };
  const toggle = () => update(() => (state.drawsByTouch = !state.drawsByTouch));
  return [
    fileInput({ id: "screenshot", className: "drop" }, "Drop or paste a screenshot and a table of boxes, or choose them", setScreenshotAndBoxes),
    state.screenshot && h("div", { className: "frame", key: state.screenshot.digest }, sheet(state.screenshot, table.boxes)),
    state.screenshot && button({ className: "touch", ariaPressed: String(state.drawsByTouch), onclick: toggle }, "Draw boxes"),
    h("label", {}, "Boxes: a table, JSON, or drag on the screenshot",
      h("textarea", { id: "boxes", rows: 4, wrap: "off", spellcheck: false, placeholder: "x, y, width, height, label", value: state.boxesText, oninput: ({ target }) => typeBoxes(target.value) })),
    h("p", { id: "boxes-note", className: table.error ? "wrong" : "quiet" }, table.error || table.notes.join(" ")),
    h("div", { className: "row" },
      field("Pixel ratio", state.geometry, "scale", { id: "scale", title: "The screenshot's pixels to one unit of a box, which is the page's devicePixelRatio" }),
      field("Origin x", state.geometry, "x"),
      field("Origin y", state.geometry, "y"),
      field("Margin", state.geometry, "margin", { placeholder: "usual" })),
  ];
}

const boxBetween = ({ from, to }) => [Math.min(from[0], to[0]), Math.min(from[1], to[1]), Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1])];

/** A finger scrolls, unless the user has chosen to draw. */
function sheet(picture, boxes) {
  const { scale, origin } = geometry();
  const unitsToPx = (node) => (scale * node.getBoundingClientRect().width) / picture.width;
  function point({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    const within = [Math.min(clientX - left, width), Math.min(clientY - top, height)];
    return within.map((at, axis) => Math.round(Math.max(0, at) / unitsToPx(currentTarget) + origin[axis]));
  }
  const handlers = {
    onpointerdown(event) {
      if (event.button || !(scale > 0) || (event.pointerType !== "mouse" && !state.drawsByTouch)) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      update(() => (state.outline = { from: point(event), to: point(event) }));
    },
    onpointermove: (event) => state.outline && update(() => (state.outline.to = point(event))),
    onpointercancel: () => update(() => (state.outline = null)),
    onpointerup(event) {
      if (!state.outline) return;
      const box = boxBetween({ ...state.outline, to: point(event) });
      if (Math.min(box[2], box[3]) * unitsToPx(event.currentTarget) >= LEAST_DRAG_PX) addBox(box);
      update(() => (state.outline = null));
    },
  };
  const outlines = [...boxes.map(({ box }) => box), ...(state.outline ? [boxBetween(state.outline)] : [])].map(([x, y, width, height]) =>
    h("div", { className: "box", style: boxStyle([x - origin[0], y - origin[1], width, height].map((length) => length * scale), picture) }));
  return h("div", { id: "sheet", className: state.drawsByTouch ? "sheet drawing" : "sheet", style: `width: ${picture.width}px`, ...handlers },
    h("img", { src: picture.url, width: picture.width, height: picture.height, alt: "The screenshot", draggable: false }), ...outlines);
}
