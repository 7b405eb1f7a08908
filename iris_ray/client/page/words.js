// The words that can be had from class names, ids, addresses and colours.

const ICON_CLASS =
  /^(?:fa|bi|mdi|ti|ri|bx[sl]?|la|pi|ph|uil|ion|lni|zmdi|typcn|feather|lucide|glyphicons?|octicon|dashicons|codicon|anticon|genericon|socicon|eicon|ico|i)[-_]+(.+)|(?:^|[-_])icons?[-_]+(.+)/i;
const wordSet = (words) => new Set(words.split(" "));
const ICON_NOISE = wordSet(
  "icon icons ico svg img fa fas far fab fal fw solid regular light thin duotone brands sharp outline outlined filled fill round rounded line stroke " +
    "xxs xs sm md lg xl xxl small medium large big mini tiny size px spin pulse border inverse stack rotate flip pull fixed width inline block white black " +
    "dark primary secondary default only wrapper wrap container holder inner btn button link text label has with no is js ui font material symbols mui root " +
    "before after tabler sprite symbol base color item nav widget elementor component",
);
const NAME_NOISE = wordSet(
  "a an the of div span el element css sc jsx style styles styled module active hover focus visible hidden flex grid col row items justify center align " +
    "relative absolute static left right top bottom float clearfix mx my mt mb ml mr ms me py pt pb pl pr gap bg full auto none cursor pointer transition " +
    "duration ease opacity shadow group ng wp www com org net html htm php aspx jsp index png jpg jpeg gif webp avif image images form control input field " +
    "content main body ctl widget corner all state overflow object cover lazy lazyload lazyloaded loaded responsive fluid attachment",
);

function splitWords(text) {
  const words = text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .toLowerCase()
    .split(/[^\p{L}\d]+/u);
  return words
    .map((word) => word.replace(/^(\p{L}{3,})\d{1,2}$/u, "$1"))
    .filter((word) => word && word.length < 20 && !/\d/.test(word));
}

// Build tools add hashes, such as `kXaZpq` and `Button_close__3fQ9z`, and utility classes, such as `hover:w-4`.
function identifierWords(text) {
  const isHash = (part) =>
    /\d[a-z]|[a-z]\d+[A-Z]/i.test(part) ||
    /[A-Z][a-z]?[A-Z]/.test(part.replace(/^[A-Z]+$/, "")) ||
    /^[^aeiouy]{4,}$/i.test(part);
  const names = (text ?? "")
    .split(/\s+/)
    .filter((name) => !/[:[/]|^(css|sc|jsx|svelte|text|bg|border|font|rounded)-/.test(name));
  const parts = names.flatMap((name) => name.split(/[-_.]+/)).filter((part) => !isHash(part));
  return parts.flatMap(splitWords).filter((word) => word.length > 2 && !ICON_NOISE.has(word) && !NAME_NOISE.has(word));
}

function parsedUrl(address) {
  try {
    return new URL(address, document.baseURI);
  } catch {
    return null;
  }
}

function lastPiece(address) {
  const url = address && parsedUrl(address);
  if (!url || /^(data|blob|javascript|cid):/.test(url.protocol)) return "";
  const piece = url.pathname.split("/").filter(Boolean).at(-1) ?? "";
  try {
    return decodeURIComponent(piece).replace(/\.\w{2,4}$/, "");
  } catch {
    return piece;
  }
}

function iconWords(node, isNamed) {
  const { element } = node;
  if (!element.hasAttributes() && !isLigature(node)) return [];
  const names = ["data-icon", "data-lucide", "data-feather", "icon"].map((name) =>
    element.getAttribute(name)?.split(":").at(-1),
  );
  if (node.tag === "use")
    names.push((element.getAttribute("href") ?? element.getAttribute("xlink:href"))?.split("#")[1]);
  if (node.tag.endsWith("-icon")) names.push(element.getAttribute("name"));
  if (node.tag === "svg") names.push(element.getAttribute("data-testid"));
  if (!node.mute && isLigature(node)) names.push(element.textContent);
  for (const name of element.classList) {
    const [, ofSet, ofIcon] = name.replace(/^icon(?=[A-Z])/, "icon-").match(ICON_CLASS) ?? [];
    // `menu-icon` may tell what the icon shows or only where it is, so it is a last resort.
    const words = ofSet ?? ofIcon ?? (!isNamed && name.match(/([a-z]+)(?:[-_]+i|I)con$/i)?.[1]);
    // On an element with words, `icon-left` says where the icon stands.
    if (words && !(node.chars && /^(left|right|top|bottom|start|end)$|position|align/.test(words)))
      names.push(words.replace(/__.*/, ""));
  }
  return names
    .filter((name) => name && name.length < 60)
    .flatMap(splitWords)
    .filter((word) => (word.length > 2 || ["x", "up", "tv", "ok", "on", "in"].includes(word)) && !ICON_NOISE.has(word));
}

// The canvas turns any CSS colour, such as oklch(), into RGB.
const rgbaOf = memoized((colour) => {
  const plain = colour.match(/^rgba?\((\d+), (\d+), (\d+)(?:, ([\d.]+))?\)$/);
  if (plain) return [+plain[1], +plain[2], +plain[3], +(plain[4] ?? 1)];
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = pen.getImageData(0, 0, 1, 1).data;
  return [red, green, blue, alpha / 255];
});

function colourWord(colour) {
  const [red, green, blue, alpha] = rgbaOf(colour);
  const [most, least] = [Math.max(red, green, blue), Math.min(red, green, blue)];
  const chroma = most - least;
  if (alpha < 0.6 || chroma < 60) return "";
  const sixths =
    most === red ? (green - blue) / chroma : most === green ? 2 + (blue - red) / chroma : 4 + (red - green) / chroma;
  const hue = (60 * sixths + 360) % 360;
  const [, word] = [
    [14, "red"],
    [42, "orange"],
    [68, "yellow"],
    [172, "green"],
    [252, "blue"],
    [305, "purple"],
    [342, "pink"],
    [360, "red"],
  ].find(([end]) => hue < end);
  if (word === "orange" && most < 170) return "brown";
  return word === "red" && least > 160 ? "pink" : word;
}
