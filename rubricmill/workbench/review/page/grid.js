// A rubric as a table: criteria down, graded texts across, and their scores on top.
import { element, pill, quiet } from "./dom.js";

const VERDICTS = { met: ["●", "met"], partly: ["◐", "partly met"], not_met: ["○", "not met"], undecidable: ["?", "undecidable"] };
const SAME = 0.005;
const FAR = 0.25;

const score = (value) => value.toFixed(2);
const spaced = (name) => name.replaceAll("_", " ");
const cell = (className, title, ...children) => element("td", { className: `cell ${className}`, title }, children);

/** The places of the rows that are shown, in order: the rubric's own, and then the dropped ones. */
export function order(rows) {
  const places = [...rows.keys()];
  return [...places.filter((at) => rows[at].criterion), ...places.filter((at) => !rows[at].criterion && rows[at].dropped)];
}

export function grid(rubric, rows, tried, { cursor, select, editor, actions }) {
  const heads = rubric.columns.map((column) => {
    const label = column.origin ? element("a", { href: "#", onclick: (event) => reveal(event, column.key) }, column.label) : column.label;
    return element("th", { className: "cell" }, label, column.notes.map((note) => element("small", {}, spaced(note))));
  });
  const stake = element("th", { className: "number", title: "What an otherwise perfect response loses by this criterion" }, "At stake");
  const head = element("tr", {}, element("th", {}, "Criterion"), element("th", { className: "number" }, "Weight"), stake, heads);
  const lines = order(rows).map((place) => {
    const found = tried.criteria?.[place] ?? {};
    const line = criterionLine(rubric, rows[place], found);
    if (place !== cursor) return Object.assign(line, { onclick: () => select(place) });
    line.setAttribute("aria-current", "true");
    const details = element("td", { colSpan: 3 + rubric.columns.length }, element("div", {}, evidence(rubric, rows[place], found), editor ?? actions));
    return [line, element("tr", { className: "details" }, details)];
  });
  const parts = [element("thead", {}, head, scoreLines(rubric, tried)), element("tbody", {}, verifierLine(rubric), lines, ratingLine(rubric))];
  const [ranking, legend] = aboutScores(rubric, rows, tried);
  return [ranking, element("table", { className: "grid" }, parts), legend];
}

function reveal(event, key) {
  event.preventDefault();
  document.getElementById(`response-${key}`).scrollIntoView();
}

function criterionLine(rubric, row, found) {
  const isPitfall = row.kind === "pitfall";
  const facts = [spaced(row.kind), row.tier, found.check && `checked by code (${found.check})`];
  if (row.why_dropped) facts.push(`${row.criterion ? "restored; it had been dropped" : "dropped"} (${row.why_dropped})`);
  const about = [
    element("span", { className: "criterion" }, row.criterion || row.dropped),
    quiet(facts.filter(Boolean).join(" · ")),
  ];
  const number = (text) => element("td", { className: "number" }, text);
  const verdicts = rubric.columns.map((_, at) => {
    const verdict = found.verdicts?.[at];
    const [sign, meaning] = VERDICTS[verdict] ?? ["·", "not graded"];
    const tone = { met: isPitfall ? "bad" : "good", not_met: isPitfall ? "good" : "bad", partly: "middling" }[verdict] ?? "muted";
    return cell(`${tone} ${found.is_reworded ? "assumed" : ""}`, meaning, sign);
  });
  return element(
    "tr",
    { className: row.criterion ? "" : "removed" },
    element("td", { className: "long" }, about),
    number(found.weight && `${isPitfall ? "−" : "+"}${score(found.weight)}`),
    number(found.weight && found.stake !== null && score(found.stake)),
    verdicts,
  );
}

/** As the build counts it for a criterion that ships, but over all the pairs. */
function support(rubric, row, verdicts = []) {
  const credit = (key) => ({ met: 1, partly: 0.5, not_met: 0 })[verdicts[rubric.columns.findIndex((column) => column.key === key)]];
  const gaps = rubric.pairs.map(([better, worse]) => (credit(better) - credit(worse)) * (row.kind === "pitfall" ? -1 : 1));
  const counted = (test) => gaps.filter(test).length;
  return { for: counted((gap) => gap > 0), against: counted((gap) => gap < 0), neither: counted((gap) => gap === 0) };
}

