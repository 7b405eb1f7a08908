// A control's own words: its role, name, hints and state, and where it leads.

const [NAME_CHARS, HINT_CHARS, ALL_HINTS_CHARS] = [80, 60, 100];
const TOOLTIPS =
  "title data-original-title data-bs-original-title data-bs-title data-tooltip data-tooltip-content data-tippy-content data-tip aria-description".split(
    " ",
  );
const HAS_TOOLTIP = TOOLTIPS.map((name) => `[${name}]`).join();
const TOOLTIP_MARKUP = /<\/?(br|b|i|u|em|strong|small|span|div|p)\b[^<>]*>/gi;
const TEST_IDS = "data-testid data-test-id data-test data-qa data-cy data-action".split(" ");
const INPUT_TYPES = "password email tel url file date datetime-local month week time color".split(" ");

function roleOf(element) {
  const declared = element
    .getAttribute("role")
    ?.split(/\s+/)
    .find((role) => ROLES.includes(role));
  const role = declared ?? accname.getRole(element);
  if (ROLES.includes(role)) return role;
  if (element.localName === "input")
    return (
      { file: "button", color: "button", checkbox: "checkbox", radio: "radio", submit: "button" }[element.type] ??
      "textbox"
    );
  if (element.matches("a[href]")) return "link";
  if (element.matches("button, summary")) return "button";
  return isEditor(element) || element.localName === "textarea" ? "textbox" : "clickable";
}

function stateOf(element, role) {
  const aria = (name) => element.getAttribute(`aria-${name}`);
  const isNative = element.matches("input:is([type=checkbox], [type=radio])");
  const checked = isNative
    ? element.indeterminate
      ? "mixed"
      : `${element.checked}`
    : (aria("checked") ?? (/checkbox|radio|switch/.test(role) ? "false" : null));
  const expanded = element.matches("details > summary") ? `${element.parentElement.open}` : aria("expanded");
  return [
    { true: "checked", false: "unchecked", mixed: "mixed" }[checked],
    aria("selected") === "true" && "selected",
    { true: "expanded", false: "collapsed" }[expanded],
    aria("pressed") === "true" && "pressed",
    aria("current") && aria("current") !== "false" && "current",
  ].filter(Boolean);
}

