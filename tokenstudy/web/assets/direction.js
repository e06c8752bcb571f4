// Puts pieces in reading order. To a browser each is a box with no direction, so invisible marks go between them.

const [LEFT_MARK, RIGHT_MARK, START_NUMBER, END_NUMBER] = ["\u200e", "\u200f", "\u2066", "\u2069"];
// Unicode's blocks for scripts that are written from the right.
const FROM_RIGHT = /[\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

export const hasRightToLeft = (text) => FROM_RIGHT.test(text);

/** `left`, `right`, `number`, or null for a text that takes the direction of its neighbours. */
export function directionOf(text) {
  const letter = text.match(/[\p{L}\p{M}]/u)?.[0];
  if (letter) return FROM_RIGHT.test(letter) ? "right" : /[\u0300-\u036f\ufe00-\ufe0f]/.test(letter) ? null : "left";
  return /\p{Nd}/u.test(text) ? "number" : null;
}

/**
 * The marks that go before and after each of these texts.
 *
 * A number that is cut into several pieces runs from the left in any script, with the separators inside it.
 */
export function marksAround(texts) {
  const directions = texts.map(directionOf);
  const inNumber = (at) =>
    directions[at] === "number" ||
    (/^[.,:/\u066b\u066c]$/.test(texts[at]) && directions[at - 1] === "number" && directions[at + 1] === "number");
  const joins = (at) => at > 0 && inNumber(at - 1) && inNumber(at) && !/\s/.test(texts[at - 1].at(-1) + texts[at][0]);
  let last = null;
  return directions.map((direction, at) => {
    const mark = { left: LEFT_MARK, right: RIGHT_MARK }[direction];
    let marks = [mark ?? "", mark ?? ""];
    // A number carries on the direction of the letters before it.
    if (inNumber(at)) marks = [joins(at) ? "" : START_NUMBER, joins(at + 1) ? "" : END_NUMBER + (last ?? "")];
    last = texts[at].includes("\n") ? null : (mark ?? last);
    return marks;
  });
}
