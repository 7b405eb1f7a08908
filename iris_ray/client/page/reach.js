// Whether a person can click an element: now, which a hit test tells, or after scrolling. Scrolling there would disturb
// the page, so that is worked out from the boxes that clip it and the layers that cover them.

const SPOTS = [
  [0.5, 0.5],
  [0.2, 0.2],
  [0.8, 0.2],
  [0.2, 0.8],
  [0.8, 0.8],
  [0.5, 0.05],
  [0.5, 0.95],
  [0.05, 0.5],
  [0.95, 0.5],
];
// Pages lay these, transparent, over a drawing of their own.
const RESTYLED =
  "select, input:is([type=checkbox], [type=radio], [type=file], [type=range], [type=color], [type=date], [type=submit])";

const viewport = () => [0, 0, innerWidth, innerHeight];
const spotsIn = ([x, y, width, height]) => SPOTS.map(([across, down]) => [x + across * width, y + down * height]);
const isSizeable = ([, , width, height]) => width > 1 && height > 1;

function memoized(compute) {
  const known = new Map();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

function hitAt([x, y]) {
  let hit = document.elementFromPoint(x, y);
  for (let deeper; (deeper = hit?.shadowRoot?.elementFromPoint(x, y)) && deeper !== hit;) hit = deeper;
  return hit;
}

function reaches(element, point) {
  let hit = hitAt(point);
  // Bare text in a slot is reported as its host, from every root but the slot's own.
  if (hit?.shadowRoot && hit === element.getRootNode().host)
    return element
      .getRootNode()
      .elementsFromPoint(...point)
      .includes(element);
  while (hit && hit !== element) hit = parentOf(hit);
  return hit === element;
}

function isShown(node) {
  if (isVisible(node)) return true;
  if (!node.element.matches(RESTYLED) || !node.element.checkVisibility({ visibilityProperty: true })) return false;
  return !closest(node.parent, (each) => each.style.opacity === "0");
}

function reachIn(tree, wholePage) {
  const [root, body] = [tree.nodes[0], tree.byElement.get(document.body)];
  const rootScroller = root?.style.overflow === "visible" && body ? body : root;
  const modals = tree.nodes.filter((node) => node.tag === "dialog" && node.element.matches(":modal"));
  const hitNode = (point) => tree.byElement.get(hitAt(point));
  const position = memoized((node) => node.style.position);
  const isInert = memoized((node) => !!node && (node.element.hasAttribute("inert") || isInert(node.parent)));
  const fixedLayer = memoized((node) => node && (position(node) === "fixed" ? node : fixedLayer(node.parent)));
  const pinnedLayer = memoized(
    (node) => node && (["fixed", "sticky"].includes(position(node)) ? node : pinnedLayer(node.parent)),
  );

  // The next box that can clip or scroll this one. Null for the page, and undefined for what is fixed to the viewport.
  const container = memoized((node) => {
    const holdsFixed = ({ style }) =>
      style.transform !== "none" || style.filter !== "none" || /paint|layout|strict|content/.test(style.contain);
    if (position(node) === "fixed")
      return (!node.element.matches(":modal, :popover-open") && closest(node.parent, holdsFixed)) || undefined;
    return position(node) === "absolute"
      ? closest(node.parent, (each) => position(each) !== "static" || holdsFixed(each))
      : node.parent;
  });

  const isClippedAway = memoized((node) => {
    const edges = position(node) !== "static" && node.style.clip.match(/-?[\d.]+/g);
    return (
      (edges?.length === 4 && (edges[1] - edges[3] <= 1 || edges[2] - edges[0] <= 1)) ||
      /^(inset\((50|100)%\)|circle\(0)/.test(node.style.clipPath)
    );
  });

  // `view` is what a box shows now, and `extent` what it can be scrolled to show.
  function port(view, element, overflows, style) {
    const [shown, extent] = [[...view], [...view]];
    const sizes = [
      [element.scrollLeft, element.scrollWidth, element.clientWidth],
      [element.scrollTop, element.scrollHeight, element.clientHeight],
    ];
    const backwards = [
      style.direction === "rtl" || style.flexDirection === "row-reverse",
      style.flexDirection === "column-reverse",
    ];
    let scrolls = false;
    sizes.forEach(([offset, whole, part], axis) => {
      if (overflows[axis] === "visible") for (const box of [shown, extent]) [box[axis], box[axis + 2]] = [-1e9, 2e9];
      else if (/auto|scroll/.test(overflows[axis]) && whole > part && view[axis + 2] > 1) {
        [extent[axis], extent[axis + 2]] = [
          view[axis] - offset - (backwards[axis] ? whole - part : 0),
          Math.max(whole, view[axis + 2]),
        ];
        scrolls = true;
      }
    });
    return { view: shown, extent, scrolls };
  }

  const portOf = memoized((node) => {
    if (node === null) {
      const locked = frameElement?.getAttribute("scrolling") === "no";
      const overflows = [rootScroller.style.overflowX, rootScroller.style.overflowY].map((each) =>
        locked ? "hidden" : each.replace("visible", "auto"),
      );
      return port(viewport(), document.scrollingElement ?? root.element, overflows, {
        direction: (body ?? root).style.direction,
      });
    }
    if (
      node === root ||
      node === rootScroller ||
      ["inline", "contents", "table-row"].includes(node.display) ||
      node.style.overflow === "visible"
    )
      return null;
    return port(boxOf(node), node.element, [node.style.overflowX, node.style.overflowY], node.style);
  });

  // The part of a box that is on the screen, whatever covers it.
  function visiblePart(node, box) {
    for (let at = container(node); at && hasArea(box); at = container(at))
      if (portOf(at)) box = overlap(box, portOf(at).view);
    return overlap(box, viewport());
  }

  // What is left of a picture in a frame that crops it.
  function croppedPart(node, box) {
    let part = box;
    for (let at = container(node); at && !portOf(at)?.scrolls; at = container(at))
      if (portOf(at)) part = overlap(part, portOf(at).view);
    return isSizeable(part) ? part : box;
  }

  const pageHits = memoized(() => spotsIn(viewport()).map(hitNode));
  const isPageOpen = memoized(() => pageHits().some((hit) => !fixedLayer(hit)));
  const backdrop = memoized(() => {
    const [[hit, spots]] = [...groupBy(pageHits(), (each) => each)].sort((a, b) => b[1].length - a[1].length);
    return hit && spots.length > 3 && position(hit) === "absolute" && boxOf(hit)[3] > innerHeight ? hit : null;
  });
  const isOpen = memoized((scroller) => !!locate(scroller, [boxOf(scroller)]));

  function isBehindBackdrop(node, box) {
    if (!backdrop() || holds(backdrop(), node) || !hasArea(overlap(box, boxOf(backdrop())))) return false;
    const layer = closest(node, (each) => !each.parent || holds(each.parent, backdrop()));
    return !spotsIn(overlap(boxOf(layer), viewport())).some((spot) => reaches(layer.element, spot));
  }

  function canScrollTo(node, box) {
    if (isInert(node) || (modals.length && !modals.some((modal) => holds(modal, node))) || isClippedAway(node))
      return false;
    for (let at = container(node); at !== undefined; at = container(at)) {
      if (at && isClippedAway(at)) return false;
      const port = portOf(at);
      if (port && !isSizeable((box = overlap(box, port.extent)))) return false;
      if (at === null) return port.scrolls && isPageOpen() && !isBehindBackdrop(node, box);
      if (port?.scrolls) return isOpen(at);
    }
    return false;
  }

  // A bar that stays in place covers a control only until the page moves.
  function isUnderBar(node, point) {
    const bar = pinnedLayer(hitNode(point));
    return !!bar && !holds(bar, node);
  }

  // `points` is empty if it must be scrolled to. Null if it cannot be reached.
  function locate(node, boxes, spots) {
    const visible = boxes.map((box) => visiblePart(node, box)).filter(isSizeable);
    spots ??= visible.slice(0, 4).flatMap(spotsIn);
    const isHit = (spot) => reaches(node.element, spot);
    // The frames above may cover some, so a frame keeps them all.
    const points = window === top ? [spots.find(isHit)].filter(Boolean) : spots.filter(isHit);
    if (points.length) return { points };
    if (!wholePage || (visible.length && spots.length && !spots.some((spot) => isUnderBar(node, spot)))) return null;
    return boxes.some((box) => canScrollTo(node, box)) ? { points } : null;
  }

  function find(node) {
    if (!isShown(node)) return null;
    const place = locate(node, [...node.element.getClientRects()].map(asBox).filter(isSizeable));
    return place && (place.points.length || node.style.pointerEvents !== "none") ? place : null;
  }

  // How much of a box a screenshot shows, from 0 to 1.
  function shareInView(node, box) {
    const part = visiblePart(node, box);
    return hasArea(part) && !isUnderBar(node, centreOf(part)) ? areaOf(part) / areaOf(box) : 0;
  }

  return { find: memoized(find), locate, visiblePart, croppedPart, shareInView };
}
