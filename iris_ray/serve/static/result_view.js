// The right panel: the latest ask of the chosen source, with its ranking and its corrections.

import { givenAnswer, isEmpty, labelText, marks, NONE, ranking, verdict } from "./answers.js";
import { showMore } from "./asking.js";
import { correct, labelOf, pendingSave } from "./corrections.js";
import { boxStyle, h, own, percent } from "./dom.js";
import { readable } from "./request.js";
import { activeQuestion } from "./review.js";
import { formKey, state } from "./state.js";
import { button } from "./widgets.js";

export function resultView() {
  const { key, isPending = false, error, result } = state.asks[state.source] ?? {};
  const isStale = !isPending && key !== formKey(state.source);
  const hint = state.source === "recorded" ? "A recorded request appears here." : "Give some candidates and a question. They appear here, ranked, as the model saw them.";
  const announced = result && !isPending && !isStale && Object.values(result.reply.answers).map(verdict).join(". ");
  const failure = !isStale && error;
  return [
    h("p", { id: "announcement", role: "status", className: "unseen" }, announced),
    failure && h("p", { role: "alert", className: "problem" }, failure),
    result && isStale && h("p", { id: "stale", className: "warning" }, "The form has changed since this answer. Ask again."),
    h("div", { id: "results", ariaBusy: String(isPending), inert: isPending || isStale },
      ...(result ? panels(result) : [!failure && h("p", { className: "panel quiet" }, isPending ? "Asking…" : hint)])),
  ];
}

function panels(result) {
  const { answers, iris: { warnings, encoded, reused, timings_ms: { total, ...stages } } } = result.reply;
  const efforts = new Set(Object.values(answers).map(({ effort }) => effort));
  const timings = Object.entries({ total, ...stages }).map(([stage, ms]) =>
    [stage[0].toUpperCase() + stage.slice(1).replace("_", ", "), `${ms.toFixed(ms < 10 ? 1 : 0)} ms`]);
  const facts = [["Effort", [...efforts].join(", ")], ["Encoded", encoded], ["Reused", reused], ...timings];
  return [
    h("div", { className: "panel" },
      h("dl", { className: "facts" }, ...facts.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, String(value))))),
      result.note && h("p", { id: "note", className: "quiet" }, result.note),
      ...warnings.map((text) => h("p", { className: "warning" }, readable(text, result.names)))),
    ...Object.keys(answers).map((name) => questionPanel(result, name)),
  ];
}

const parts = (view = []) => view.map((part) => (part.picture ? h("img", { src: part.picture, alt: "" }) : h("span", {}, part.text)));

/** A long name breaks after its separators, before it breaks inside a word. */
const breakable = (name) => name.split(/(?<=[_./:])/).flatMap((piece) => [piece, h("wbr")]);

