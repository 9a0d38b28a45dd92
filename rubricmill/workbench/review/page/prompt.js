// One record on the right: its prompt, what became of it, its rubric, its responses and its story.
import { ask } from "./api.js";
import { element, fill, notice, pill, quiet } from "./dom.js";
import { outcomePill } from "./list.js";

const text = (content) => element("div", { className: "text", tabIndex: 0 }, content);

export function recordView(record, prompt, rubricView, { reasons, stages }) {
  const place = [record.source, `${record.file}, record ${record.source_row}`, record.domain, record.id];
  const fact = (label, value) => value && element("p", { className: "long" }, element("b", {}, `${label}: `), value);
  const why = [reasons[record.reason], record.detail && `(${record.detail})`].filter(Boolean).join(" ");
  return [
    element("div", { className: "pills" }, outcomePill(record), quiet(place.filter(Boolean).join(" · "))),
    record.status !== "kept" && fact(`${record.status === "pending" ? "Pending" : "Dropped"} at ${(stages[record.stage] ?? record.stage).toLowerCase()}`, why),
    prompt?.messages.map(({ role, content }) => [quiet(role), text(content)]),
    fact("Answer", prompt?.answer),
    record.is_own && [
      fact("Checked by code", prompt?.verifiers.join("; ")),
      fact("Difficulty", prompt?.passes && `${prompt.passes[0]} of ${prompt.passes[1]} rollouts passed.`),
      rubricView,
      prompt?.responses.length > 0 && [element("h2", {}, "Responses"), element("div", { className: "pair" }, prompt.responses.map(response))],
    ],
    record.id && story(record.id),
  ];
}

function response({ key, label, notes = [], origin, reward, cut_off, text: content }) {
  const facts = [origin, ...notes.filter((note) => note !== "–"), reward !== undefined && `reward ${reward.toFixed(2)}`];
  const title = quiet(label && element("b", {}, `${label} `), facts.filter(Boolean).join(" · "), " ", cut_off && pill("cut off", "warning"));
  return element("div", { className: "response", id: `response-${key}` }, title, text(content || "(empty)"));
}

function story(id) {
  const told = element("div", {}, quiet("Reading…"));
  const details = element("details", { id: "story" }, element("summary", {}, "Its whole story ", element("kbd", {}, "s")), told);
  const tell = async () => {
    const chapter = ({ title, lines }) => [element("b", {}, title), element("div", { className: "story" }, lines.join("\n"))];
    const chapters = (found) => found.map(chapter);
    fill(told, await ask(`prompts/${id}/story`).then(chapters, (error) => notice("failed", error.message)));
    details.scrollIntoView();
  };
  details.addEventListener("toggle", tell, { once: true });
  return details;
}
