// Boxes as people have them: JSON from Playwright or the DOM, or lines typed or saved from a spreadsheet.

const NUMBER = String.raw`"?([-+]?(?:\d+\.?\d*|\.\d+))"?`;
const LINE = new RegExp(`^[\\s[(]*${Array(4).fill(NUMBER).join(String.raw`[\s,;|]+`)}[\\])]*(?:[\\s,;|]+(.*))?$`);
const COMMA_DECIMALS = /^\s*(?:[-+]?\d+(?:,\d+)?\s*[;\t]\s*){3}[-+]?\d+(?:,\d+)?/;
const HEADER = /^\W*(x|left)\W+(y|top)\W+(w|width)\W+(h|height)\b/i;

/** Gives [{name, box, label}]. */
export function parseBoxes(text) {
  let parsed;
  try {
    parsed = JSON.parse(text.trim());
  } catch (error) {
    if (/^\s*(\{|\[\s*[[{])/.test(text)) throw new Error(`The boxes are not valid JSON: ${error.message}`);
  }
  const isMany = parsed && typeof parsed === "object" && !Number.isFinite(parsed[0]);
  return isMany ? fromJson("x" in parsed || "box" in parsed ? [parsed] : parsed) : fromLines(text);
}

function fromJson(given) {
  return Object.entries(given).map(([key, value], index) => {
    const name = Array.isArray(given) ? String(index + 1) : key;
    const where = value?.box ?? value ?? {};
    const box = Array.isArray(where) ? where.slice(0, 4) : [where.x ?? where.left, where.y ?? where.top, where.width ?? where.w, where.height ?? where.h];
    if (box.length < 4 || !box.every(Number.isFinite)) throw new Error(`Box ${name} needs four numbers: x, y, width and height.`);
    return { name, box, label: String(value.label ?? value.text ?? value.name ?? value[4] ?? "") };
  });
}

function fromLines(text) {
  const lines = text.split(/\r\n?|\n/);
  const boxes = [];
  for (const [index, line] of lines.entries()) {
    const found = line.replace(COMMA_DECIMALS, (numbers) => numbers.replaceAll(",", ".")).match(LINE);
    if (found) {
      const label = (found[5] ?? "").trim().replace(/^"(.*)"$/, (_, quoted) => quoted.replaceAll('""', '"'));
      boxes.push({ name: String(boxes.length + 1), box: found.slice(1, 5).map(Number), label });
    } else if (/[^\s,;|]/.test(line) && (boxes.length || !lines.slice(index).some((each) => HEADER.test(each)))) {
      throw new Error(`Line ${index + 1} of the boxes should start with x, y, width and height.`);
    }
  }
  return boxes;
}