function questionPanel(result, name) {
  const [answer, views] = [result.reply.answers[name], result.views.get(name)];
  const [rows, given] = [ranking(answer), givenAnswer(answer)];
  const right = marks(labelOf(result.recording, name), answer);
  const isSeveral = result.views.size > 1;
  const isActive = isSeveral && state.source === "recorded" && name === activeQuestion(result);

  /** A click on the right answer withdraws it. */
  function choosing(className, { expected }) {
    const isRight = right.includes(expected);
    return {
      className: [className, expected === given && "best", expected === rows[0]?.expected && "top", isRight && "right"].filter(Boolean).join(" "),
      ariaPressed: String(isRight),
      disabled: !result.recording || isEmpty(answer),
      onclick: () => correct(result, name, isRight && right.length === 1 ? undefined : expected),
    };
  }

  function card(row) {
    const [item, view = []] = row.expected === NONE ? [] : [own(answer.items, row.option), own(views.options, row.option)];
    const pictures = view.filter(({ picture }) => picture);
    const shown = item ? [...pictures, { text: item.text }] : view;
    const columns = Object.entries(item?.meta ?? {}).map(([column, value]) => h("span", {}, `${column} `, h("b", {}, [value].flat().join(", "))));
    return button({ ...choosing(row.expected === NONE ? "card none" : "card", row), title: row.title },
      h("span", { className: "share" }, h("b", {}, percent(row.share)), h("progress", { value: row.share, ariaHidden: "true" })),
      h("span", { className: "name" }, ...breakable(row.title)),
      h("span", { className: "view" }, ...parts(shown.filter(({ text }) => text !== row.title))),
      columns.length > 0 && h("span", { className: "columns" }, ...columns));
  }

  function screenshot(picture) {
    const byOption = new Map(rows.map((row) => [row.option, row]));
    const area = ({ box }) => box[2] * box[3];
    // A small box stays clickable inside a large one. The keyboard has the cards.
    const boxes = picture.boxes.toSorted((a, b) => area(b) - area(a)).map(({ option, box }) => {
      const row = byOption.get(option);
      return button({ ...choosing("box", row), title: `${row.title}: ${percent(row.share)}`, tabIndex: -1, style: boxStyle(box, picture) });
    });
    // One that is wider than it is high fits its frame whole.
    const fit = picture.width > picture.height ? `, (var(--frame) - 3px) * ${picture.width / picture.height}` : "";
    return h("div", { className: "frame", style: `width: min(${picture.width + 2}px${fit})` }, h("div", { className: "sheet" },
      h("img", { src: picture.url, width: picture.width, height: picture.height, alt: "The screenshot" }), ...boxes));
  }

  const none = answer.type === "choice" ? [{ title: "None of these", expected: NONE, share: answer.null_probability }] : [];
  const others = (answer.remaining_probability ?? 0) * (1 - answer.null_probability);
  const isOpenEnded = answer.type === "text" || "remaining_probability" in answer || isEmpty(answer);
  return h("div", { key: `${result.recording} ${name}`, className: isActive ? "panel question active" : "panel question" },
    h("h2", { tabIndex: -1 }, isSeveral && h("span", { className: "quiet" }, `${name} · `), verdict(answer)),
    h("div", { className: "query" }, ...parts(views.query)),
    views.not_kept.length > 0 && h("p", { className: "warning" }, notKept(views)),
    views.problem && h("p", { className: "warning" }, `Some cards show only their names: ${readable(views.problem, result.names)}`),
    ...views.screenshots.map(screenshot),
    h("div", { className: "cards" }, ...[...none, ...rows.slice(0, views.count)].map(card)),
    views.count < rows.length && button({ onclick: () => showMore(result, name) }, `Show more (${rows.length - views.count} left)`),
    others > 0 && h("p", { id: "others", className: "quiet" }, `The pool's other items share ${percent(others)}.`),
    status(result, name, right),
    result.recording && isOpenEnded && typedLabel(result, name, answer));
}

function notKept({ not_kept, count }) {
  const which = not_kept.length === count ? "these items" : `${not_kept.length} of these items`;
  return `The recording did not keep ${which}. They are shown as the pool has them today, which may not be what was scored.`;
}

function status(result, name, right) {
  const line = (...children) => h("p", { className: "quiet status" }, ...children);
  if (!result.recording && state.source === "recorded") return line("The pool now lists other items than were recorded, so this answer cannot be corrected. Open the request again to correct the recorded one.");
  if (!result.recording) return line(!state.server?.records && "With serve --record DIR, a click keeps the right answer for training.");
  if (pendingSave(result.recording, name)) return line("Saving…");
  if (!right.length) return line(!isEmpty(result.reply.answers[name]) && "Click the right answer to keep it for training.");
  return line(`Saved as the right answer: ${labelText(right)}. `, button({ className: "link", onclick: () => correct(result, name, undefined) }, "Withdraw"));
}

/** For a right answer that has no card. */
function typedLabel(result, name, answer) {
  const onsubmit = (event) => (event.preventDefault(), correct(result, name, event.target.elements[0].value));
  return h("form", { className: "row typed", onsubmit },
    h("label", {}, answer.type === "text" ? "The right text" : "The id of a right item that is not listed", h("input", { required: true, defaultValue: answer.text ?? "" })),
    h("button", {}, "Save"));
}
