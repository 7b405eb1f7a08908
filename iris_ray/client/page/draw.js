// Draws pictures that the screenshot does not show, on canvases outside the document, from what the page has loaded.
// Chromium's own capture beyond the viewport shrinks the window to one pixel for a moment, which the page sees.

const [LONGEST_SIDE, MOST_ELEMENTS] = [336, 300];

class Unavailable extends Error {}

const picturesOf = (attribute, ids) => ids.map((id) => window[Symbol.for(attribute)]?.pictures.get(id));

function layersOf(element, layers = []) {
  const style = getComputedStyle(element);
  if (layers.length >= MOST_ELEMENTS || style.display === "none" || style.opacity === "0") return layers;
  if (style.visibility === "visible") layers.push({ element, style });
  if (element.localName === "svg" || holdsInput(element)) return layers;
  const children =
    element.localName === "slot"
      ? element.assignedElements({ flatten: true })
      : (element.shadowRoot ?? element).querySelectorAll(element.shadowRoot ? ":host > *" : ":scope > *");
  for (const child of children) layersOf(child, layers);
  return layers;
}

// A canvas that has drawn another site's picture cannot be read.
function isReadable(source) {
  try {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    pen.drawImage(source, 0, 0, 1, 1, 0, 0, 1, 1);
    return !!pen.getImageData(0, 0, 1, 1);
  } catch {
    return false;
  }
}

// A lazy picture is missing, or a stand-in of a few pixels, until the page scrolls to it.
const hasLoaded = (image) => image.complete && Math.max(image.naturalWidth, image.naturalHeight) > 4;

// The addresses of the files that `draw` needs from the browser's memory.
function filesToDraw({ attribute, ids }) {
  const layers = picturesOf(attribute, ids).flatMap((picture) => (picture ? layersOf(picture.element) : []));
  const urls = layers.flatMap(({ element, style }) => [
    element.localName === "img" && hasLoaded(element) && !isReadable(element) && element.currentSrc,
    element.matches("input[type=image]") && element.src,
    backgroundUrl(style),
  ]);
  return [...new Set(urls.filter((url) => url && !url.startsWith("data:")))];
}

// A bitmap is not subject to the page's content security policy, but cannot be made from an SVG.
async function decode(dataUrl) {
  try {
    const [, base64] = dataUrl.match(/^data:image\/(?!svg)[^,]*;base64,(.*)$/s) ?? [];
    if (base64) {
      const [text, bytes] = [atob(base64), new Uint8Array(base64.length)];
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      return await createImageBitmap(new Blob([bytes.subarray(0, text.length)]));
    }
    const image = Object.assign(new Image(), { src: dataUrl });
    await image.decode();
    return image;
  } catch {
    return null;
  }
}

// As `object-fit` and `background-size` place a picture in its box.
function drawFitted(pen, source, [x, y, width, height], size, position) {
  const natural = [
    source.naturalWidth || source.videoWidth || source.width,
    source.naturalHeight || source.videoHeight || source.height,
  ];
  const length = (value, whole) => (value?.endsWith("%") ? (parseFloat(value) * whole) / 100 : parseFloat(value));
  const ratios = [width / natural[0], height / natural[1]];
  const zoom = { cover: Math.max(...ratios), contain: Math.min(...ratios), "scale-down": Math.min(1, ...ratios) }[size];
  const given =
    size === "fill" ? [width, height] : [width, height].map((whole, axis) => length(size.split(" ")[axis], whole));
  const [across, down] = natural.map(
    (side, axis) => given[axis] || side * (zoom || given[1 - axis] / natural[1 - axis] || 1),
  );
  const [left, top] = [width - across, height - down].map((room, axis) => length(position.split(" ")[axis], room) || 0);
  pen.drawImage(source, x + left, y + top, across, down);
}

