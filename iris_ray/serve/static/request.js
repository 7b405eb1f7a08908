// The request that the form makes.

import { state } from "./state.js";

// Placeholders carry it, so that no text of the user's is taken for one.
const TAG = crypto.getRandomValues(new Uint32Array(1))[0].toString(16);
const PLACEHOLDER = new RegExp(`(?:assets\\.|crops\\.)?'?(<${TAG} [^<>]*>|<[0-9a-f]{8}:\\d+>)'?`, "g");

/** A crop's fields, as the API takes them. */
export function geometry() {
  const { scale, x, y, margin } = state.geometry;
  return { scale: +scale, origin: [+x, +y], ...(margin === "" ? {} : { margin: +margin }) };
}

const CRITERIA = {
  pictures({ asset }) {
    if (!state.pictures.length) throw new Error("Add some pictures first.");
    return Object.fromEntries(state.pictures.map((picture) => [picture.name, asset(picture)]));
  },
  screenshot({ asset, crop }) {
    if (state.table.error) throw new Error(state.table.error);
    if (!state.screenshot || !state.table.boxes.length) throw new Error("Give a screenshot and at least one box.");
    const page = asset(state.screenshot);
    return Object.fromEntries(state.table.boxes.map(({ id, box, label }) => [id, `${crop(id, { asset: page, box, ...geometry() })} ${label}`.trim()]));
  },
  pool() {
    const { name, results, filter } = state.pool;
    if (!name) throw new Error("Choose a pool first.");
    if (!Number.isInteger(+results) || +results < 1) throw new Error("Results must be a whole number, 1 or more.");
    try {
      return { $pool: { name, top_k: +results, ...(filter.trim() ? { filter: JSON.parse(filter) } : {}) } };
    } catch {
      throw new Error('The filter must be JSON, such as {"aisle": "drinks"}.');
    }
  },
};

/** Gives the `request`, the `files` of its digests, and what the user `names` each placeholder. */
export function buildRequest(source) {
  const [assets, crops, files, names] = [{}, {}, {}, new Map()];
  function asset({ name, digest, file }) {
    const placeholder = `<${TAG} ${digest}>`;
    [assets[placeholder], files[digest]] = [{ digest }, file];
    names.set(placeholder, name);
    return placeholder;
  }
  function crop(id, fields) {
    const placeholder = `<${TAG} box ${names.size}>`;
    crops[placeholder] = fields;
    names.set(placeholder, id);
    return placeholder;
  }
  const criteria = CRITERIA[source]({ asset, crop });
  const asked = state.photos[source].map(asset).join("") + state.question.trim();
  if (!asked) throw new Error("Type a question first.");
  const questions = { choice: { type: "choice", criteria, use_names: false } };
  return { request: { state: asked, questions, assets, crops, effort: state.effort }, files, names };
}

/** Equal for requests that would make the same training record: at any effort, and in any order. */
export function contentKey({ state: asked, questions, crops }) {
  const options = Object.entries(questions.choice.criteria).sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify([asked, options, crops]);
}

/** A message of the server's, with the user's names in the place of placeholders. */
export function readable(message, names = new Map()) {
  return message
    .replace(PLACEHOLDER, (_, placeholder) => (names.has(placeholder) ? `“${names.get(placeholder)}”` : "a picture"))
    .replace("`scale` and `origin`", "the pixel ratio and the origin");
}
