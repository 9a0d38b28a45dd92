// Each change takes a rubric's rows, as the edits file holds them, and returns new ones.
const TIERS = ["essential", "important", "optional"];
const KINDS = ["principle", "pitfall", "hard_rule"];

const changed = (rows, place, cells) => rows.map((row, at) => (at === place ? { ...row, ...cells } : row));
const onlyFirst = (rows, column, value) => rows.map((row, at) => ({ ...row, [column]: at ? "" : value }));
const following = (values, value) => values[(values.indexOf(value) + 1) % values.length];

export const decided = (rows, decision) => onlyFirst(rows, "decision", decision);
export const noteOf = (rows) => [...new Set(rows.map((row) => row.note).filter(Boolean))].join(" ");
export const noted = (rows, note) => onlyFirst(rows, "note", note);
export const reworded = (rows, place, criterion) => changed(rows, place, { criterion });
export const weighted = (rows, place, weight) => changed(rows, place, { weight });
export const nextKind = (rows, place) => changed(rows, place, { kind: following(KINDS, rows[place].kind) });

export function nextTier(rows, place, weights) {
  const tier = following(TIERS, rows[place].tier);
  return changed(rows, place, { tier, weight: String(weights[tier]) });
}

/** Equal for two versions of a rubric that say the same, in whatever order. */
export function meaningOf(rows) {
  const live = rows.filter((row) => row.criterion).map((row) => [row.criterion.trim().replace(/\s+/g, " "), row.kind, row.tier, row.weight]);
  return JSON.stringify([live.map(String).sort(), noteOf(rows), rows.find((row) => row.decision)?.decision]);
}

export function removedOrRestored(rows, place) {
  const { criterion, dropped, why_dropped } = rows[place];
  const removed = { criterion: "", dropped: criterion, why_dropped: why_dropped || "a person removed it" };
  return changed(rows, place, criterion ? removed : { criterion: dropped, dropped: "" });
}

export function added(rows, criterion, weights) {
  const exported = rows.find((row) => row.exported)?.exported ?? "";
  const blank = Object.fromEntries(Object.keys(rows[0]).map((column) => [column, ""]));
  return [...rows, { ...blank, criterion, kind: "principle", tier: "important", weight: String(weights.important), exported }];
}
