// What stands around a control: the text of its row or card, its column, its heading and its landmark.

const [CONTEXT_CHARS, ITEM_CHARS, TITLE_CHARS] = [140, 100, 50];
// More than this is a part of the page, and no row or card.
const [LARGEST_ITEM_CHARS, MOST_ITEM_CONTROLS] = [600, 8];
const HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading], legend, caption, summary";
const ROWS = "tr, [role=row]";
const ITEMS = `${ROWS}, li, article, [role=listitem], [role=article]`;
const DIALOGS = "dialog, [role=dialog], [role=alertdialog]";
const GROUPS =
  "section, form, fieldset, table, ul, [role=group], [role=radiogroup], [role=region], [role=tabpanel], [role=tablist], [role=toolbar], [role=menu], [role=listbox], [role=grid]";
const LANDMARKS = [
  ["dialog", DIALOGS],
  ["navigation", "nav, [role=navigation]"],
  ["footer", "footer:not(:is(article, section, main, dialog, li) *), [role=contentinfo], #footer"],
  ["header", "header:not(:is(article, section, main, dialog, li) *), [role=banner], #header"],
  ["sidebar", "aside, [role=complementary]"],
  ["search", "search, [role=search]"],
];

const kindOf = (node) => `${node.tag} ${node.element.classList[0]}`;
const landmarkOf = (node) =>
  (node.landmark ??= LANDMARKS.find(([, selector]) => node.element.matches(selector))?.[0] ?? "");

// How many of the controls lie in each node.
function countIn(controls) {
  const counts = new Map();
  for (const control of controls)
    for (let at = control.node; at; at = at.parent) counts.set(at, (counts.get(at) ?? 0) + 1);
  return (node) => counts.get(node) ?? 0;
}

