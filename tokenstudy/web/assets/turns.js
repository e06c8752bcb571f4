// The editor of a conversation. It changes `turns` in place, and then calls `changed`.

import { ROLES } from "./address.js";
import { button, byId, fill, make } from "./dom.js";

export function showTurns(turns, changed) {
  function redraw(focusAt) {
    showTurns(turns, changed);
    byId("turns").querySelectorAll("textarea")[focusAt].focus();
    changed();
  }

  function row(turn, at) {
    const edit = (key) => (event) => {
      turn[key] = event.target.value;
      changed();
    };
    const options = ROLES.map((role) => make("option", { selected: role === turn.role }, role));
    const typing = { dir: "auto", rows: 1, spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
    const remove = () => {
      turns.splice(at, 1);
      redraw(Math.max(at - 1, 0));
    };
    return make("div", { class: "turn" },
      make("select", { "aria-label": `Role of turn ${at + 1}`, onchange: edit("role") }, options),
      make("textarea", { "aria-label": `Turn ${at + 1}`, oninput: edit("content"), ...typing }, turn.content),
      button("×", remove, { "aria-label": `Remove turn ${at + 1}`, title: "Remove", disabled: turns.length === 1 }));
  }

  fill(byId("turns"), turns.map(row));
  byId("add-turn").onclick = () => {
    turns.push({ role: turns.at(-1).role === "user" ? "assistant" : "user", content: "" });
    redraw(turns.length - 1);
  };
}
