// Calls to the server, whose refusals become errors in the page's own words.

import { state, update } from "./state.js";

const KEY = "iris-ray-key";
const FIELDS = new Map([["scale", "Pixel ratio"], ["origin", "Origin"], ["margin", "Margin"], ["top_k", "Results"], ["filter", "Filter"]]);

export const useKey = (key) => sessionStorage.setItem(KEY, key);

/** `files` are by the name of their part. An error has the `status`, and the digests that were `missing`. */
export async function call(method, path, { query = {}, json, files } = {}) {
  const key = sessionStorage.getItem(KEY);
  const search = String(new URLSearchParams(query));
  const response = await fetch(search ? `${path}?${search}` : path, {
    method,
    // A header holds bytes, one to a character.
    headers: key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {},
    body: json && bodyOf(json, files),
  }).catch(() => Promise.reject(new Error("The server cannot be reached.")));
  if (response.ok) return response.json();
  if (response.status === 401) {
    update(() => (state.isLocked = true));
    throw new Error(key ? "The server refused that API key." : "Give the API key first.");
  }
  const { detail = `The server answered ${response.status}.`, missing } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(messageOf(detail)), { status: response.status, missing });
}

function bodyOf(json, files) {
  const text = new Blob([JSON.stringify(json)], { type: "application/json" });
  if (!files) return text;
  const form = new FormData();
  for (const [name, file] of Object.entries({ request: text, ...files })) form.append(name, file, name);
  return form;
}

function messageOf(detail) {
  if (!Array.isArray(detail)) return detail;
  const field = detail[0].loc.findLast((step) => FIELDS.has(step));
  return field ? `${FIELDS.get(field)}: ${detail[0].msg}` : detail[0].msg;
}
