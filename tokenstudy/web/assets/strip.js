// One tokenizer's pieces: drawing them, lighting some, and reaching them by mouse, touch and keyboard.

import { hasRightToLeft, marksAround } from "./direction.js";
import { make } from "./dom.js";
import { coloursOf } from "./items.js";
import { piece, spelled } from "./labels.js";

const LINE_BREAK = { key: "\n" };
let strips = 0;

export class Strip {
  items = [];
  #drawn = []; // `{key, node}` for each child of the element
  #nodes = []; // by item
  #lit = [];
  #changed = null;
  #current = null;
  #currentId = `current-piece-${strips++}`;

  /** `onPoint(item)` hears which item is pointed at, or null. `onOpen(item)` hears which is opened. */
  constructor(name, onPoint, onOpen) {
    const attributes = { "aria-label": `Pieces of ${name}`, "aria-describedby": "keys", tabindex: 0 };
    this.element = make("div", { class: "strip", role: "listbox", "aria-orientation": "horizontal", ...attributes });
    const under = (event) => this.#nodes.indexOf(event.target);
    const on = (type, listener) => this.element.addEventListener(type, listener);
    const point = (at) => {
      this.#select(at);
      onPoint(this.items[at]);
    };
    on("pointerover", (event) => under(event) >= 0 && onPoint(this.items[under(event)]));
    // A finger leaves as soon as it lifts, and its light should stay.
    on("pointerleave", (event) => event.pointerType === "mouse" && onPoint(null));
    on("click", (event) => {
      if (under(event) < 0) return;
      point(under(event));
      onOpen(this.items[under(event)], false);
    });
    on("focus", () => this.items.length && this.element.matches(":focus-visible") && point(this.#current ?? 0));
    on("blur", () => onPoint(null));
    on("keydown", (event) => {
      if (!this.items.length || event.altKey || event.ctrlKey || event.metaKey) return;
      const next = this.#after(event.key);
      if (next !== undefined) point(Math.max(0, Math.min(next, this.items.length - 1)));
      else if (event.key === "Enter" || event.key === " ") onOpen(this.items[this.#current ?? 0], true);
      else return;
      this.#nodes[this.#current]?.scrollIntoView({ block: "nearest" });
      event.preventDefault();
    });
  }

  /** Only what lies between the unchanged start and the unchanged end is made anew. */
  show(items) {
    this.light(null);
    this.#select(null);
    const [wanted, old] = [layOut(items), this.#drawn];
    const most = Math.min(wanted.length, old.length);
    let [head, tail] = [0, 0];
    while (head < most && wanted[head].key === old[head].key) head++;
    while (head + tail < most && wanted.at(-1 - tail).key === old.at(-1 - tail).key) tail++;
    if (head + tail === 0) this.element.replaceChildren();
    else for (const { node } of old.slice(head, old.length - tail)) node.remove();
    const added = document.createDocumentFragment();
    this.#nodes = [];
    this.#drawn = wanted.map((part, at) => {
      const kept = at < head ? old[at] : at >= wanted.length - tail ? old[at - wanted.length + old.length] : null;
      const drawn = kept ?? { key: part.key, node: added.appendChild(nodeOf(part)) };
      if (part.item) this.#nodes.push(drawn.node);
      return drawn;
    });
    this.element.insertBefore(added, tail ? old[old.length - tail].node : null);
    if (head < Math.max(wanted.length, old.length)) {
      this.#changed = this.#nodes[Math.min(wanted.slice(0, head).filter((part) => part.item).length, items.length - 1)];
    }
    this.element.hidden = !items.length;
    this.items = items;
  }

  /** Lights `pointed` and whatever shares a character with it, and scrolls to that if it is another strip's. */
  light(pointed) {
    for (const node of this.#lit) node.classList.remove("lit");
    this.#lit = pointed ? this.#nodes.filter((_, at) => shares(this.items[at], pointed)) : [];
    for (const node of this.#lit) node.classList.add("lit");
    if (this.#lit.length && !this.items.includes(pointed)) this.#reveal(this.#lit[0]);
  }

  /** Scrolls to where the last text differed from the one before, which is where the user types. */
  revealChange() {
    if (this.#changed?.isConnected) this.#reveal(this.#changed);
    this.#changed = null;
  }

  /** Within the strip alone. The page stays where it is. */
  #reveal({ offsetTop, offsetHeight }) {
    const { scrollTop, clientHeight } = this.element;
    if (offsetTop < scrollTop || offsetTop + offsetHeight > scrollTop + clientHeight) {
      this.element.scrollTop = offsetTop - (clientHeight - offsetHeight) / 2;
    }
  }

  #select(at) {
    for (const name of ["id", "aria-selected"]) this.#nodes[this.#current]?.removeAttribute(name);
    this.element.removeAttribute("aria-activedescendant");
    this.#current = at;
    if (at === null) return;
    this.#nodes[at].id = this.#currentId;
    this.#nodes[at].setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", this.#currentId);
  }

  /** Where a key leads. Right is always onward in the text, so that no piece of a mixed line is out of reach. */
  #after(key) {
    const at = this.#current ?? -1;
    if (key === "ArrowDown" || key === "ArrowUp") return this.#inNextRow(Math.max(at, 0), key === "ArrowDown" ? 1 : -1);
    return { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: this.items.length - 1 }[key];
  }

  #inNextRow(from, step) {
    const apart = (a, b) => Math.abs(this.#nodes[a].offsetTop - this.#nodes[b].offsetTop) > 12;
    const distance = (at) => Math.abs(this.#nodes[at].offsetLeft - this.#nodes[from].offsetLeft);
    let first = from;
    while (this.#nodes[first] && !apart(first, from)) first += step;
    let best = this.#nodes[first] ? first : from;
    for (let at = first; this.#nodes[at] && !apart(at, first); at += step) if (distance(at) < distance(best)) best = at;
    return best;
  }
}

function shares(item, pointed) {
  if (item === pointed) return true;
  return Boolean(item.span && pointed.span) && item.span[0] < pointed.span[1] && pointed.span[0] < item.span[1];
}

/** The items, with the line breaks and the marks of direction between them. Equal keys are drawn the same. */
function layOut(items) {
  const [colours, sources] = [coloursOf(items), items.map((item) => item.source)];
  const marks = sources.some(hasRightToLeft) ? marksAround(sources) : null;
  const parts = [];
  items.forEach((item, at) => {
    const ends = item.label.includes("\n");
    // A tokenizer that turns a line break into a space gives it to the next word.
    if (!ends && /^\s*\n/.test(item.source) && parts.length && parts.at(-1) !== LINE_BREAK) parts.push(LINE_BREAK);
    if (marks?.[at][0]) parts.push({ key: marks[at][0] });
    parts.push({ key: `${colours[at]} ${item.sort} ${item.id} ${item.lost} ${item.label}`, item, colour: colours[at] });
    if (marks?.[at][1]) parts.push({ key: marks[at][1] });
    if (ends) parts.push(LINE_BREAK);
  });
  return parts;
}

function nodeOf(part) {
  if (part === LINE_BREAK) return make("br", { "aria-hidden": "true" });
  if (!part.item) return document.createTextNode(part.key);
  const { label, sort, id, lost } = part.item;
  const node = piece({ label, sort: `${sort} colour-${part.colour}`, id });
  node.setAttribute("role", "option");
  if (lost || sort.startsWith("unknown")) {
    const fate = sort.startsWith("unknown") ? "unknown" : `loses ${spelled(lost)}`;
    node.setAttribute("aria-label", `${spelled(label)}${id === null ? "" : ` ${id}`}, ${fate}`);
  }
  return node;
}
