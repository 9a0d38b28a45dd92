// The rubric that is open: its rows, the cursor, and what each key does to them.
import { ask } from "./api.js";
import * as changes from "./changes.js";
import { element, fill, notice, pill, quiet } from "./dom.js";
import { grid, order } from "./grid.js";

const WEIGHT_STEP = 0.1;
const WITHDRAWN = "The edits are withdrawn. The next build brings back the rubric that it would have had without them.";
const OUTCOMES = {
  approved: "The next build uses it as it stands here.",
  edited: "The next build tests it, and uses it as it stands here even if it fails.",
  rejected: "The next build drops this prompt.",
};

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export class Review {
  view = element("div", { id: "rubric" });
  #editor = null;
  #problem = null;

  /** `saved` is called with the rows before and after each change, and the decision that they amount to. */
  constructor(id, rubric, saved, keyed, earlier) {
    Object.assign(this, { id, rubric, saved, keyed, rows: rubric.rows, tried: rubric.tried });
    this.cursor = order(this.rows)[0];
    this.#problem = this.tried.problem;
    if (earlier?.id === id) {
      // Keys that are already on their way must meet the criterion that they were meant for, or none.
      const textAt = ({ rows }, at) => rows[at]?.criterion || rows[at]?.dropped;
      this.cursor = order(this.rows).find((at) => textAt(this, at) === textAt(earlier, earlier.cursor));
      if (changes.meaningOf(earlier.rows) !== changes.meaningOf(this.rows)) this.#problem ??= "this rubric has just been changed by a build, or by someone else.";
    }
    this.#draw();
  }

  get isEditing() {
    return this.#editor !== null;
  }

  say(problem) {
    this.#problem = problem;
    this.#draw();
  }

  move(by) {
    const places = order(this.rows);
    this.#select(places[places.indexOf(this.cursor) + by] ?? this.cursor);
  }

  decide = (decision) => this.apply(changes.decided(this.rows, decision));
  withdraw = () => this.apply(this.rubric.built_rows);
  nextTier = () => this.#onLive(() => this.apply(changes.nextTier(this.rows, this.cursor, this.rubric.tier_weights)));
  nextKind = () => this.#onLive(() => this.apply(changes.nextKind(this.rows, this.cursor)));
  toggle = () => this.cursor !== undefined && this.apply(changes.removedOrRestored(this.rows, this.cursor));

  nudge(steps) {
    return this.#onLive(() => {
      const weight = Math.max(WEIGHT_STEP, this.#weight + steps * WEIGHT_STEP);
      return this.apply(changes.weighted(this.rows, this.cursor, String(+weight.toFixed(3))));
    });
  }

  reword() {
    const change = (text) => changes.reworded(this.rows, this.cursor, text);
    this.#onLive(() => this.#edit("The criterion", this.rows[this.cursor].criterion, change));
  }

  reweight() {
    const change = (text) => changes.weighted(this.rows, this.cursor, text);
    this.#onLive(() => this.#edit("Its weight", String(this.#weight), change, { live: true }));
  }

  add() {
    this.#edit("A new criterion", "", (text) => changes.added(this.rows, text, this.rubric.tier_weights), { below: true });
  }

  note() {
    const change = (text) => changes.noted(this.rows, text);
    this.#edit("A note on this rubric", changes.noteOf(this.rows), change, { below: true, mayBeEmpty: true });
  }

  /** Take these rows, unless the build would refuse them. */
  async apply(rows, { isUndo = false } = {}) {
    const tried = await this.#try(rows);
    if (tried) {
      const before = this.rows;
      if (rows.length > before.length || !order(rows).includes(this.cursor)) this.cursor = order(rows).findLast((at) => rows[at].criterion);
      Object.assign(this, { rows, tried });
      this.#editor = null;
      this.saved(isUndo ? null : before, rows, tried.decision ?? null);
    }
    this.#select(this.cursor);
    return Boolean(tried);
  }

  /** Close the editor. What was typed is kept, unless the user has cancelled it or it cannot be used. */
  async finish({ cancel = false } = {}) {
    if (!this.#editor) return true;
    const { input, change, before, mayBeEmpty } = this.#editor;
    const text = input.value.trim();
    if (!cancel && text !== before && (text || mayBeEmpty)) return this.apply(change(text));
    this.#editor = this.#problem = null;
    this.#draw();
    return true;
  }

  get #weight() {
    return this.tried.criteria?.[this.cursor]?.weight ?? (+this.rows[this.cursor].weight || 1);
  }

  #onLive(act) {
    if (this.rows[this.cursor]?.criterion) return act();
    this.say(this.cursor === undefined ? "select a criterion first, or add one with c." : "restore it first, with x.");
  }

  async #try(rows) {
    try {
      const tried = await ask(`prompts/${this.id}/try`, { rows });
      this.#problem = null;
      return tried;
    } catch (error) {
      const isRefused = error.status === 422;
      this.#problem = isRefused ? error.message : null;
      // With the server away there are no scores, but the edit must still be kept.
      return isRefused ? null : { decision: "edited", criteria: rows.map((row, at) => ({ ...this.tried.criteria?.[at], stake: null, weight: row.criterion && +row.weight })) };
    }
  }

  #select(place) {
    this.cursor = place;
    this.#draw();
    this.view.querySelector("tr[aria-current]")?.firstChild.scrollIntoView({ block: "nearest" });
  }

  #edit(label, before, change, { live = false, below = false, mayBeEmpty = false } = {}) {
    const input = element("textarea", { className: "editor", value: before, rows: live ? 1 : 2, placeholder: label, ariaLabel: label });
    const view = element("div", {}, input, quiet("Enter saves. Esc cancels."));
    const editor = (this.#editor = { input, view, change, before, below, mayBeEmpty });
    if (live) {
      input.addEventListener("input", async () => {
        const typed = input.value;
        const tried = await ask(`prompts/${this.id}/try`, { rows: change(typed) }).catch(() => null);
        if (this.#editor === editor && input.value === typed) this.#draw(tried ?? this.tried);
      });
    }
    this.#draw();
    if (live) input.select();
    else input.setSelectionRange(before.length, before.length);
  }

  #draw(tried = this.tried) {
    const { rubric, rows, keyed } = this;
    const editor = this.#editor;
    const isLive = rows[this.cursor]?.criterion;
    const own = isLive ? ["e", "w", "t", "p"].map((key) => keyed(key)) : [];
    const actions = element("div", { className: "actions" }, own, keyed("x", isLive ? "Remove" : "Restore"));
    const select = async (place) => (await this.finish()) && this.#select(place);
    const { decision } = this.tried;
    const problem = this.#problem && notice("failed", sentence(this.#problem));
    const inline = editor && !editor.below && [editor.view, problem];
    fill(
      this.view,
      element(
        "div",
        { className: "actions" },
        element("h2", {}, "Rubric ", pill(decision, decision)),
        ["a", "r", "c", "n", "u"].map((key) => keyed(key)),
        decision && keyed("z"),
      ),
      decision && element("p", {}, OUTCOMES[decision]),
      tried.added && notice("warning", `Junk can meet checks, so the build adds this criterion: ${tried.added}`),
      changes.noteOf(rows) && element("p", { className: "long" }, element("b", {}, "Note: "), changes.noteOf(rows)),
      rubric.result && resultLine(rubric.result),
      editor?.below && editor.view,
      !inline && problem,
      order(rows).length
        ? grid(rubric, rows, tried, { cursor: this.cursor, select, editor: inline || null, actions })
        : quiet(rubric.is_persons ? WITHDRAWN : "The last build has no rubric for this prompt. You can add criteria."),
    );
    editor?.input.focus();
  }
}

function resultLine({ meaning, failed, held_out_pairs, held_out_agreed }) {
  const pairs = held_out_pairs > 0 && ` It agreed with ${held_out_agreed} of ${held_out_pairs} held-out pairs. `;
  return element("p", { className: "muted" }, `As built: ${meaning}`, pairs, failed.length > 0 && pill(`failed: ${failed.join(", ")}`, "warning"));
}
