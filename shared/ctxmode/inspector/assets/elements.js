// The session's contents, and the one way that they get onto the page: as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const contents = JSON.parse(byId("contents").textContent);

const PAGE = 100;
const LONG_TEXT = 6000;
const numberFormat = new Intl.NumberFormat("en");
const count = (number) => numberFormat.format(number);
const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
const when = (time) => time.slice(0, 16).replace("T", " ");
const textOf = (lines) => lines.map((line) => contents.lines[line]).join("\n");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function element(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const quiet = (...children) => element("p", { class: "quiet" }, ...children);
const sectionKey = (name) => element("span", { class: "key", "data-section": name }, name);

function button(style, label, action) {
  const node = element("button", { type: "button", class: style }, label);
  node.addEventListener("click", action);
  return node;
}

// A page of items at a time, so that a long session opens at once. Rows go into `list`.
function paged(items, render, list = element("div", {}), around = list) {
  let shown = 0;
  const more = button("more", "", showMore);
  function showMore() {
    list.append(...items.slice(shown, (shown += PAGE)).map(render));
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  showMore();
  return element("div", {}, around, more);
}

function textBlock(text, attributes = {}) {
  const node = element("div", { class: "text", dir: "auto", ...attributes }, text);
  if (text.length > LONG_TEXT) {
    const label = `Show all ${count(text.length)} characters`;
    const all = button("more", label, () => node.replaceChildren(text));
    node.replaceChildren(`${text.slice(0, LONG_TEXT)}…`, all);
  }
  return node;
}

function messageRow(role, details, ...blocks) {
  const who = element("div", { class: "who" }, element("b", {}, role), details);
  return element("div", { class: "message" }, who, element("div", {}, ...blocks));
}
