// The list of recorded requests, and the bar that judges the open one.

import { h, percent } from "./dom.js";
import { judge, judgements, loadList, loadMore, move, openRow } from "./review.js";
import { state } from "./state.js";
import { button, switchOf } from "./widgets.js";

const { review } = state;
const LISTS = { queue: "To review", recordings: "All" };
const ORDERS = { queue: "Uncorrected requests, least confident first.", recordings: "Every request, newest first." };
const NOTHING = { queue: "Nothing is waiting for review.", recordings: "Nothing has been recorded yet." };

export function reviewList() {
  if (state.server && !state.server.records) return [h("p", { className: "quiet" }, "This server does not record. Start it with ", h("code", {}, "--record DIR"), ".")];
  return [
    h("div", { className: "row" }, switchOf("List", LISTS, review.list, loadList), button({ className: "last", onclick: () => loadList() }, "Refresh")),
    h("p", { className: "quiet" }, review.rows ? (review.rows.length ? ORDERS : NOTHING)[review.list] : review.loading && "Loading…"),
    h("ul", { id: "recordings" }, ...(review.rows ?? []).map(rowView)),
    review.next && button({ onclick: loadMore }, "More"),
  ];
}

function rowView(row) {
  const mark = row.corrected >= row.questions ? "✓ corrected" : row.corrected > 0 && `✓ ${row.corrected} of ${row.questions}`;
  const when = new Date(1000 * row.time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  return h("li", { key: row.id }, button({ ariaCurrent: String(row.id === review.open?.id), onclick: () => openRow(row) },
    row.thumbnail && h("img", { src: row.thumbnail, alt: "" }),
    h("span", { className: "lines" },
      h("span", { className: "line" }, h("span", { className: "title" }, row.title), h("b", {}, row.confidence !== null && percent(row.confidence))),
      h("small", { className: "line quiet" }, h("span", {}, `→ ${row.answer}`), mark ? h("span", { className: "corrected" }, mark) : h("span", {}, when)))));
}

/** By key. */
export const SHORTCUTS = { r: () => judge("right"), n: () => judge("none"), j: () => move(1), k: () => move(-1) };

export function reviewBar() {
  if (state.source !== "recorded" || !review.open) return null;
  const { right, none } = judgements();
  const index = review.rows?.findIndex(({ id }) => id === review.open.id) ?? -1;
  const place = review.isAtEnd ? "That was the last one." : index >= 0 && `${index + 1} of ${review.rows.length}${review.next ? "+" : ""}`;
  const action = (key, title, disabled, className = "") =>
    button({ className, disabled, ariaKeyShortcuts: key, onclick: SHORTCUTS[key] }, title, h("kbd", { ariaHidden: "true" }, key.toUpperCase()));
  return h("div", { id: "review", className: "panel row" },
    action("r", "Right", right === undefined, "main"),
    action("n", "None", none === undefined),
    h("span", { className: "quiet place" }, place),
    action("k", "Back", index < 1),
    action("j", "Next", false));
}
