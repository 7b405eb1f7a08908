// All that the page shows. Every change to it ends in `update`, which draws the whole page from it again.

export const BLANK_BOXES = {
  boxesText: "",
  /** What the server read from `text`. It counts only while that is `boxesText`. */
  table: { text: "", boxes: [], notes: [], error: "" },
  geometry: { scale: "1", x: "0", y: "0", margin: "" },
};

export const state = {
  server: null,
  isLocked: false,
  /** What went wrong outside an ask, such as a file that was refused. */
  problem: "",

  source: "pictures",
  effort: "high",
  question: "",
  /** By source, the pictures of the question. A picture is {name, file, digest, url, width, height}. */
  photos: { pictures: [], screenshot: [], pool: [] },
  uploads: 0,
  pictures: [],
  screenshot: null,
  ...structuredClone(BLANK_BOXES),
  drawsByTouch: false,
  /** The box that is being dragged: {from, to}, in the units of the boxes. */
  outline: null,
  pools: null,
  pool: { name: "", results: "12", filter: "" },

  /** By source, its latest ask: {key, isPending, error, result}. `key` is the `formKey` that it was made from. */
  asks: {},
  review: { list: "queue", rows: null, next: null, loading: null, open: null, effort: "high", isAtEnd: false },
  /** By recording, a map from a question to its saved label. */
  labels: new Map(),
  /** Corrections that are under way, or have an `error`. */
  saves: [],
};

let drawPage = () => {};

export const onUpdate = (listener) => (drawPage = listener);

export function update(change) {
  change();
  drawPage();
}

/** Wraps an action, so that what goes wrong in it is shown. */
export const reporting = (action) => async (...given) => {
  try {
    await action(...given);
  } catch (error) {
    update(() => (state.problem = error.message));
  }
};

/** Equal for two forms that make the same request. */
export function formKey(source) {
  if (source === "recorded") return JSON.stringify([state.review.open?.id, state.review.effort]);
  const named = (pictures) => pictures.map(({ name, digest }) => [name, digest]);
  const candidates = {
    pictures: () => named(state.pictures),
    screenshot: () => [state.screenshot?.digest, state.boxesText, state.geometry],
    pool: () => state.pool,
  }[source]();
  return JSON.stringify([state.question.trim(), named(state.photos[source]), state.effort, candidates]);
}

/** The result that answers what is on screen, if there is one. */
export function currentResult() {
  const ask = state.asks[state.source];
  return ask && !ask.isPending && ask.key === formKey(state.source) ? ask.result : undefined;
}