function outlineOf(shape) {
  const path = new Path2D(shape.localName === "path" ? (shape.getAttribute("d") ?? "") : undefined);
  const value = (name) => shape[name].baseVal.value;
  if (shape.localName === "rect") path.roundRect(...["x", "y", "width", "height"].map(value), Math.max(value("rx"), 0));
  if (shape.localName === "circle") path.arc(value("cx"), value("cy"), Math.max(value("r"), 0), 0, 2 * Math.PI);
  if (shape.localName === "ellipse")
    path.ellipse(value("cx"), value("cy"), Math.max(value("rx"), 0), Math.max(value("ry"), 0), 0, 0, 2 * Math.PI);
  if (shape.localName === "line") for (const end of "12") path.lineTo(value(`x${end}`), value(`y${end}`));
  for (const { x, y } of shape.points ?? []) path.lineTo(x, y);
  if (shape.localName === "polygon") path.closePath();
  return path;
}

// `user` is the <use> that shows this element, and whose colours it inherits.
function drawShape(pen, element, user, depth = 0) {
  const style = getComputedStyle(element);
  const isTemplate =
    ["defs", "clipPath", "mask", "pattern", "marker"].includes(element.localName) ||
    (element.localName === "symbol" && !user);
  if (style.display === "none" || isTemplate || depth > 20) return;
  const referred = (address) => element.getRootNode().getElementById(address.match(/^(?:url\("?)?#([^")]+)/)?.[1]);
  const inherited = (name) => {
    const setter = user && element.closest(`[${name}], [style*="${name}:"]`);
    return !user || (setter && setter.getAttribute(name) !== "currentColor")
      ? style.getPropertyValue(name)
      : getComputedStyle(user).getPropertyValue(setter ? "color" : name);
  };
  const paint = (name) => {
    const stop = inherited(name).startsWith("url") && referred(inherited(name))?.querySelector("stop");
    return stop
      ? getComputedStyle(stop).stopColor
      : /^(none|url)/.test(inherited(name))
        ? "transparent"
        : inherited(name);
  };
  pen.save();
  pen.globalAlpha *= style.opacity;
  const matrix = user ? null : element.getScreenCTM?.();
  if (matrix) pen.setTransform(pen.base.multiply(DOMMatrix.fromMatrix(matrix)));
  else
    for (const {
      matrix: { a, b, c, d, e, f },
    } of element.transform?.baseVal ?? [])
      pen.transform(a, b, c, d, e, f);

  if (element.localName === "use") {
    const shown = referred(element.href.baseVal);
    if (!shown) throw new Unavailable();
    const [view, outer] = [shown.viewBox?.baseVal, element.ownerSVGElement];
    pen.translate(element.x.baseVal.value, element.y.baseVal.value);
    if (view?.width && view.height) {
      const [width, height] = [
        outer.viewBox.baseVal.width || outer.clientWidth,
        outer.viewBox.baseVal.height || outer.clientHeight,
      ];
      const zoom = Math.min(width / view.width, height / view.height);
      pen.transform(
        zoom,
        0,
        0,
        zoom,
        (width - zoom * view.width) / 2 - zoom * view.x,
        (height - zoom * view.height) / 2 - zoom * view.y,
      );
    }
    drawShape(pen, shown, user ?? element, depth + 1);
  } else if (element.localName === "text") {
    Object.assign(pen, { font: fontOf(style), fillStyle: paint("fill"), textBaseline: "alphabetic" });
    const { x, y } = element.getNumberOfChars() ? element.getStartPositionOfChar(0) : {};
    pen.fillText(element.textContent.trim(), x, y);
  } else if (element instanceof SVGGeometryElement) {
    Object.assign(pen, {
      fillStyle: paint("fill"),
      strokeStyle: paint("stroke"),
      lineWidth: parseFloat(inherited("stroke-width")),
    });
    Object.assign(pen, { lineCap: inherited("stroke-linecap"), lineJoin: inherited("stroke-linejoin") });
    pen.fill(outlineOf(element), style.fillRule);
    pen.stroke(outlineOf(element));
  } else for (const child of element.children) drawShape(pen, child, user, depth + 1);
  pen.restore();
}

