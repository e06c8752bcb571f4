// Questions to the server, and the rule that a late answer never replaces a newer one.

const PATIENCE_MS = 250;

/** Never rejects: a failure comes back as `{error}`, as the server's own refusals do. */
export async function ask(name, question = {}, signal = null) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(question), signal });
    const isJson = response.headers.get("Content-Type") === "application/json";
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The server does not answer. Is “tokenstudy serve” still running?" };
  }
}

/**
 * A series of questions in which only the newest matters.
 *
 * One is out at a time, and those that are overtaken while they wait are never sent. So fast typing builds no queue.
 * If the one that is out takes long, it is given up.
 */
export class Newest {
  #out = null;
  #next = null;
  #patience = null;

  /** `show(answer, isLast)` is called unless a later question has been sent by then. */
  ask(name, question, show) {
    this.#next = { name, question, show };
    if (this.#out) this.#patience ??= setTimeout(() => this.#send(), PATIENCE_MS);
    else this.#send();
  }

  cancel() {
    clearTimeout(this.#patience);
    this.#out?.abort();
    this.#out = this.#next = this.#patience = null;
  }

  async #send() {
    const { name, question, show } = this.#next;
    this.cancel();
    const ours = (this.#out = new AbortController());
    const answer = await ask(name, question, ours.signal);
    if (this.#out !== ours) return;
    this.#out = null;
    const isLast = !this.#next;
    if (!isLast) this.#send();
    show(answer, isLast);
  }
}
