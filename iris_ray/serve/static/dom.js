// Brings the page into line with a description of it. Nodes are kept where they can be, and with them the focus, the
// caret and the scroll. Every string becomes a text node or a property, so users' text is never read as markup.

const drawn = new WeakMap();

/** Describes an element. A child that is false or empty keeps its place. A new `key` makes a new element. */
export const h = (tag, properties = {}, ...children) => ({ tag, properties, children });

export function draw(parent, children) {
  const nodes = [...parent.childNodes];
  for (const [index, child] of children.entries()) {
    const node = child?.tag ? drawElement(nodes[index], child) : drawText(nodes[index], child || "");
    if (!nodes[index]) parent.append(node);
    else if (node !== nodes[index]) nodes[index].replaceWith(node);
  }
  for (const node of nodes.slice(children.length)) node.remove();
}

function drawText(node, text) {
  if (node?.nodeType !== Node.TEXT_NODE) return new Text(text);
  if (node.data !== text) node.data = text;
  return node;
}

function drawElement(old, { tag, properties, children }) {
  const before = drawn.get(old);
  const names = Object.keys(properties).join();
  const isKept = before?.tag === tag && before.names === names && before.properties.key === properties.key;
  const node = isKept ? old : document.createElement(tag);
  draw(node, children);
  for (const [name, value] of Object.entries(properties)) {
    // The user changes these two behind our back.
    const current = name === "value" || name === "checked" ? node[name] : isKept ? before.properties[name] : undefined;
    if (name !== "key" && value !== current) node[name] = value;
  }
  drawn.set(node, { tag, names, properties });
  return node;
}

/** The style that lays a box over a picture, both in the picture's pixels. */
export function boxStyle([x, y, width, height], picture) {
  const [across, down] = [100 / picture.width, 100 / picture.height];
  return `left: ${x * across}%; top: ${y * down}%; width: ${width * across}%; height: ${height * down}%`;
}

export const percent = (p) => (p > 0 && p < 0.0005 ? "<0.1%" : `${(100 * p).toFixed(1)}%`);

/** For an object whose keys are users' names, such as "constructor". */
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);
