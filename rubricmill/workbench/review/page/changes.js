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
export const nextTier = (rows, place) =>
  changed(rows, place, { tier: following(TIERS, rows[place].tier), weight: "" });

export function removedOrRestored(rows, place) {
  const { criterion, dropped, why_dropped } = rows[place];
  const removed = { criterion: "", dropped: criterion, why_dropped: why_dropped || "a person removed it" };
  return changed(rows, place, criterion ? removed : { criterion: dropped, dropped: "" });
}

export function added(rows, criterion) {
  const exported = rows.find((row) => row.exported)?.exported ?? "";
  const blank = Object.fromEntries(Object.keys(rows[0]).map((column) => [column, ""]));
  return [...rows, { ...blank, criterion, kind: "principle", tier: "important", exported }];
}
