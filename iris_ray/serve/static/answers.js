// What an answer and a label say, as the page shows them. An option is its name, and NONE is "none of these".

export const NONE = null;

/** The options, best first, each {option, title, expected, share}. With "none of these" the shares sum to 1. */
export function ranking(answer) {
  if (answer.type === "text") return [];
  const applies = 1 - (answer.null_probability ?? 0);
  const rows = Object.entries(answer.probabilities ?? { true: answer.noul, false: 1 - answer.noul }).map(([option, p]) => {
    const expected = answer.type === "noul" ? { true: "yes", false: "no" }[option] : option;
    return { option, title: expected, expected, share: p * applies };
  });
  return rows.sort((a, b) => b.share - a.share || (b.option === answer.choice) - (a.option === answer.choice));
}

export const isEmpty = (answer) => answer.choice === "" && !Object.keys(answer.probabilities).length;

/** The label which says that the answer was right. */
export function givenAnswer(answer) {
  if (answer.type === "choice") return answer.abstained ? NONE : answer.choice;
  return answer.type === "text" ? answer.text : ranking(answer)[0].expected;
}

export function verdict(answer) {
  if (answer.type === "text") return `“${answer.text}”`;
  if (answer.type === "noul") return answer.noul >= 0.5 ? "Yes" : "No";
  if (answer.type === "score") return `Score ${answer.score.toFixed(2)}`;
  if (isEmpty(answer)) return "None of these: no item matches";
  if (answer.abstained) return `None of these. The closest is ${answer.choice}`;
  const ties = answer.ties.slice(0, 5).join(", ") + (answer.ties.length > 5 ? ", …" : "");
  return `Pick: ${answer.choice}${ties && `, identical to ${ties}`}`;
}

/** The `expected` of each card that a label names. A label is a name, a list, a map of shares, or a score. */
export function marks(label, answer) {
  if (label === undefined) return [];
  const name = (each) => {
    const text = typeof each === "boolean" ? (each ? "True" : "False") : String(each);
    return answer.type === "noul" ? (/^(yes|true)$/i.test(text) ? "yes" : "no") : text;
  };
  if (label === null) return [NONE];
  if (Array.isArray(label)) return label.length ? label.map(name) : [NONE];
  if (typeof label === "object") {
    const given = Object.entries(label).filter(([, p]) => p > 0);
    const total = given.reduce((sum, [, p]) => sum + p, 0);
    return [...given.map(([each]) => name(each)), ...(total < 0.999 ? [NONE] : [])];
  }
  return answer.type === "score" && typeof label === "number" ? [...new Set([Math.floor(label), Math.ceil(label)])].map(name) : [name(label)];
}

export const labelText = (names) => names.map((each) => (each === NONE ? "none of these" : each)).join(", ");