// A link that only gives a script something to hang on leads nowhere, and its twin may do something else.
function targetOf({ node, listens }) {
  const address = node.tag === "a" ? node.element.getAttribute("href")?.trim() : null;
  const url = address && parsedUrl(address);
  if (!url || url.protocol === "javascript:" || node.element.matches("[onclick], [data-toggle], [data-bs-toggle]"))
    return null;
  const isHere =
    address.startsWith("#") || (url.href.includes("#") && url.href.split("#")[0] === document.baseURI.split("#")[0]);
  if (!isHere || /^#!?\/./.test(url.hash)) return url.href;
  const id = url.hash.slice(1);
  return id && !listens && (id === "top" || document.getElementById(id) || document.getElementsByName(id).length)
    ? url.href
    : null;
}

// Scripted links may share an address that is only a fallback: that of the page itself, or one for all of a list's rows.
function dropFallbackTargets(controls) {
  const dataOf = ({ node }) =>
    [...node.element.attributes]
      .filter(({ name }) => /^data-(?!iris-ray$)/.test(name))
      .map(({ value }) => value)
      .join();
  const scripted = controls.filter((each) => each.target && each.listens);
  for (const twins of groupBy(scripted, ({ target, name, node }) =>
    [target, name, node.element.className].join("\n"),
  ).values()) {
    const isHere = twins[0].target.replace(/#!?\/?$/, "") === document.baseURI.split("#")[0];
    if (twins.length > 1 && (isHere || new Set(twins.map(dataOf)).size > 1))
      for (const control of twins) control.target = null;
  }
}

function describeControls(tree, controls) {
  // Each text belongs to the innermost control that it lies in or labels.
  for (const control of controls) {
    for (const node of [control.node, ...(control.labels ?? [])])
      for (let at = node.start; at < node.end; at++) tree.pieces[at].owner = control;
  }
  const starts = new Set(controls.map((control) => control.node));

  function styleOf(element, pseudo) {
    if (!pseudo) return tree.byElement.get(element)?.style ?? getComputedStyle(element);
    // A field that grows with its text keeps a hidden copy of it there.
    const style = getComputedStyle(element, pseudo);
    return style.content !== "none" && style.visibility === "visible" ? style : { getPropertyValue: () => "" };
  }

  function accessibleName(element, fromContent) {
    let visits = 0;
    const omit = (node) => {
      if (node.nodeType !== ELEMENT_NODE) return !!node.parentElement && holdsInput(node.parentElement);
      if (node === element) return holdsInput(node) && visits++ > 0; // It is met again inside its own label.
      const known = tree.byElement.get(node);
      return holdsInput(node) || node.matches("style, script, noscript, metadata") || (!!known && isLigature(known));
    };
    // A field that names itself would give its value.
    const namesItself =
      holdsInput(element) && element.id && element.getAttribute("aria-labelledby")?.split(/\s+/).includes(element.id);
    if (namesItself) {
      const others = element
        .getAttribute("aria-labelledby")
        .split(/\s+/)
        .map((id) => element.getRootNode().getElementById(id));
      const texts = others.map((other) =>
        other === element
          ? element.getAttribute("aria-label")
          : other && !holdsInput(other) && accessibleName(other, true),
      );
      return tidy(texts.filter(Boolean).join(" "));
    }
    return tidy(
      accname.computeTextAlternative(element, {
        omit,
        fromContent,
        getComputedStyle: styleOf,
        computedStyleSupportsPseudoElements: true,
      }),
    );
  }

  // The words that a person takes for a field's label: after a box to tick, and before any other field.
  function textBeside(control, role) {
    const { node } = control;
    for (const step of /checkbox|radio|switch/.test(role) ? [1, -1] : [-1, 1]) {
      let at = step > 0 ? node.end : node.start - 1;
      if (/^\s*[*:]\s*$/.test(tree.pieces[at]?.text)) at += step;
      const piece = tree.pieces[at];
      if (!piece || piece.owner || piece.node.element.closest("h1, h2, h3, legend")) continue;
      const [low, high] = [node.index, piece.node.index].sort((a, b) => a - b);
      const between = (other) =>
        other.start === other.end &&
        other.start === (step > 0 ? node.end : node.start) &&
        (other.index - node.index) * step > 0;
      if (
        high - low > 200 ||
        tree.nodes.slice(Math.max(low - 20, 0), high + 20).some((other) => starts.has(other) && between(other))
      )
        continue;
      const range = document.createRange();
      range.selectNodeContents(piece.source);
      const [, , across, down] = overlap(asBox(range.getBoundingClientRect()), boxOf(node));
      const isNear = step > 0 ? down > 0 && across > -40 : (down > 0 && across > -250) || (across > 0 && down > -30);
      if (!isNear) continue;
      const blockOf = (each) => closest(each.node, (above) => above.display !== "inline");
      const isSame = (other) =>
        other && !other.owner && blockOf(other) === blockOf(piece) && (other.touches || other.node !== piece.node);
      let far = at;
      while (Math.abs(far - at) < 3 && isSame(tree.pieces[far + step]) && !holds(blockOf(piece), node)) far += step;
      const taken = tree.pieces.slice(Math.min(at, far), Math.max(at, far) + 1);
      const text = tree.text({ start: Math.min(at, far), end: Math.max(at, far) + 1 }, 200);
      if (!/[\p{L}\d]/u.test(text) || (step < 0 && text.length > NAME_CHARS)) continue;
      for (const each of taken) each.owner = control;
      return text;
    }
    return "";
  }

  function hintsOf(control, element, visible) {
    const inside = tree
      .within(control.node)
      .slice(0, 40)
      .filter((node) => node === control.node || !node.isTyped);
    const elements = [
      ...new Set([
        element,
        ...inside.map((each) => each.element),
        ...control.aliases.filter((each) => !each.isTyped).map((each) => each.element),
      ]),
    ];
    let nameWords; // Most controls have no hint to hold against them.
    const known = () => (nameWords ??= new Set([control.name, control.name.toLowerCase()].flatMap(splitWords)));
    const hints = [];
    const addPhrase = (phrase) => {
      const text = shorten(tidy(phrase), HINT_CHARS);
      if (!text || control.name.toLowerCase().includes(text.toLowerCase()) || hints.includes(text)) return;
      const words = splitWords(text);
      if (words.length && !/\d/.test(text) && words.every((word) => known().has(word))) return;
      hints.push(text);
      for (const word of [...words, ...splitWords(text.toLowerCase())]) known().add(word);
    };
    const addWords = (words, limit) => {
      const fresh = [...new Set(words)].filter((word) => !known().has(word)).slice(0, limit);
      if (fresh.length) hints.push(fresh.join(" "));
      for (const word of fresh) known().add(word);
    };

    addPhrase(visible);
    if (element.localName === "input" && INPUT_TYPES.includes(element.type)) addWords(splitWords(element.type), 2);
    addPhrase(placeholderOf(element));
    const wrapper =
      control.node.parent?.children.length === 1 && control.node.parent.chars === control.node.chars
        ? [control.node.parent.element]
        : [];
    for (const each of [...elements, ...wrapper].filter((one) => one.matches(HAS_TOOLTIP)))
      for (const name of TOOLTIPS) addPhrase(each.getAttribute(name)?.replace(TOOLTIP_MARKUP, " "));
    if (element.localName === "select")
      addPhrase(
        [...element.options]
          .slice(0, 4)
          .map((option) => tidy(option.label))
          .filter(Boolean)
          .join(", "),
      );
    addWords(
      inside.flatMap((node) => iconWords(node, hasLetters(control.name))),
      4,
    );
    control.isTold = hints.some(hasLetters);

    if (!hasLetters(control.name) && !hasLetters(visible) && !(/\d/.test(control.name) && control.node.chars)) {
      const attributes = [...TEST_IDS, "id", "name", "class"].flatMap((name) =>
        elements.slice(0, 4).map((each) => each.getAttribute(name)),
      );
      addWords(attributes.flatMap(identifierWords), 4);
      const files = inside.map((each) =>
        each.element.matches("img, input") ? each.element.getAttribute("src") : backgroundUrl(each.style),
      );
      addWords(files.map(lastPiece).flatMap(identifierWords), 4);
      const url = control.target && new URL(control.target);
      const elsewhere = url && url.host !== parsedUrl("")?.host && (url.host || url.protocol);
      if (url)
        addWords(
          identifierWords(
            elsewhere ? elsewhere.replace(/\.\w+$|:\d*$/, "") : url.hash.replace(/\W/g, " ") || lastPiece(url.href),
          ),
          4,
        );
    }
    let room = ALL_HINTS_CHARS;
    const kept = hints.filter((hint) => hint.length <= room && (room -= hint.length) >= 0);
    const colour =
      ["button", "link", "clickable"].includes(control.role) &&
      boxOf(control.node)[3] < 100 &&
      colourWord(control.node.style.backgroundColor);
    return colour && !known().has(colour) ? [...kept, colour] : kept;
  }

  const placeholderOf = (element) =>
    tidy(
      ["placeholder", "aria-placeholder", "data-placeholder"].map((name) => element.getAttribute(name)).find(Boolean),
    );

  for (const control of controls) {
    const element = control.field ?? control.node.element;
    const role = (control.role = roleOf(element));
    const isField = holdsInput(element);
    const isMine = (piece) => piece.owner === control;
    const shown =
      [control.node, ...(control.labels ?? [])].map((node) => tree.text(node, NAME_CHARS, isMine)).find(Boolean) ?? "";
    const visible = element.matches("input:is([type=button], [type=submit], [type=reset])")
      ? tidy(element.value)
      : shown;
    // A tree's item holds its whole branch.
    const holdsOthers =
      role === "treeitem" && tree.pieces.slice(control.node.start, control.node.end).some((piece) => !isMine(piece));
    let name = accessibleName(element, !isField && !holdsOthers && role !== "combobox") || visible;
    if (!name && (isField || /checkbox|radio|switch|combobox|slider/.test(role)))
      name = textBeside(control, role) || placeholderOf(element);
    control.name = shorten(name.replace(/^[|·•] | [|·•]$/g, ""), NAME_CHARS);
    control.visible = visible;
    control.state = stateOf(element, role);
    control.target = targetOf(control);
    const squeezed = (text) => text.replace(/\s/g, "").toLowerCase();
    control.hints = hintsOf(
      control,
      element,
      squeezed(control.name).includes(squeezed(shorten(visible, HINT_CHARS))) ? "" : visible,
    );
  }
  dropFallbackTargets(controls);
}
