// Edits on their way to the file. Each stays in the browser's storage until the server has confirmed it,
// so a server that dies, or a tab that is closed, loses none.
import { ask } from "./api.js";

const CONFLICT = 409;
const INVALID = 422;
const MILLISECONDS_TO_RETRY = 2000;

export class Outbox {
  /** By storage key: {id, rows, base}, and `refusal` once the server has turned it down for good. */
  entries = new Map();
  problem = null;
  #revisions = new Map();
  #sending = false;

  constructor(place, changed) {
    this.prefix = `rubricmill ${place} `;
    this.own = `${this.prefix}${crypto.randomUUID()} `;
    this.changed = changed;
    for (const [key, stored] of Object.entries(localStorage)) {
      if (key.startsWith(this.prefix)) this.#adopt(key, JSON.parse(stored));
    }
    this.#send();
  }

  /** The revision on which this tab's next edit of the rubric builds. */
  read(id, revision) {
    if (!this.waiting(id)) this.#revisions.set(id, revision);
  }

  revision(id) {
    return this.#revisions.get(id);
  }

  waiting(id) {
    return this.entries.get(this.own + id);
  }

  put(id, rows) {
    this.#store(this.own + id, { id, rows, base: this.#revisions.get(id) });
    this.#send();
  }

  /** Settle a refusal: save over the revision `base`, or with none give the edit up. */
  settle(key, base) {
    const { id, rows } = this.entries.get(key);
    this.#forget(key);
    if (base) this.#store(key, { id, rows, base });
    this.#send();
  }

  /** What an earlier page left unsaved becomes this page's, so that it is shown and built on. */
  #adopt(key, { id, rows, base }) {
    if (this.waiting(id)) return this.#store(key, { id, rows, base });
    this.#store(this.own + id, { id, rows, base });
    this.#revisions.set(id, base);
    localStorage.removeItem(key);
  }

  #store(key, entry) {
    this.entries.set(key, entry);
    localStorage.setItem(key, JSON.stringify(entry));
  }

  #forget(key) {
    this.entries.delete(key);
    localStorage.removeItem(key);
  }

  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    for (let next; (next = [...this.entries].find(([, entry]) => !entry.refusal)); ) {
      queueMicrotask(this.changed);
      await this.#sendOne(...next);
    }
    this.#sending = false;
    queueMicrotask(this.changed);
  }

  async #sendOne(key, entry) {
    try {
      const { revision } = await ask(`prompts/${entry.id}/save`, entry);
      if (key.startsWith(this.own)) this.#revisions.set(entry.id, revision);
      const latest = this.entries.get(key);
      if (latest === entry) this.#forget(key);
      else if (latest) this.#store(key, { ...latest, base: revision });
      this.problem = null;
    } catch (error) {
      const isFinal = error.status === CONFLICT || error.status === INVALID;
      this.problem = isFinal ? null : error.message;
      this.changed();
      if (isFinal) Object.assign(this.entries.get(key) ?? {}, { refusal: error.message, isConflict: error.status === CONFLICT });
      else await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_TO_RETRY));
    }
  }
}
