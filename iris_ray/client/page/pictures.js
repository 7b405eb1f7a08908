// Which pixels can matter to a control. Encoding a picture costs as much as hundreds of texts, so most get none.

const [LARGEST_ICON, SMALLEST_CARD_PICTURE] = [40, 48];

const backgroundUrl = (style) => style.backgroundImage.match(/url\("((?:[^"\\]|\\.)*)"\)/)?.[1].replace(/\\(.)/g, "$1");
const hasGlyph = (node) =>
  isLigature(node) ||
  /\p{Co}/u.test(node.children.length ? "" : node.element.textContent) ||
  ["::before", "::after"].some((pseudo) => /^"[^"\s]/.test(getComputedStyle(node.element, pseudo).content));

function addPictures(tree, controls) {
  const controlsIn = countIn(controls);
  const isGraphic = memoized((node) => {
    const isPicture = ["img", "svg", "canvas", "video"].includes(node.tag) || node.element.matches("input[type=image]");
    // Behind words, a low background is a button's skin or an icon beside them.
    const isBackground =
      !isPicture &&
      backgroundUrl(node.style) &&
      !holdsInput(node.element) &&
      (!node.chars || boxOf(node)[3] > 2 * SMALLEST_CARD_PICTURE);
    return (isPicture || isBackground) && !node.element.isContentEditable && isSizeable(boxOf(node)) && isShown(node);
  });
  const sides = (node) =>
    boxOf(node)
      .slice(2)
      .sort((a, b) => a - b);
  const largest = (nodes) =>
    nodes.reduce((best, node) => (best && areaOf(boxOf(best)) > areaOf(boxOf(node)) ? best : node), null);

  const picturesIn = new Map();
  for (const node of tree.nodes.filter((each) => isGraphic(each) && sides(each)[0] >= SMALLEST_CARD_PICTURE)) {
    for (let at = node; at; at = at.parent) {
      const known = picturesIn.get(at) ?? picturesIn.set(at, []).get(at);
      // A placeholder, a badge or a second view lies on top of the first.
      const under = known.findIndex((other) => areaOf(overlap(boxOf(other), boxOf(node))) > 0.8 * areaOf(boxOf(node)));
      if (under >= 0 && known[under].tag !== "img" && node.tag === "img") known[under] = node;
      else if (under < 0 && known.length < 2) known.push(node);
    }
  }

  // A logo or a banner beside some links does not make a card.
  const isOneOfSeveral = memoized((card) => {
    for (
      let at = card;
      at.parent && picturesIn.get(at).length === 1 && controlsIn(at) <= MOST_ITEM_CONTROLS;
      at = at.parent
    ) {
      if (at.element.matches(`${ITEMS}, [class*=card i], [class*=product i]`)) return true;
      if (
        at.parent.children.some(
          (other) => other !== at && kindOf(other) === kindOf(at) && controlsIn(other) && picturesIn.has(other),
        )
      )
        return true;
    }
    return false;
  });

  function cardPicture(control) {
    const card = closest(control.node, (node) => picturesIn.has(node));
    if (!card || picturesIn.get(card).length > 1 || ["html", "body", "main"].includes(card.tag)) return null;
    if (landmarkOf(card) || ["header", "footer", "navigation"].includes(landmarkOf(closest(card, landmarkOf) ?? card)))
      return null;
    const [picture] = picturesIn.get(card);
    const isCard =
      card.chars <= LARGEST_ITEM_CHARS &&
      controlsIn(card) <= MOST_ITEM_CONTROLS &&
      areaOf(boxOf(card)) < 40 * areaOf(boxOf(picture));
    const isBehind = picture !== control.node && holds(picture, control.node) && boxOf(picture)[2] > 0.6 * innerWidth;
    return isCard && !isBehind && (control.hasTwin || isOneOfSeveral(card)) ? picture : null;
  }

  function swatchIn(control, inside) {
    const isFilled = ({ style }) =>
      rgbaOf(style.backgroundColor)[3] > 0.6 || style.backgroundImage.includes("gradient");
    const swatch = inside.findLast(
      (node) =>
        !node.chars &&
        isFilled(node) &&
        !node.element.matches("input, select, textarea") &&
        !node.mute &&
        sides(node)[0] >= 12 &&
        sides(node)[1] < 3 * sides(node)[0],
    );
    if (!swatch || inside.some((node) => isGraphic(node) || hasGlyph(node))) return null;
    // Beside words, a grey or white square is a drawn checkbox.
    return !control.node.chars || colourWord(swatch.style.backgroundColor) ? swatch : null;
  }

  // A node, or the control itself for its whole box.
  function pictureOf(control, inside) {
    if (control.node.element.ownerSVGElement) return control; // A part of a chart or a map.
    const graphic = largest(inside.filter(isGraphic));
    const isLarge =
      graphic && (control.node.chars ? sides(graphic)[0] > LARGEST_ICON : sides(graphic)[1] > LARGEST_ICON);
    if (isLarge)
      return picturesIn.get(control.node)?.length > 1 ? control : (picturesIn.get(control.node)?.[0] ?? graphic);
    const swatch = swatchIn(control, inside);
    if (swatch) return swatch;
    const isNumber = /\d/.test(control.name) && !graphic;
    const isMute = !hasLetters(control.name) && !isNumber && !control.isTold && !holdsInput(control.node.element);
    return isMute ? control : cardPicture(control);
  }

  const looksOf = ({ element, style, tag }) => [
    style.color,
    style.backgroundColor,
    style.backgroundImage,
    style.fill,
    tag === "img" ? element.currentSrc : element.getAttribute("d"),
  ];
  for (const control of controls) {
    control.picture = pictureOf(control, tree.within(control.node).slice(0, 200));
  }
  const leadsElsewhere = (twins) => new Set(twins.map((each) => each.target ?? each)).size > 1;
  for (const twins of groupBy(controls, ({ role, name, hints, state, context }) =>
    [role, name, hints, state, context].join("\n"),
  ).values()) {
    if (!leadsElsewhere(twins) || holdsInput(twins[0].node.element)) continue;
    const looks = twins.map(
      ({ node }) =>
        `${node.style.borderColor} ${[
          ...new Set(
            tree
              .within(node)
              .slice(0, 10)
              .map((each) => `${looksOf(each)}`),
          ),
        ]}`,
    );
    if (new Set(looks).size > 1) for (const control of twins) control.picture ??= control;
  }
}
