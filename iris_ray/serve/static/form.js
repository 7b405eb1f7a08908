// What the user can do to the form: give files, boxes and a pool.

import { call } from "./api.js";
import { BLANK_BOXES, reporting, state, update } from "./state.js";

const TABLE = /\.(csv|tsv|txt|jsonl?|ndjson|xls[xmb]?|ods|numbers|parquet|pq)$/i;
const TYPING_MS = 250;

let uploading = Promise.resolve();
let typing;

async function upload(path, file, fields = {}) {
  // A copy, since the file may have to be sent again after it has changed on disk.
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, drop the pictures in it.`);
  });
  const copy = new Blob([bytes]);
  return { name: file.name, file: copy, ...(await call("POST", path, { json: { name: file.name, ...fields }, files: { file: copy } })) };
}

/** In the order in which they were given. One that is refused is named, and the others are taken. */
function takeEach(files, take) {
  update(() => Object.assign(state, { problem: "", uploads: state.uploads + files.length }));
  for (const file of files) {
    uploading = uploading
      .then(() => take(file))
      .catch((error) => (state.problem = `${state.problem}\n${error.message}`.trim()))
      .then(() => update(() => state.uploads--));
  }
}

export function addPictures(files) {
  takeEach(files, async (file) => {
    const picture = await upload("inspector/pictures", file);
    for (let copy = 2; state.pictures.some(({ name }) => name === picture.name); copy++) picture.name = `${file.name} (${copy})`;
    state.pictures.push(picture);
  });
}

/** They take the place of the question's earlier pictures. */
export function setPhotos(files) {
  const [source, taken] = [state.source, []];
  takeEach(files, async (file) => {
    taken.push(await upload("inspector/pictures", file));
    state.photos[source] = [...taken];
  });
}

export function setScreenshotAndBoxes(files) {
  const screenshots = files.filter(({ name }) => !TABLE.test(name));
  const tables = files.filter(({ name }) => TABLE.test(name));
  if (screenshots.length > 1 || tables.length > 1) return update(() => (state.problem = "Give one screenshot and one file of boxes at a time."));
  let isRefused = false;
  takeEach([...screenshots, ...tables], async (file) => {
    if (tables.includes(file)) return isRefused || setBoxes(await upload("inspector/boxes", file));
    isRefused = true; // Until it is taken: its boxes must not land on the earlier screenshot.
    const screenshot = await upload("inspector/pictures", file, { kind: "screenshot" });
    if (state.screenshot && state.screenshot.digest !== screenshot.digest) Object.assign(state, structuredClone(BLANK_BOXES));
    [state.screenshot, isRefused] = [screenshot, false];
  });
}

/** For files that were dropped or pasted on no particular spot. */
export function addFiles(files) {
  ({ pictures: addPictures, screenshot: setScreenshotAndBoxes, pool: setPhotos })[state.source]?.(files);
}

function setBoxes({ boxes, notes }) {
  const hasIds = boxes.some(({ id }, index) => id !== String(index + 1));
  const quoted = (cell) => (/[",;|\t\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = boxes.map(({ id, box, label }) => [...box, quoted(label), ...(hasIds ? [quoted(id)] : [])].join(","));
  const text = [`x,y,width,height,label${hasIds ? ",id" : ""}`, ...lines].join("\n");
  Object.assign(state, { boxesText: text, table: { text, boxes, notes, error: "" } });
}

export function typeBoxes(text) {
  update(() => (state.boxesText = text));
  clearTimeout(typing);
  typing = setTimeout(readBoxes, TYPING_MS);
}

async function readBoxes() {
  clearTimeout(typing);
  const text = state.boxesText;
  const read = await upload("inspector/boxes", new File([text], "Boxes")).catch((error) => ({ error: error.message }));
  const { boxes = [], notes = [], error = "" } = read;
  if (text === state.boxesText) update(() => (state.table = { text, boxes, notes, error }));
}

/** Returns once every file is taken and `table` is that of the text. */
export async function settled() {
  if (state.table.error) await readBoxes(); // The cause may have been the connection.
  while (state.uploads || state.table.text !== state.boxesText) await (state.uploads ? uploading : readBoxes());
}

export const addBox = reporting(async (box) => {
  const screenshot = state.screenshot;
  await settled();
  if (state.table.error) throw new Error("Correct the boxes' text before you draw another.");
  const { boxes } = state.table;
  let number = boxes.length + 1;
  while (boxes.some(({ id }) => id === String(number))) number++;
  if (screenshot === state.screenshot) update(() => setBoxes({ boxes: [...boxes, { id: String(number), box, label: "" }], notes: [] }));
});

export async function listPools() {
  const { pools } = await call("GET", "v1/pools");
  update(() => {
    state.pools = pools;
    if (!pools.some(({ name }) => name === state.pool.name)) state.pool.name = pools[0]?.name ?? "";
  });
}
