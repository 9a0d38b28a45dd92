import { ask } from "./api.js";
import { meaningOf } from "./changes.js";
import { button, byId, count, element, fill, notice, quiet } from "./dom.js";
import { List } from "./list.js";
import { Outbox } from "./outbox.js";
import { recordView } from "./prompt.js";
import { Review } from "./review.js";

const MILLISECONDS_BETWEEN_LOOKS = 3000;
const FIELDS = ".editor, input, select";

let summary = null;
let outbox = null;
let review = null;
let failure = null;
let isLoaded = true;
const undoable = [];
const list = new List(open, mayLeave, failed);

const decideAndGoOn = async (decision) => (await review?.decide(decision)) && list.step(1);
/** Each key with its button's label, what the help says, and what it does. */
const KEYS = {
  j: ["", "The next record", () => list.step(1)],
  k: ["", "The previous record", () => list.step(-1)],
  ArrowDown: ["", "The next criterion", () => review?.move(1)],
  ArrowUp: ["", "The previous criterion", () => review?.move(-1)],
  a: ["Approve", "Approve the rubric, and go on", () => decideAndGoOn("approve")],
  r: ["Reject", "Reject the rubric, which drops its prompt, and go on", () => decideAndGoOn("reject")],
  e: ["Reword", "Reword the criterion", () => review?.reword()],
  w: ["Weight", "Type its weight", () => review?.reweight()],
  "+": ["", "Raise its weight by 0.1", () => review?.nudge(1)],
  "-": ["", "Lower its weight by 0.1", () => review?.nudge(-1)],
  t: ["Tier", "Its next tier, with that tier's weight", () => review?.nextTier()],
  p: ["Kind", "Its next kind: principle, pitfall or hard rule", () => review?.nextKind()],
  x: ["", "Remove the criterion, or restore a dropped one", () => review?.toggle()],
  c: ["Add a criterion", "Add a criterion", () => review?.add()],
  n: ["Note", "Write a note on the rubric", () => review?.note()],
  u: ["Undo", "Undo the last change, on whichever record", undo],
  z: ["Withdraw", "Withdraw all that people have said of this rubric", () => review?.withdraw()],
  s: ["", "Show the record's whole story", () => byId("story")?.toggleAttribute("open")],
  "/": ["", "Search", () => byId("filters").words.select()],
  "?": ["", "Show these keys", () => byId("keys").showModal()],
};

// One thing at a time, so that keys which are pressed quickly act on the record that they were meant for.
let queue = Promise.resolve();
let waiting = 0;
function inTurn(act) {
  waiting += 1;
  queue = queue.then(act).catch(failed).finally(() => (waiting -= 1));
}
const perform = async (key) => (await mayLeave()) && KEYS[key][2]();
const keyed = (key, label) => button(label ?? KEYS[key][0], () => inTurn(() => perform(key)), key);

function failed(error) {
  failure = error.message;
  drawStatus();
}

async function mayLeave() {
  return (await review?.finish()) ?? true;
}

async function open(record) {
  const earlier = review;
  review = null;
  const prompt = record?.id ? await ask(`prompts/${record.id}`).catch(failed) : null;
  if (record !== list.current) return;
  isLoaded = prompt !== undefined;
  if (prompt?.rubric && record.is_own) {
    outbox.read(record.id, prompt.rubric.revision);
    const rows = outbox.waiting(record.id)?.rows;
    const unsaved = rows && { rows, tried: await ask(`prompts/${record.id}/try`, { rows }).catch((error) => ({ problem: error.message })) };
    review = new Review(record.id, { ...prompt.rubric, ...unsaved }, (...change) => saved(record, ...change), keyed, earlier);
  }
  const empty = quiet(summary.progress ? "No record matches." : "");
  const scrolled = earlier && earlier.id === review?.id ? byId("prompt").scrollTop : 0;
  fill(byId("prompt"), record ? recordView(record, prompt, review?.view, summary) : empty);
  byId("prompt").scrollTop = scrolled;
  history.replaceState(null, "", record?.id ? `#${record.id}` : "#");
}

function saved(record, before, rows, decision) {
  if (before) undoable.push([record, before, meaningOf(rows)]);
  outbox.put(record.id, rows);
  list.show(record, decision);
}

async function undo() {
  if (!undoable.length) return;
  const [record, rows, made] = undoable.pop();
  if (record.id !== review?.id) await list.openById(record.id);
  if (record.id !== review?.id) return;
  if (meaningOf(review.rows) === made) await review.apply(rows, { isUndo: true });
  else review.say("it has been changed elsewhere since, and undoing your change would erase that.");
}

function listed(rows) {
  const criteria = rows.filter((row) => row.criterion).map((row) => `• ${row.criterion} (${row.weight})\n`);
  return `(${rows.find((row) => row.decision)?.decision ?? "no decision"}):\n${criteria.join("")}`;
}

