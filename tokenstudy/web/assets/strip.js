// One tokenizer's pieces: drawing them, lighting some, and reaching them by mouse, touch and keyboard.

import { draw, layOut } from "./blocks.js";
import { make } from "./dom.js";

const ALWAYS_DRAWN = 250; // pieces; of a longer cut, a picture of the whole page lacks what is out of sight
let strips = 0;

export class Strip {
  items = [];
  #blocks = [];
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

  show(items) {
    this.light(null);
    this.#select(null);
    const blocks = layOut(items);
    this.#changed = draw(this.element, this.#blocks, blocks) ?? this.#changed;
    this.#blocks = blocks;
    this.#nodes = [];
    for (const { parts } of blocks) for (const { item, node } of parts) if (item) this.#nodes.push(node);
    this.element.classList.toggle("long", items.length > ALWAYS_DRAWN);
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
  #reveal(node) {
    const [inner, outer] = [node.getBoundingClientRect(), this.element.getBoundingClientRect()];
    if (inner.top >= outer.top && inner.bottom <= outer.bottom) return;
    this.element.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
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
    const box = (at) => this.#nodes[at].getBoundingClientRect();
    const apart = (a, b) => Math.abs(box(a).top - box(b).top) > box(a).height / 2;
    const distance = (at) => Math.abs(box(at).left - box(from).left);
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
