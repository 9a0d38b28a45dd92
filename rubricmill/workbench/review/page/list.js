// The records on the left, fetched a page at a time.
import { ask } from "./api.js";
import { byId, count, element, fill, pill } from "./dom.js";

const FACETS = ["outcome", "source", "domain"];
const MILLISECONDS_OF_TYPING = 200;
const TONES = { kept: "kept", pending: "pending", dropped: "" };

export const outcomePill = (record) => pill(record.outcome, TONES[record.status]);
const keyOf = (record) => JSON.stringify([record.source, record.file, record.source_row]);

export class List {
  records = [];
  current = null;
  #total = 0;
  #turn = 0;
  #fetching = null;
  #form = byId("filters");
  #items = byId("records");

  /** `mayLeave` says whether the open record can be left with nothing lost. */
  constructor(opened, mayLeave, failed) {
    this.opened = opened;
    this.mayLeave = mayLeave;
    this.failed = failed;
    let typing, viewWasChosen;
    this.#form.addEventListener("input", ({ target }) => {
      viewWasChosen ||= target.name === "view";
      // Someone who looks for a record means every record, unless they have said otherwise.
      if (!viewWasChosen && ["words", "outcome"].includes(target.name)) this.#form.view.value = "all";
      clearTimeout(typing);
      typing = setTimeout(() => this.load(), target.name === "words" ? MILLISECONDS_OF_TYPING : 0);
    });
    this.#form.addEventListener("change", ({ target }) => target.name !== "words" && target.blur());
    this.#items.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#items;
      if (scrollHeight - scrollTop < 2 * clientHeight) this.#more();
    });
  }

  offer(facets) {
    for (const name of FACETS) {
      const select = this.#form[name];
      const chosen = select.value;
      const options = (facets[name] ?? []).map(([value, n]) => new Option(`${value} (${count(n)})`, value));
      fill(select, select.options[0], options);
      select.value = options.some((option) => option.value === chosen) ? chosen : "";
    }
  }

  showAll() {
    this.#form.view.value = "all";
  }

  /** The list stays as it is, whether or not the record is in it. */
  async openById(id) {
    const { records } = await ask(`records?${new URLSearchParams({ words: id })}`);
    const found = records.filter((record) => record.id === id).sort((a, b) => b.is_own - a.is_own)[0];
    if (found) await this.open(this.records.find((record) => keyOf(record) === keyOf(found)) ?? found);
  }

  /** With `stay`, the record that is open stays open, wherever it now stands in the list. */
  async load(stay = false) {
    this.#turn += 1;
    this.#fetching = null;
    byId("found").textContent = "Searching…";
    if (!(await this.#more(true))) return;
    const before = this.current;
    const same = stay && before && this.records.find((record) => keyOf(record) === keyOf(before));
    if (stay && before) this.#mark(same || before);
    else await this.open(this.records[0] ?? null);
  }

  async step(by) {
    const place = this.records.indexOf(this.current) + by;
    if (place >= this.records.length) await this.#more();
    if (this.records[place]) await this.open(this.records[place]);
  }

  async open(record) {
    if (!(await this.mayLeave())) return;
    this.#mark(record);
    await this.opened(record);
  }

  show(record, decision) {
    const place = this.records.findIndex((each) => keyOf(each) === keyOf(record));
    if (place >= 0) this.#items.children[place].replaceWith(this.#item(Object.assign(this.records[place], { decision })));
  }

  #mark(record) {
    this.current = record;
    this.#items.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const item = this.#items.children[this.records.indexOf(record)];
    item?.setAttribute("aria-current", "true");
    item?.scrollIntoView({ block: "nearest" });
  }

  #more(afresh = false) {
    if (!afresh && this.records.length >= this.#total) return false;
    return (this.#fetching ??= this.#fetch(afresh));
  }

  async #fetch(afresh) {
    const turn = this.#turn;
    const query = new URLSearchParams(new FormData(this.#form));
    // Rubrics that were decided meanwhile have left the server's list, but not this one.
    const left = query.get("view") === "to_review" ? this.records.filter((each) => each.decision).length : 0;
    query.set("start", afresh ? 0 : this.records.length - left);
    const found = await ask(`records?${query}`).catch(this.failed);
    if (turn !== this.#turn) return false;
    this.#fetching = null;
    if (!found) return false;
    if (afresh) {
      [this.records, this.#total] = [[], found.total];
      fill(this.#items);
      const order = query.get("view") === "to_review" && found.total > 1 ? ", the most doubtful first" : "";
      byId("found").textContent = `${count(found.total)} record${found.total === 1 ? "" : "s"}${order}`;
    }
    const known = new Set(this.records.map(keyOf));
    const fresh = found.records.filter((record) => !known.has(keyOf(record)));
    this.records.push(...fresh);
    this.#items.append(...fresh.map((record) => this.#item(record)));
    return true;
  }

  #item(record) {
    const opening = element("div", { className: "opening" }, record.opening || record.detail || record.file);
    const pills = [outcomePill(record), pill(record.doubt, "warning"), pill(record.decision, record.decision)];
    const item = element("li", { onclick: () => this.open(record) }, opening, element("div", { className: "pills" }, pills));
    if (record === this.current) item.setAttribute("aria-current", "true");
    return item;
  }
}