function refusalNotice(key, { id, rows, refusal, isConflict }) {
  const settle = (keep) => () =>
    inTurn(async () => {
      outbox.settle(key, keep && (await ask(`prompts/${id}`)).rubric?.revision);
      if (review?.id === id && !keep) await open(list.current);
    });
  const showSaved = async ({ target }) => {
    const { rubric } = await ask(`prompts/${id}`);
    target.replaceWith(element("span", {}, `The saved version ${listed(rubric.rows)}`));
  };
  return notice(
    "failed",
    `Not saved yet. ${refusal} Your version of ${id} ${listed(rows)}`,
    isConflict ? [button("Show the saved one", showSaved), button("Save mine over it", settle(true))] : element("a", { href: `#${id}` }, "Open it to mend it"),
    button("Discard mine", settle(false)),
  );
}

let noticesShown = "";
function drawStatus() {
  const entries = [...(outbox?.entries ?? [])];
  const refused = entries.filter(([, entry]) => entry.refusal);
  const problem = outbox?.problem && `${outbox.problem} Your edits are kept in this browser until they are saved.`;
  const notices = JSON.stringify([summary?.notices, problem ?? failure, refused]);
  if (notices !== noticesShown) {
    noticesShown = notices;
    fill(
      byId("notices"),
      summary?.notices.map((text) => notice("warning", text)),
      (problem ?? failure) && notice("failed", problem ?? failure),
      refused.map((entry) => refusalNotice(...entry)),
    );
  }
  if (!summary) return;
  const isStuck = problem || refused.length;
  const state = isStuck ? ["failed", `${entries.length} not saved`] : entries.length ? ["pending", "Saving…"] : null;
  [byId("saving").className, byId("saving").textContent] = state ?? ["muted", `Edits ${undoable.length ? "saved" : "go"} to ${summary.edits_file}`];
}

function outboxChanged() {
  drawStatus();
  if (!outbox.entries.size) look();
}

async function look() {
  const now = await ask("summary").catch(failed);
  if (!now) return;
  const before = summary;
  [summary, failure] = [now, null];
  outbox ??= new Outbox(now.place, outboxChanged);
  document.title = `${now.name} · rubricmill review`;
  byId("name").textContent = now.name;
  Object.assign(byId("report"), { hidden: !now.report, href: now.report });
  const { records, rubrics, decided } = now.progress ?? {};
  byId("progress").textContent = now.progress ? `${count(records)} records · ${count(decided)} of ${count(rubrics)} rubrics decided` : "";
  drawStatus();
  if (before?.build !== now.build) {
    list.offer(now.facets);
    const wanted = !before?.progress && location.hash.slice(1);
    if (!before?.progress && rubrics === decided) list.showAll();
    await list.load(Boolean(before?.progress));
    if (wanted) inTurn(() => list.openById(wanted));
  }
  if (!isLoaded) inTurn(() => open(list.current));
  if (before?.progress && (before.build !== now.build || before.edits !== now.edits)) inTurn(() => catchUp(before.build !== now.build));
}

/** Show what a build, another tab or a spreadsheet has made of the open record, unless the user is at work on it. */
async function catchUp(isRebuilt) {
  const record = list.current;
  if (!record?.id || review?.isEditing || outbox.waiting(record.id)) return;
  const { rubric } = await ask(`prompts/${record.id}`);
  const hasChanged = isRebuilt || (review && rubric?.revision !== outbox.revision(record.id));
  if (!hasChanged || record !== list.current || review?.isEditing) return;
  list.show(record, record.is_own ? rubric?.tried.decision : null);
  await open(record);
}

/** What a key means depends on the focus when its turn comes: an `r` may by then be a letter of a criterion. */
function typed(key) {
  const field = document.activeElement;
  const ends = key === "Enter" || key === "Escape";
  if (!field.matches(FIELDS)) return Object.hasOwn(KEYS, key) && perform(key);
  if (ends) return field.matches(".editor") ? review.finish({ cancel: key === "Escape" }) : field.blur();
  if (key === "Backspace") document.execCommand("delete");
  if (key.length === 1) document.execCommand("insertText", false, key);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  const isCommand = Object.hasOwn(KEYS, key) && (review || !key.startsWith("Arrow"));
  const inField = target.matches(FIELDS);
  if (!waiting && !(inField ? key === "Enter" || key === "Escape" : isCommand)) return;
  event.preventDefault();
  // A key that is held down must not decide a run of rubrics unseen.
  if (inField || !event.repeat || !"ar".includes(key)) inTurn(() => typed(key));
});
addEventListener("hashchange", () => {
  const wanted = location.hash.slice(1);
  inTurn(() => list.openById(wanted));
});
addEventListener("beforeunload", (event) => review?.isEditing && event.preventDefault());
byId("show-keys").onclick = KEYS["?"][2];
const arrows = { ArrowDown: "↓", ArrowUp: "↑" };
const help = ([key, [, meaning]]) => element("tr", {}, element("td", {}, element("kbd", {}, arrows[key] ?? key)), element("td", {}, meaning));
fill(byId("keys").querySelector("table"), Object.entries(KEYS).map(help));

for (;;) {
  if (!document.hidden || !summary) await look();
  await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_BETWEEN_LOOKS));
}
