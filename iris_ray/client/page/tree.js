// One pass over what a frame renders, through open shadow roots and slots. The other scripts read its nodes.

const FIELDS = "textarea, select, input:not([type=button], [type=submit], [type=reset], [type=image])";
const TYPED_ROLES = "[role~=textbox], [role~=searchbox], [role~=spinbutton]";
// These draw what was typed as plain text, beside a hidden field.
const CODE_EDITORS = ".CodeMirror, .monaco-editor, .ace_editor";
const [EDITORS, INPUTS] = [`[role~=textbox], ${CODE_EDITORS}`, `${FIELDS}, ${TYPED_ROLES}, ${CODE_EDITORS}`];
// A page may have a global `Node` or `Range` of its own.
const [ELEMENT_NODE, TEXT_NODE] = [1, 3];
const ICON_FONT = /material[ -]?(icons|symbols)|google symbols|ligature/i;

const parentOf = (element) => element.assignedSlot ?? element.parentElement ?? element.getRootNode().host;
const isEditor = (element) => element.isContentEditable === true || element.matches(EDITORS);
const holdsInput = (element) => element.isContentEditable === true || element.matches(INPUTS);
const isLigature = ({ element, style }) =>
  !element.firstElementChild && /^\s*[a-z\d_]+\s*$/.test(element.textContent) && ICON_FONT.test(style.fontFamily);
const hasLetters = (text) => /\p{L}/u.test(text);
const holds = (outer, inner) => outer.index <= inner.index && inner.index <= outer.last;
const boxOf = (node) => (node.box ??= asBox(node.element.getBoundingClientRect()));

const asBox = ({ x, y, width, height }) => [x, y, width, height];
const hasArea = ([, , width, height]) => width > 0 && height > 0;
const areaOf = ([, , width, height]) => Math.max(width, 0) * Math.max(height, 0);
const centreOf = ([x, y, width, height]) => [x + width / 2, y + height / 2];

function overlap(a, b) {
  const [left, top] = [Math.max(a[0], b[0]), Math.max(a[1], b[1])];
  return [left, top, Math.min(a[0] + a[2], b[0] + b[2]) - left, Math.min(a[1] + a[3], b[1] + b[3]) - top];
}

function around(boxes) {
  const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
  const [right, bottom] = [0, 1].map((axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])));
  return [left, top, right - left, bottom - top];
}

// Private-use characters are an icon font's glyphs, and mean nothing as text.
function tidy(text) {
  if (!text) return "";
  return text
    .replace(/[\u00ad\u200b\ufeff]/g, "")
    .replace(/[\s\p{Co}\p{Cc}\ufffd]+/gu, " ")
    .trim()
    .toWellFormed();
}

function shorten(text, limit) {
  if (text.length <= limit) return text;
  const space = text.lastIndexOf(" ", limit);
  return text.slice(0, space > limit * 0.6 ? space : limit).replace(/[\ud800-\udbff]$/, "");
}

function closest(node, test) {
  while (node && !test(node)) node = node.parent;
  return node;
}

// Many pages keep a section transparent until it is scrolled to. A closed menu is out of the flow, or takes no clicks.
function awaitsScroll({ element, style }) {
  const fades = /opacity|all/.test(style.transitionProperty) && parseFloat(style.transitionDuration) > 0;
  return fades && ["static", "relative"].includes(style.position) && element.getBoundingClientRect().top >= innerHeight;
}

function isVisible(node) {
  if (node.element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return true;
  return (
    node.element.checkVisibility({ visibilityProperty: true }) &&
    !closest(node, (each) => each.style.opacity === "0" && !awaitsScroll(each))
  );
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

// `nodes` are in the page's order, and a node's descendants end at `last`. `pieces` are the visible texts, of which a
// node holds those from `start` up to `end`. What was typed into a field is not among them.
function readTree() {
  const [nodes, pieces, byElement] = [[], [], new Map()];
  let [chars, apart] = [0, false];

  function visit(element, parent) {
    const style = getComputedStyle(element);
    const display = style.display;
    if (
      display === "none" ||
      ["script", "style", "noscript", "defs", "symbol", "title", "desc"].includes(element.localName)
    )
      return;
    const node = {
      element,
      style,
      display,
      parent,
      tag: element.localName,
      children: [],
      index: nodes.length,
      start: pieces.length,
    };
    node.mute = parent?.mute || holdsInput(element) || ["iframe", "video", "audio", "canvas"].includes(node.tag);
    node.isTyped = !!parent && (parent.isTyped || (parent.mute && isEditor(parent.element)));
    nodes.push(node);
    byElement.set(element, node);
    parent?.children.push(node);
    const [before, isBlock] = [chars, display !== "inline" || node.tag === "br" || node.tag === "a"];
    apart ||= isBlock;
    for (const child of node.tag === "select" ? [] : childrenOf(element)) {
      if (child.nodeType === ELEMENT_NODE) visit(child, node);
      else if (child.nodeType !== TEXT_NODE || node.mute) continue;
      else if (!child.data.trim()) apart = true;
      else if (showsText(node)) {
        // Neighbouring elements are set apart by their margins more often than they split a word.
        const touches =
          !apart &&
          !(pieces.at(-1)?.node !== node && /[\p{L}\d]$/u.test(pieces.at(-1)?.text) && /^\p{Lu}/u.test(child.data));
        pieces.push({ text: child.data, source: child, node, touches });
        [chars, apart] = [chars + child.data.trim().length, false];
      }
    }
    apart ||= isBlock;
    Object.assign(node, { last: nodes.length - 1, end: pieces.length, chars: chars - before });
  }

  function childrenOf(element) {
    if (element.localName === "slot" && element.assignedNodes?.().length) return element.assignedNodes();
    if (element.localName === "details" && !element.open) return element.querySelectorAll(":scope > summary");
    return (element.shadowRoot ?? element).childNodes;
  }

  function showsText(node) {
    return (node.showsText ??= isVisible(closest(node, (each) => each.display !== "contents")) && !isLigature(node));
  }

  if (document.documentElement) visit(document.documentElement, null);

  // Stops soon after `limit`, since a range may be the whole page.
  function text({ start, end }, limit, keep = () => true) {
    let [joined, previous] = ["", -1];
    for (let at = start; at < end && joined.length <= limit; at++) {
      if (!keep(pieces[at])) continue;
      joined += (pieces[at].touches && previous === at - 1 ? "" : " ") + pieces[at].text.replace(/\s+/g, " ");
      previous = at;
    }
    return shorten(tidy(joined), limit);
  }

  return { nodes, pieces, byElement, text, within: (node) => nodes.slice(node.index, node.last + 1) };
}