function evidence(rubric, row, { evidence: known = {}, origin, is_reworded, graded_as, verdicts, check }) {
  const pairs = (found, which) =>
    found?.for + found?.against + found?.neither > 0 &&
    `${which} pairs: ${found.for} for the better response, ${found.against} for the worse, ${found.neither} tied.`;
  const lines = [
    is_reworded && `It was graded as “${graded_as}”`,
    origin && `Its origin: ${spaced(origin)}.`,
    row.criterion && !check && row.details.includes('"check":') && "Its code check was for the earlier words, so the judge now decides it.",
    known.pairs ? pairs(known.pairs, "Seen") : pairs(support(rubric, row, verdicts), "Graded"),
    pairs(known.held_out_pairs, "Held-out"),
    known.quote && `It rests on the words “${known.quote}”.`,
    known.replaces && `It took the place of “${known.replaces}”`,
    known.fault && `Its fault: ${known.fault}.`,
    known.check_refused && `The check ${known.check_refused} disagreed with the judge, so the judge decides it.`,
  ].filter(Boolean);
  return quiet(lines.join(" "));
}

function hasMoved(rubric, tried) {
  const differs = (key) => [0, 1].some((end) => !(Math.abs(tried.scores[key][end] - rubric.built_scores[key]?.[end]) < SAME));
  return Object.keys(tried.scores ?? {}).some(differs);
}

const figureLine = (rubric, className, label, cellOf) =>
  element("tr", { className }, element("td", { colSpan: 3 }, label), rubric.columns.map(cellOf));

function verifierLine(rubric) {
  const passed = ({ correct }) => cell(correct ? "good" : "bad", correct ? "passed" : "failed", correct ? "●" : "○");
  const label = "Passes the answer, tests or checks that came with the prompt";
  return rubric.columns.some((column) => column.correct !== null) && figureLine(rubric, "", label, passed);
}

function ratingLine(rubric) {
  const rated = ({ rating }) => cell("figure", "", rating === null ? "–" : score(rating));
  const label = "The judge's overall rating, which is a part of the score";
  return rubric.columns.some((column) => column.rating !== null) && figureLine(rubric, "muted", label, rated);
}

function scoreLines(rubric, tried) {
  if (!rubric.columns.length) return [];
  const line = (...parts) => figureLine(rubric, ...parts);
  const range = ([low, high]) => (high - low < SAME ? score(low) : [score(low), element("div", { className: "muted" }, "to"), score(high)]);
  const built = ({ key }) => cell("figure", "", rubric.built_scores[key] ? range(rubric.built_scores[key]) : "–");
  const now = ({ key }) => {
    const [low, high] = tried.scores[key];
    const [was, most] = rubric.built_scores[key] ?? [low, high];
    const move = low - most >= SAME ? "up" : was - high >= SAME ? "down" : "";
    return cell(`figure ${move}`, "", { up: "▲", down: "▼" }[move], range([low, high]));
  };
  const moved = hasMoved(rubric, tried);
  return [
    line(moved ? "built muted" : "built total", moved ? "Score as built" : "Score", built),
    moved && line("moved total", "Score with your changes", now),
  ];
}

function aboutScores(rubric, rows, tried) {
  if (!rubric.columns.length) return [quiet("No response has been graded with this rubric.")];
  const scores = tried.scores ?? {};
  const pairs = rubric.pairs.filter((pair) => pair.every((key) => key in scores));
  const right = (by) => pairs.filter(([better, worse]) => by[better]?.[0] > by[worse]?.[1]).length;
  const junk = (by) => Math.max(0, ...Object.keys(by).filter((key) => key.startsWith("junk:")).map((key) => by[key][1]));
  const best = (by) => Math.max(0, ...Object.values(by).map(([, high]) => high));
  const was = (measure, shown) =>
    hasMoved(rubric, tried) && Object.keys(rubric.built_scores).length ? ` (as built: ${shown(measure(rubric.built_scores))})` : "";
  const isOpen = Object.values(scores).some(([low, high]) => high - low >= SAME);
  const isAssumed = tried.criteria?.some((found, at) => found.is_reworded && rows[at].criterion);
  return [
    Object.keys(scores).length > 0 &&
      element(
        "p",
        { id: "ranking" },
        pairs.length > 0 && `The better response ${isOpen ? "surely " : ""}scores higher in ${right(scores)} of ${pairs.length} pairs${was(right, String)}. `,
        `The best junk scores ${isOpen ? "at most " : ""}${score(junk(scores))}${was(junk, score)}. `,
        junk(scores) > junk(rubric.built_scores) + SAME && !isOpen && pill("junk earns more now", "warning"),
        best(scores) < best(rubric.built_scores) - FAR && pill("the best response earns far less now", "warning"),
      ),
    quiet(
      "● met, ◐ partly, ○ not met, ? undecidable, · not graded. Green helps the response. ",
      rubric.formula === "dr_sci" && "The formula dr_sci goes by tiers, and ignores weights. ",
      isOpen && "A score is a range where a criterion has not been graded. ",
      isAssumed && "A reworded criterion is assumed to keep its verdicts. ",
      (isOpen || isAssumed) && "The next build grades them.",
    ),
  ];
}