const fontOf = (style) => `${style.fontStyle} ${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;

function drawWords(pen, element, style, box) {
  const write = (text, look, [x, y, width, height]) => {
    Object.assign(pen, { font: fontOf(look), fillStyle: look.color, textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, x + width / 2, y + height / 2, width);
  };
  for (const child of holdsInput(element) ? [] : element.childNodes) {
    if (child.nodeType !== TEXT_NODE || !child.data.trim()) continue;
    const range = document.createRange();
    range.selectNodeContents(child);
    write(child.data.trim(), style, asBox(range.getBoundingClientRect()));
  }
  // A pseudo-element has no box to ask for, so only a glyph that is its element's whole content can be placed.
  for (const pseudo of element.textContent.trim() ? [] : ["::before", "::after"]) {
    const look = getComputedStyle(element, pseudo);
    const [, glyph] = look.content.match(/^"([^"]+)"/) ?? [];
    if (glyph) write(glyph, look, box);
  }
}

async function drawLayer(pen, { element, style }, imageAt) {
  if (element.ownerSVGElement) return drawShape(pen, element);
  const box = asBox(element.getBoundingClientRect());
  const outline = new Path2D();
  outline.roundRect(
    ...box,
    parseFloat(style.borderTopLeftRadius) * (style.borderTopLeftRadius.endsWith("%") ? box[2] / 100 : 1) || 0,
  );
  pen.save();
  pen.clip(outline);
  const isMasked = style.maskImage && style.maskImage !== "none";
  pen.fillStyle = isMasked ? "transparent" : style.backgroundColor;
  pen.fill(outline);
  if (backgroundUrl(style))
    drawFitted(
      pen,
      await imageAt(backgroundUrl(style)),
      box,
      style.backgroundSize.split(",")[0],
      style.backgroundPosition.split(",")[0],
    );
  if (element.matches("img, canvas, video, input[type=image]")) {
    if (element.localName === "img" && !hasLoaded(element)) throw new Unavailable();
    const source = isReadable(element) ? element : await imageAt(element.currentSrc ?? element.src);
    pen.filter = style.filter;
    drawFitted(pen, source, box, style.objectFit, style.objectPosition);
  }
  Object.assign(pen, { strokeStyle: style.borderTopColor, lineWidth: 2 * parseFloat(style.borderTopWidth) });
  if (parseFloat(style.borderTopWidth) && style.borderTopWidth === style.borderLeftWidth) pen.stroke(outline);
  pen.restore();
  pen.save();
  if (element.localName === "svg") drawShape(pen, element);
  else drawWords(pen, element, style, box);
  pen.restore();
}

async function drawPicture({ element, offset: [left, top, width, height] }, imageAt) {
  const zoom = Math.min(devicePixelRatio, LONGEST_SIDE / Math.max(width, height));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [width, height].map((side) => Math.max(Math.round(side * zoom), 1));
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  const behind = [];
  for (let at = parentOf(element); at; at = parentOf(at)) behind.unshift(getComputedStyle(at).backgroundColor);
  for (pen.fillStyle of ["white", ...behind]) pen.fillRect(0, 0, canvas.width, canvas.height);
  const pixels = () => new Uint32Array(pen.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  const [background] = pixels();

  const { x, y } = element.getBoundingClientRect();
  pen.setTransform((pen.base = new DOMMatrix().scale(zoom).translate(-x - left, -y - top)));
  pen.imageSmoothingQuality = "high";
  for (const layer of layersOf(element)) await drawLayer(pen, layer, imageAt);
  return pixels().some((pixel) => pixel !== background) ? canvas.toDataURL().split(",")[1] : null;
}

// A PNG in base64 for each id, or null where there is nothing true to show. `files` are data URLs by address.
async function draw({ attribute, ids, files }) {
  const decoded = memoized((url) => (url?.startsWith("data:") ? decode(url) : files[url] && decode(files[url])));
  const imageAt = async (url) => (await decoded(url)) ?? Promise.reject(new Unavailable());
  const drawn = [];
  for (const picture of picturesOf(attribute, ids)) {
    try {
      drawn.push(picture ? await drawPicture(picture, imageAt) : null);
    } catch (error) {
      if (!(error instanceof Unavailable || error instanceof DOMException)) throw error;
      drawn.push(null);
    }
  }
  return drawn;
}
