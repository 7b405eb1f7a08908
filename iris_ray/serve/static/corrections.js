// Saves and withdraws labels. One that could not be saved stays on the page until it is, or is given up.

import { call } from "./api.js";
import { state, update } from "./state.js";

/** By recording, its latest save. Each waits for the one before, so that the last click is the one that counts. */
const lastSaves = new Map();

export const saved = (recording) => lastSaves.get(recording) ?? Promise.resolve();

const isFor = (recording, question) => (save) => save.recording === recording && save.question === question;

export const pendingSave = (recording, question) => state.saves.filter(isFor(recording, question)).findLast(({ error }) => !error);

/** As it will be once the saves are done. Undefined if there is none. */
export function labelOf(recording, question) {
  const save = pendingSave(recording, question);
  return save ? save.expected : state.labels.get(recording)?.get(question);
}

export function setLabels(recording, labels) {
  state.labels.set(recording, labels);
  for (const row of state.review.rows ?? []) if (row.id === recording) row.corrected = labels.size;
}

export const dismiss = (save) => update(() => (state.saves = state.saves.filter((each) => each !== save)));

/** An `expected` that is undefined withdraws the label. */
export function correct({ recording, title }, question, expected) {
  const save = { recording, title, question, expected, error: "" };
  const isOvertaken = (each) => each.error && isFor(recording, question)(each);
  update(() => (state.saves = [...state.saves.filter((each) => !isOvertaken(each)), save]));
  lastSaves.set(recording, saved(recording).then(() => send(save)));
}

async function send(save) {
  const { recording, question, expected } = save;
  try {
    if (expected === undefined) await call("DELETE", `v1/feedback/${recording}`, { query: { question } });
    else await call("POST", "v1/feedback", { json: { recording, question, expected } });
  } catch (error) {
    return pendingSave(recording, question) === save ? update(() => (save.error = error.message)) : dismiss(save);
  }
  const labels = new Map(state.labels.get(recording));
  if (expected === undefined) labels.delete(question);
  else labels.set(question, expected);
  setLabels(recording, labels);
  dismiss(save);
}
