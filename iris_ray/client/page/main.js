// What Python calls in a frame. The scripts of this folder are joined in one scope, and leave the page no global name.

// Not Math.random, which a page may have seeded.
const registryOf = (attribute) =>
  (window[Symbol.for(attribute)] ??= {
    ids: new WeakMap(),
    seen: new WeakSet(),
    count: 0,
    tag: crypto.getRandomValues(new Uint32Array(1))[0],
  });

// Playwright takes ten times as long over a structure as over its JSON. The replacer undoes a page's own `toJSON`.
const asJson = (value) =>
  JSON.stringify(value, function (key) {
    return this[key];
  });

function noteElements(root, registry, attribute) {
  for (const element of root.querySelectorAll("*")) {
    if (!registry.ids.has(element)) element.removeAttribute(attribute); // A clone has its original's.
    registry.seen.add(element);
    if (element.shadowRoot) noteElements(element.shadowRoot, registry, attribute);
  }
}

function collect({ attribute, also, wholePage }) {
  const registry = registryOf(attribute);
  const tree = readTree();
  const reach = reachIn(tree, wholePage);
  const controls = findControls(tree, reach, also, window[Symbol.for(`${attribute}-listeners`)]);
  describeControls(tree, controls);
  addContexts(tree, controls);
  addPictures(tree, controls);

  const idOf = ({ element }) =>
    registry.ids.get(element) ?? registry.ids.set(element, `${registry.tag}-${registry.count++}`).get(element);
  registry.pictures = new Map();
  const pictureOf = memoized((source) => {
    const [node, whole] = source.node ? [source.node, source.box] : [source, boxOf(source)];
    const box = reach.croppedPart(node, whole);
    const id = `${idOf(node)}${source.node ? "-whole" : ""}`;
    registry.pictures.set(id, {
      element: node.element,
      offset: [box[0] - boxOf(node)[0], box[1] - boxOf(node)[1], box[2], box[3]],
    });
    return { id, box, visible: reach.visiblePart(node, box), share: reach.shareInView(node, box) };
  });
  const found = controls.map(
    ({ part, node, field, aliases, box, points, picture, role, name, hints, state, context, target }) => ({
      id: idOf(part),
      aliases: [node, ...aliases, { element: field ?? node.element }].map(idOf),
      box: points.length ? overlap(box, viewport()) : box,
      picture: picture && pictureOf(picture),
      ...{ points, role, name, hints, state, context, target },
    }),
  );

  // Last, as each write makes the browser work out its styles again.
  noteElements(document, registry, attribute);
  for (const { part } of controls)
    if (part.element.getAttribute(attribute) !== idOf(part)) part.element.setAttribute(attribute, idOf(part));
  return asJson(found);
}

// Carries the controls of a child frame into this frame's coordinates, and keeps those that can still be reached.
function adopt({ frame, controls, wholePage }) {
  const tree = readTree();
  const [node, reach] = [tree.byElement.get(frame), reachIn(tree, wholePage)];
  if (!node || !isShown(node)) return "[]";
  const [x, y, width, height] = boxOf(node);
  const [across, down] = [width / frame.offsetWidth, height / frame.offsetHeight];
  const left = x + across * (frame.clientLeft + parseFloat(node.style.paddingLeft));
  const top = y + down * (frame.clientTop + parseFloat(node.style.paddingTop));
  const moved = (point) => [left + across * point[0], top + down * point[1]];
  const movedBox = (box) => [...moved(box), across * box[2], down * box[3]];
  const title = shorten(tidy(frame.title), TITLE_CHARS);

  const kept = JSON.parse(controls).flatMap(({ box, points, picture, context, ...rest }) => {
    box = movedBox(box);
    const place = points.length ? reach.locate(node, [box], points.map(moved)) : reach.find(node) && { points };
    if (!place) return [];
    picture &&= {
      id: picture.id,
      box: movedBox(picture.box),
      visible: reach.visiblePart(node, movedBox(picture.visible)),
      share: picture.share * reach.shareInView(node, movedBox(picture.visible)),
    };
    return [
      {
        ...rest,
        picture,
        points: place.points,
        box: place.points.length ? overlap(box, viewport()) : box,
        context: context.length || !title ? context : [title],
      },
    ];
  });
  return asJson(kept);
}
