// The list of recorded requests, and going through it. Its rows change only when the user asks for that.

import { givenAnswer, isEmpty, NONE } from "./answers.js";
import { call } from "./api.js";
import { recordedResult, show, showResults } from "./asking.js";
import { correct, labelOf, saved, setLabels } from "./corrections.js";
import { currentResult, formKey, reporting, state, update } from "./state.js";

const PICTURE = "▣";
const { review } = state;

function titled(row) {
  const text = row.summary.replaceAll(PICTURE, "").replace(/^[\s·]+|[\s·]+$/g, "");
  return { ...row, thumbnail: "", title: text || (row.summary ? "A picture" : "No question") };
}

async function fetchRows(query, earlier) {
  const loading = call("GET", `inspector/${review.list}`, { query });
  update(() => (review.loading = loading));
  try {
    const { rows, next } = await loading;
    if (review.loading !== loading) return;
    // The queue names a request once for each of its questions.
    const byId = new Map(earlier.map((row) => [row.id, row]));
    for (const row of rows) if (!byId.has(row.id)) byId.set(row.id, titled(row));
    update(() => Object.assign(review, { rows: [...byId.values()], next, isAtEnd: false }));
    fetchThumbnails(review.rows.slice(earlier.length));
  } finally {
    if (review.loading === loading) update(() => (review.loading = null));
  }
}

async function fetchThumbnails(rows) {
  for (const row of rows.filter(({ summary }) => summary.includes(PICTURE))) {
    if (!review.rows?.includes(row)) return;
    const thumbnail = await call("GET", `inspector/recordings/${row.id}/thumbnail`).catch(() => "");
    update(() => (row.thumbnail = thumbnail));
  }
}

export const loadList = reporting(async (list = review.list) => {
  if (!state.server?.records) return;
  update(() => Object.assign(review, { list, rows: null, next: null }));
  await fetchRows({}, []);
  if (!review.rows || review.rows.some(({ id }) => id === review.open?.id)) return;
  update(() => ((review.open = null), delete state.asks.recorded));
  if (review.rows.length) await showRow(review.rows[0]);
});

export const loadMore = reporting(() => review.next && !review.loading && fetchRows(review.next, review.rows));

function showRow(row) {
  Object.assign(review, { open: row, isAtEnd: false });
  return show("recorded", async (ask) => {
    await saved(row.id);
    const { effort, reply, labels, has_pool } = await call("GET", `inspector/recordings/${row.id}`);
    row.hasPool = has_pool;
    setLabels(row.id, new Map(Object.entries(labels)));
    if (state.asks.recorded === ask) {
      review.effort = effort;
      ask.key = formKey("recorded");
    }
    const note = `As ${reply.model} answered it on ${new Date(1000 * row.time).toLocaleString()}.`;
    return { ...recordedResult(row, reply, true), key: ask.key, note };
  });
}

/** The focus moves to the answer, so that its cards are the next stops for Tab. */
export async function openRow(row) {
  if (!(await showRow(row))) return;
  const [list, button] = ["#recordings", "#recordings [aria-current=true]"].map((each) => document.querySelector(each));
  if (button) list.scrollTop = Math.max(Math.min(list.scrollTop, button.offsetTop), button.offsetTop + button.offsetHeight - list.clientHeight);
  document.querySelector("#results .active h2, #results h2")?.focus({ preventScroll: true });
  showResults();
}

export async function move(step) {
  if (!review.rows?.length) return;
  const index = review.rows.findIndex(({ id }) => id === review.open?.id) + step;
  update(() => (state.problem = ""));
  while (index === review.rows.length && review.next && !review.loading && !state.problem) await loadMore();
  if (review.rows?.[index]) await openRow(review.rows[index]);
  else if (step > 0 && !review.next) update(() => (review.isAtEnd = true));
}

const unlabelled = ({ reply, recording }) =>
  Object.keys(reply.answers).filter((name) => !isEmpty(reply.answers[name]) && labelOf(recording, name) === undefined);

/** The question that the keys judge. They never replace a label, so there is none once each has one. */
export const activeQuestion = (result) => (result.recording ? unlabelled(result)[0] : undefined);

/** By key, what it would do. It is undefined while no answer is on screen, so none is judged unseen. */
export function judgements() {
  const result = state.source === "recorded" && currentResult();
  if (!result?.recording) return {};
  const question = activeQuestion(result);
  if (question === undefined) return { right: () => move(1) };
  const answer = result.reply.answers[question];
  const saving = (expected) => () => save(result, question, expected);
  return { right: saving(givenAnswer(answer)), none: answer.type === "choice" ? saving(NONE) : undefined };
}

export const judge = (kind) => judgements()[kind]?.();

function save(result, question, expected) {
  correct(result, question, expected);
  if (!unlabelled(result).length) move(1);
  else document.querySelector("#results .active").scrollIntoView({ block: "nearest" });
}