function addContexts(tree, controls) {
  const controlsIn = countIn(controls);
  const headings = tree.nodes.filter((node) => node.chars && node.element.matches(HEADINGS));
  const headingsIn = new Map();
  for (const heading of headings)
    for (let at = heading; at; at = at.parent) if (!headingsIn.get(at)?.push(heading)) headingsIn.set(at, [heading]);
  const isHeading = (node) => headingsIn.get(node)?.[0] === node;
  const rankOf = (heading) => +(heading.element.getAttribute("aria-level") ?? heading.tag.match(/^h(\d)/)?.[1] ?? 6);

  const groups = [...groupBy(controls, ({ role, name, hints }) => `${role} ${name || hints.join()}`).values()];
  for (const twins of groups) {
    const places = new Set(twins.map((each) => each.target ?? each));
    for (const control of twins) Object.assign(control, { twins, hasTwin: places.size > 1 });
  }

  const sameWords = groupBy(controls, (control) => control.visible || control.name);
  const isField = (control) => !!control.field || holdsInput(control.node.element);
  const listItemOf = memoized((control) =>
    closest(control.node, (node) => node.tag === "li" && node.chars === control.node.chars),
  );

  // The link that is a row's title tells which row it is. Words that most rows have do not, nor do a control's peers
  // in a menu or a form.
  function tellsAbout(control, other) {
    if (other === control || (isField(other) && isField(control))) return false;
    if (closest(other.node, isHeading) || headingsIn.has(other.node)) return true;
    if (
      sameWords.get(other.visible || other.name).length >
      Math.max(control.hasTwin || other.hasTwin ? 1 : 2, 0.6 * control.twins.length)
    )
      return false;
    if (listItemOf(control) && listItemOf(control).parent === listItemOf(other)?.parent) return false;
    if (control.hasTwin) return true;
    if (isField(other)) return !!closest(other.node, (node) => node.element.matches(ITEMS));
    const isPeer =
      kindOf(other.node) === kindOf(control.node) &&
      kindOf(other.node.parent) === kindOf(control.node.parent) &&
      other.node.parent.tag !== "td";
    return !isPeer && ["link", "clickable"].includes(other.role);
  }

  const isPlain = (piece) => !piece.owner;
  const telling = (control) => (piece) => !piece.owner || tellsAbout(control, piece.owner);
  const hasWords = (text) => /[\p{L}\d]/u.test(text);

  function itemText(node, keep) {
    const heading = headingsIn.get(node)?.[0];
    const title = heading ? tree.text(heading, ITEM_CHARS, keep) : "";
    const rest = tree.text(node, ITEM_CHARS, (piece) => keep(piece) && !(heading && holds(heading, piece.node)));
    const text = shorten(`${title} ${rest}`.replace(/(^|\s)[|·•/,(){}[\]-]+(?=\s|$)/g, "").trim(), ITEM_CHARS);
    return hasWords(text) ? text : "";
  }

  const isRepeated = memoized((node) =>
    node.parent.children.some((other) => other !== node && controlsIn(other) && kindOf(other) === kindOf(node)),
  );

  function nearbyText(control) {
    const { node } = control;
    const keep = telling(control);
    const row = closest(node.parent, (each) => each.element.matches(ROWS));
    if (row && row.chars <= LARGEST_ITEM_CHARS && controlsIn(row) <= 2 * MOST_ITEM_CONTROLS && row.children.length > 1)
      return itemText(row, keep);
    const speaksForItself = hasLetters(control.name) && !control.hasTwin;
    for (let below = node, at = node.parent; at && at.tag !== "body" && !landmarkOf(at); below = at, at = at.parent) {
      if (at.chars - node.chars > LARGEST_ITEM_CHARS / 2 || controlsIn(at) > MOST_ITEM_CONTROLS) break;
      const isProse =
        node.display === "inline" &&
        at.chars > node.chars + ITEM_CHARS &&
        (at.tag === "p" || tree.pieces.slice(at.start, at.end).some((piece) => piece.node === at));
      if (speaksForItself && (isProse || at.element.matches("ul, ol, form, fieldset, section, main"))) break;
      const hasOwnText = hasWords(
        tree.text(
          at,
          ITEM_CHARS,
          (piece) => isPlain(piece) && !(speaksForItself && piece.node.element.closest(HEADINGS)),
        ),
      );
      const isItem = at.element.matches(ITEMS) && !at.element.querySelector("ul, ol");
      // Past a group of controls, text is about the whole page unless a row or a card holds both.
      if (controlsIn(below) > controlsIn(node) && !isItem && !isRepeated(at)) continue;
      const text = (hasOwnText || isItem || (!speaksForItself && controlsIn(at) <= 3)) && itemText(at, keep);
      if (text) return text;
    }
    return "";
  }

  const cellsOf = memoized((row) => {
    let column = 0;
    return row.children.map((cell) => ({ cell, from: column, to: (column += cell.element.colSpan ?? 1) }));
  });
  const headerRowOf = memoized((table) => {
    const isHeader = (cell) => cell.element.matches("th, thead td, [role=columnheader]");
    return tree
      .within(table)
      .find((node) => node.element.matches(ROWS) && node.children.length > 1 && node.children.slice(1).every(isHeader));
  });

  function columnOf(control) {
    const cell = closest(control.node, (each) => each.parent?.element.matches(ROWS));
    const table =
      cell && closest(cell, (each) => each.element.matches("table, [role=table], [role=grid], [role=treegrid]"));
    const header = table && headerRowOf(table);
    if (!header || header === cell.parent) return "";
    const hasTwinInRow = control.twins.length > 1 && control.own && holds(cell, control.own);
    if (control.role === "button" && hasLetters(control.name) && !hasTwinInRow) return "";
    const { from } = cellsOf(cell.parent).find((each) => each.cell === cell);
    const above = cellsOf(header).find((each) => each.from <= from && from < each.to);
    const text = above ? tree.text(above.cell, TITLE_CHARS / 2) : "";
    return /^actions?$/i.test(text) ? "" : text;
  }

  // The children that head what follows them: a heading, or a short wrapper of one.
  const titlesIn = memoized((node) =>
    node.children.filter((child) => {
      const inside = headingsIn.get(child);
      if (!inside || inside[0] === child) return !!inside;
      return (
        inside.length <= 2 &&
        child.chars <= inside[0].chars + 200 &&
        controlsIn(child) <= 4 &&
        !landmarkOf(child) &&
        !child.element.matches(`${ITEMS}, ${GROUPS}, details`) &&
        node.children.filter(
          (other) =>
            headingsIn.has(other) && kindOf(other) === kindOf(child) && other.chars > headingsIn.get(other)[0].chars,
        ).length < 2
      );
    }),
  );

  const labelOf = memoized(({ element }) => {
    const named = element
      .getAttribute("aria-labelledby")
      ?.split(/\s+/)
      .map((id) => tree.byElement.get(element.getRootNode().getElementById(id)));
    return shorten(
      tidy(
        named
          ?.filter(Boolean)
          .map((node) => tree.text(node, TITLE_CHARS))
          .join(" ") || element.getAttribute("aria-label"),
      ),
      TITLE_CHARS,
    );
  });

  // Nearest first, up to the landmark or dialog that holds the control.
  function titlesOf(control) {
    const titles = [];
    const inside = closest(control.node, isHeading) ?? headingsIn.get(control.node)?.[0];
    let rank = inside ? rankOf(inside) : 7;
    for (let branch = control.node, at = branch.parent; at && titles.length < 3; branch = at, at = at.parent) {
      const title = titlesIn(at).findLast(
        (child) =>
          child.index < branch.index &&
          (rankOf(headingsIn.get(child)[0]) < rank || !/^h\d/.test(headingsIn.get(child)[0].tag)),
      );
      const heading = title && headingsIn.get(title)[0];
      if (heading && /^h\d/.test(heading.tag)) rank = rankOf(heading);
      const label = (landmarkOf(at) || at.element.matches(GROUPS)) && labelOf(at);
      const dialogTitle =
        landmarkOf(at) === "dialog" && headingsIn.has(at) && tree.text(headingsIn.get(at)[0], TITLE_CHARS);
      const text = (heading && tree.text(heading, TITLE_CHARS)) || label || dialogTitle;
      if (text && hasWords(text)) titles.push(text);
      if (landmarkOf(at)) break;
    }
    return titles;
  }

  function landmarkWord(control) {
    const nearest = closest(control.node.parent, landmarkOf);
    const footer = nearest && closest(nearest, (node) => ["footer", "dialog"].includes(landmarkOf(node)));
    return nearest ? landmarkOf(footer ?? nearest) : "";
  }

  function compose(control, item, titleCount) {
    const parts = [];
    const isSaid = (text) =>
      control.name.toLowerCase() === text.toLowerCase() ||
      parts.some((part) => part.toLowerCase().includes(text.toLowerCase()));
    const add = (text) => text && !isSaid(text) && parts.push(text);
    add(item);
    add(columnOf(control));
    for (const title of titlesOf(control)
      .filter((title) => !isSaid(title))
      .slice(0, titleCount))
      add(title);
    add(landmarkWord(control));
    const others = parts.slice(1).join(" | ").length;
    if (item && parts[0] === item) parts[0] = shorten(item, Math.max(CONTEXT_CHARS - others - 3, TITLE_CHARS));
    let room = CONTEXT_CHARS + 3;
    return parts.filter((part) => part.length + 3 <= room && (room -= part.length + 3) >= 0);
  }

  // Where no element holds a row, its text is what stands since the twin before.
  function textSince(control, previous) {
    const shared = control.own.parent;
    const start = Math.max(
      shared.start,
      previous && holds(shared, previous.node) ? previous.own.end : 0,
      control.node.start - 12,
    );
    const heading = headingsIn.get(shared)?.findLast((each) => each.start >= start && each.end <= control.node.start);
    const text = tree.text({ start: heading?.start ?? start, end: control.node.start }, ITEM_CHARS, telling(control));
    return hasWords(text) ? text : "";
  }

  for (const twins of groups) {
    const twinsIn = countIn(twins);
    for (const control of twins) {
      if (control.hasTwin) control.own = closest(control.node, (node) => !node.parent || twinsIn(node.parent) > 1);
      const isItem =
        control.own &&
        !landmarkOf(control.own) &&
        control.own.chars <= LARGEST_ITEM_CHARS &&
        controlsIn(control.own) <= 2 * MOST_ITEM_CONTROLS;
      const inCell = isItem && control.own.parent?.element.matches(ROWS);
      control.context = compose(
        control,
        (isItem && !inCell && itemText(control.own, telling(control))) || nearbyText(control),
        1,
      );
    }
    if (!twins[0].hasTwin) continue;
    const previous = new Map(twins.map((control, at) => [control, twins[at - 1]]));
    const attempts = [
      (control) =>
        compose(
          control,
          itemText(control.own, telling(control)) ||
            (control.own.parent ? textSince(control, previous.get(control)) : ""),
          1,
        ),
      (control) => compose(control, nearbyText(control), 3),
      // The only difference may be a button's words, or a link that other rows have too.
      (control) =>
        compose(
          control,
          itemText(control.own, (piece) => piece.owner !== control),
          1,
        ),
    ];
    for (const attempt of attempts) {
      for (const alike of groupBy(twins, (control) => control.context.join()).values()) {
        const contexts = alike.length > 1 ? alike.map(attempt) : [];
        if (new Set(contexts.map(String)).size > 1) alike.forEach((control, at) => (control.context = contexts[at]));
      }
    }
  }
}
