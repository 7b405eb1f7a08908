// Which elements are controls, with each thing that a person can do offered once.

const ROLES =
  "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem combobox listbox textbox searchbox slider spinbutton".split(
    " ",
  );
const DECLARED = [
  "a[href], button, input, select, textarea, summary, [contenteditable]:not([contenteditable=false])",
  CODE_EDITORS,
  ...ROLES.filter((role) => role !== "listbox").map((role) => `[role~=${role}]`),
].join();
const [LISTENER, STYLED, DECLARATION] = [1, 2, 3];

// A control has the `node` that is described, the `part` that is clicked, and `aliases` that do the same.
function findControls(tree, reach, also, listeners) {
  const listens = ({ element }) =>
    listeners?.has(element) || !!(element.onclick || element.onmousedown || element.onmouseup || element.onpointerdown);
  const hasHand = memoized((node) => node?.style.cursor === "pointer");
  const isDisabled = memoized(
    (node) =>
      !!node && (node.element.matches(":disabled:not(fieldset), [aria-disabled=true]") || isDisabled(node.parent)),
  );

  function evidence(node) {
    if (node.element.matches(DECLARED) || (also && node.element.matches(also))) return DECLARATION;
    if (node.tag === "html" || node.tag === "body") return 0;
    if (node.element.hasAttribute("onclick") || (hasHand(node) && !hasHand(node.parent))) return STYLED;
    return listens(node) ? LISTENER : 0;
  }

  // An inline link is one line high whatever it holds, and has no area at all if its picture floats.
  function place(node) {
    const isLoose = node.display === "inline" || !hasArea(boxOf(node));
    const inner = isLoose ? tree.within(node).slice(1) : [];
    let parts = [node, ...inner.filter((each) => ["img", "svg", "canvas", "video"].includes(each.tag))].filter(
      reach.find,
    );
    if (!parts.length && !hasArea(boxOf(node))) parts = inner.filter(reach.find).slice(0, 1);
    if (!parts.length) return null;
    const part = parts.find((each) => reach.find(each).points.length) ?? parts[0];
    return { part, points: reach.find(part).points, box: around(parts.map(boxOf)) };
  }

  // Out of view no hit test tells whether a transparent input lies over its label or under it.
  function liesUnder(input, label) {
    const level = ({ style }) => (style.position === "static" ? -0.5 : parseInt(style.zIndex) || 0);
    const isTransparent = input.style.opacity === "0";
    return (
      isTransparent &&
      (level(input) < level(label) ||
        (level(input) === level(label) && input.index < label.index && !holds(label, input)))
    );
  }

  const labelsOf = groupBy(
    tree.nodes.filter((node) => node.tag === "label" && node.element.control),
    (node) => node.element.control,
  );
  let found = [];
  for (const node of tree.nodes) {
    const strength = node.tag === "label" && node.element.control ? 0 : evidence(node);
    const where = strength && !labelsOf.has(node.element) && !isDisabled(node) && place(node);
    if (where) found.push({ node, strength, aliases: [], ...where });
  }
  for (const [element, labels] of labelsOf) {
    const rendered = tree.byElement.get(element);
    if (element.matches(":disabled, meter, output, progress") || isDisabled(rendered ?? labels[0])) continue;
    const [own, label] = [rendered && place(rendered), labels.find(place)];
    // A styled checkbox hides its input, and the label takes the click.
    const byLabel =
      label &&
      (!own ||
        (!own.points.length && (place(label).points.length ? element.matches(RESTYLED) : liesUnder(rendered, label))));
    const where = byLabel ? place(label) : own;
    if (where)
      found.push({
        node: byLabel ? label : rendered,
        field: element,
        strength: DECLARATION,
        aliases: [...labels, rendered].filter(Boolean),
        labels,
        ...where,
      });
  }
  // A link, a mention or a check list in an editor was typed. A wrapper's own text field was not.
  found = found.filter(({ node }) => !node.isTyped || node.element.matches("textarea, input:not([type=checkbox])"));
  found.sort((a, b) => a.node.index - b.node.index);

  // A listener on a container usually serves what lies inside it.
  function delegates({ node }, next) {
    if (next && holds(node, next.node)) return true;
    const kinds = groupBy(
      node.children.filter((each) => each.chars && each.display !== "inline"),
      (each) => `${each.tag} ${each.element.getAttribute("class")}`,
    );
    const isList =
      ["ul", "ol", "table", "tbody", "form", "nav", "main"].includes(node.tag) ||
      [...kinds.values()].some((alike) => alike.length > 2);
    return (
      isList ||
      node.chars > 300 ||
      (node.tag !== "canvas" && areaOf(boxOf(node)) > Math.max(areaOf(viewport()) / 2, 200_000))
    );
  }
  found = found.filter((each, at) => each.strength !== LISTENER || !delegates(each, found[at + 1]));

  const byNode = new Map(found.flatMap((control) => [control.node, ...control.aliases].map((node) => [node, control])));
  const outerOf = (control) =>
    byNode.get(
      closest(
        control.node.parent,
        (node) => byNode.has(node) && byNode.get(node) !== control && !byNode.get(node).merged,
      ),
    );
  const charsOf = ({ node, labels }) => Math.max(node.chars, ...(labels ?? []).map((label) => label.chars));
  function merge(kept, dropped) {
    kept.aliases.push(dropped.node, ...dropped.aliases);
    dropped.merged = true;
  }

  for (const control of found) {
    const outer = control.strength < DECLARATION && outerOf(control);
    const isOwnAction = listens(control.node) && !outer?.field && !outer?.node?.element.matches("a, button, summary");
    if (outer?.strength === DECLARATION && !isOwnAction) merge(outer, control);
  }
  for (const [outer, inner] of [
    ...groupBy(
      found.filter((each) => !each.merged),
      outerOf,
    ),
  ].reverse()) {
    if (!outer || outer.field) continue;
    if (inner.length > 1) {
      const innerChars = inner.reduce((sum, each) => sum + charsOf(each), 0);
      outer.merged = outer.strength < DECLARATION && innerChars > 0 && innerChars === outer.node.chars;
      continue;
    }
    const only = inner[0].mergedInto ?? inner[0];
    const isWrapper =
      outer.node.chars === charsOf(only) &&
      (outer.node.chars || areaOf(outer.box) < 9 * areaOf(only.box) || outer.strength < DECLARATION);
    if (!isWrapper && outer.part !== only.part) continue;
    const rank = ({ node, strength }) => strength + 2 * holdsInput(node.element) + node.element.matches("a[href]");
    if (rank(outer) > rank(only)) merge(outer, only);
    else merge((outer.mergedInto = only), outer);
  }
  for (const control of found) control.listens = listens(control.node);
  return found.filter((each) => !each.merged);
}
