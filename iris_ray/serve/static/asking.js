// Asks, and keeps of each source only its latest ask. A result holds all that is needed to show and correct it.

import { ranking } from "./answers.js";
import { call } from "./api.js";
import { own } from "./dom.js";
import { settled } from "./form.js";
import { buildRequest, contentKey, readable } from "./request.js";
import { currentResult, formKey, reporting, state, update } from "./state.js";

const CARDS_AT_ONCE = 47;

/** By a request's content, a promise of the ids under which it was recorded, latest first. A pool's may have several. */
const recordings = new Map();

/** `fetchAnswer` gives {reply, recording, title, note, warnings, fetchViews}. Says whether its result is now on screen. */
export async function show(source, fetchAnswer) {
  const ask = { key: formKey(source), isPending: true, error: "", result: state.asks[source]?.result };
  update(() => Object.assign(state, { problem: "", asks: { ...state.asks, [source]: ask } }));
  let outcome;
  try {
    const result = { ...(await fetchAnswer(ask)), views: new Map() };
    for (const name of Object.keys(result.reply.answers)) {
      if (state.asks[source] === ask) result.views.set(name, await nextViews(result, name));
    }
    outcome = { result };
  } catch (error) {
    outcome = { result: undefined, error: readable(error.message, ask.names) };
  }
  update(() => Object.assign(ask, outcome, { isPending: false }));
  const isShown = state.asks[state.source] === ask;
  if (isShown) showChosenBoxes();
  return isShown;
}

/** The question's views so far, with those of its next cards. Cards that cannot be drawn are left with their names. */
async function nextViews(result, question) {
  const before = result.views.get(question) ?? { count: 0, options: {}, not_kept: [], problem: "", query: [{ text: result.title }], screenshots: [] };
  const names = ranking(result.reply.answers[question]).slice(before.count, before.count + CARDS_AT_ONCE).map(({ option }) => option);
  const next = await result.fetchViews({ question, names, with_question: !result.views.has(question) })
    .catch((error) => ({ not_kept: [], problem: error.message }));
  const problem = before.problem || next.problem;
  const options = { ...before.options, ...next.options };
  return { ...before, ...next, problem, count: before.count + names.length, options, not_kept: [...before.not_kept, ...next.not_kept] };
}

export const showMore = reporting(async (result, question) => {
  const before = result.views.get(question);
  const views = await nextViews(result, question);
  if (result.views.get(question) === before) update(() => result.views.set(question, views));
});

/** A long screenshot scrolls in its frame. */
export function showChosenBoxes() {
  for (const frame of document.querySelectorAll("#results .frame")) {
    const box = frame.querySelector(".box.top");
    if (box) frame.scrollTop = box.offsetTop - Math.max(0, frame.clientHeight - box.offsetHeight) / 2;
  }
}

export function showResults() {
  const results = document.getElementById("answer");
  const { top } = results.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) results.scrollIntoView();
}

/** Pictures travel as digests. The server asks for the files that it has dropped, or that another gateway took. */
async function post(path, query, json, files) {
  const sent = {};
  for (;;) {
    const assets = Object.entries(json.assets).map(([name, { digest }]) => [name, sent[digest] ? { part: digest } : { digest }]);
    try {
      return await call("POST", path, { query, json: { ...json, assets: Object.fromEntries(assets) }, files: sent });
    } catch (error) {
      const wanted = (error.missing ?? []).filter((digest) => files[digest] && !sent[digest]);
      if (!wanted.length) throw error;
      for (const digest of wanted) sent[digest] = files[digest];
    }
  }
}

async function askForm(source, ask, shuffle) {
  await settled();
  ask.key = formKey(source);
  const { request, files, names } = buildRequest(source);
  const title = state.question.trim() || state.photos[source][0].name;
  ask.names = names;
  const content = contentKey(request);
  const earlier = recordings.get(content) ?? Promise.resolve([]);
  const asking = earlier.then((ids) => post("inspector/ask", { record: true, shuffle, earlier: ids.join(" ") }, request, files));
  const recorded = asking.then((reply) => reply.iris.recording, () => undefined);
  recordings.set(content, Promise.all([recorded, earlier]).then(([id, ids]) => [...new Set([id, ...ids])].filter(Boolean)));
  const fetchViews = (shown) => post("inspector/views", {}, { ...request, shown }, files);
  return { reply: await asking, recording: await recorded, title, names, fetchViews };
}

export function recordedResult({ id, title }, reply, as_recorded) {
  const fetchViews = (shown) => call("POST", `inspector/recordings/${id}/views`, { json: { ...shown, as_recorded } });
  return { reply, recording: as_recorded ? id : reply.iris.recording, isStored: as_recorded, title, fetchViews };
}

async function askRecorded({ open, effort }, shuffle) {
  const reply = await call("POST", `inspector/recordings/${open.id}/ask`, { query: { effort, shuffle } });
  return { ...recordedResult(open, reply, false), note: `As ${reply.model} answers it now.` };
}

/** Asks what is on screen. */
export async function ask({ shuffle = false } = {}) {
  const [source, before] = [state.source, currentResult()];
  if (source === "recorded" && !state.review.open) return;
  const isShown = await show(source, async (pending) => {
    const review = { ...state.review };
    // A stored reply may be another model's, so order is judged against one of today's.
    const fresh = shuffle && before?.isStored && (await askRecorded(review, false));
    const result = await (source === "recorded" ? askRecorded(review, shuffle) : askForm(source, pending, shuffle));
    const unshuffled = before?.key === pending.key && (fresh || before).reply;
    return { ...result, key: pending.key, ...(shuffle && { note: shuffleNote(unshuffled, result.reply) }) };
  });
  if (isShown) showResults();
}

function shuffleNote(before, after) {
  if (!before || before.model !== after.model) return "Asked in another order.";
  let most = 0;
  for (const [name, { probabilities = {}, null_probability = 0 }] of Object.entries(after.answers)) {
    const earlier = before.answers[name];
    most = Math.max(most, Math.abs(null_probability - (earlier.null_probability ?? 0)));
    for (const [option, p] of Object.entries(probabilities)) most = Math.max(most, Math.abs(p - (own(earlier.probabilities, option) ?? 0)));
  }
  return `Asked again in another order: ${most ? `a probability moved by ${most.toPrecision(2)}` : "no probability moved"}.`;
}

export function setEffort(effort) {
  update(() => ((state.source === "recorded" ? state.review : state).effort = effort));
  if (Object.keys(state.asks).some((source) => (source === "recorded") === (state.source === "recorded"))) ask();
}
