/** An element. Strings become text nodes, so nothing that a user or a model wrote is ever read as markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...shown(children));
  return made;
}

export const fill = (parent, ...children) => parent.replaceChildren(...shown(children));
const shown = (children) => children.flat(Infinity).filter(Boolean);

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const pill = (text, tone = "") => text && element("span", { className: `pill ${tone}` }, text);
export const quiet = (...children) => element("div", { className: "muted small long" }, children);
export const notice = (tone, text, ...more) =>
  element("div", { className: `notice ${tone}` }, element("span", {}, text), more);
export const button = (label, onclick, key) =>
  element("button", { type: "button", onclick }, label, key && [" ", element("kbd", {}, key)]);
