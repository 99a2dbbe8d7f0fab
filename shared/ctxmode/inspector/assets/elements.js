// The session's contents, and the one way that they get onto the page: as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

// Part 0 is the session, and each of the others a group of prompts. Large ones come packed.
async function part(number) {
  const given = JSON.parse(byId(`part-${number}`).textContent);
  if (typeof given !== "string") return given;
  const text = atob(given);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(unpacked).json();
}

let session;

const PAGE = 100;
const LONG_TEXT = 6000;
const numberFormat = new Intl.NumberFormat("en");
const count = (number) => numberFormat.format(number);
const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
const when = (time) => time.slice(0, 16).replace("T", " ");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const listed = (...items) => items.filter(Boolean).flatMap((item) => [" · ", item]).slice(1);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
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

// A page of items at a time, from `start` on, so that a long session opens at once.
function paged(items, render, { list = element("div", {}), around = list, start = 0 } = {}) {
  let [first, end] = [start, start];
  const rows = (from, to) => items.slice(from, to).map((item, at) => render(item, from + at));
  const focus = (row) => row && filled(row, { tabindex: -1 }, []).focus();
  const earlier = button("more", "", () => {
    const added = rows(Math.max(first - PAGE, 0), first);
    first -= added.length;
    list.prepend(...added);
    label();
    focus(added.at(-1));
  });
  const later = button("more", "", () => focus(showLater()[0]));
  function showLater() {
    const added = rows(end, (end += PAGE));
    list.append(...added);
    label();
    return added;
  }
  function label() {
    earlier.textContent = `Show earlier (${count(first)} left)`;
    later.textContent = `Show more (${count(items.length - end)} left)`;
    [earlier.hidden, later.hidden] = [first === 0, end >= items.length];
  }
  showLater();
  return element("div", {}, earlier, around, later);
}

// The text, with what `wrap` makes of each match in place of that match.
function wrapped(text, pattern, wrap = (found) => element("mark", {}, found[0])) {
  const nodes = [];
  let end = 0;
  for (const found of pattern ? text.matchAll(pattern) : []) {
    nodes.push(text.slice(end, found.index), wrap(found));
    end = found.index + found[0].length;
  }
  return [...nodes, text.slice(end)];
}

// Of a long text, the part from `from` on is shown first.
function textBlock(text, attributes = {}, { render = (shown) => shown, from = 0 } = {}) {
  const node = element("div", { class: "text", dir: "auto", ...attributes });
  if (text.length <= LONG_TEXT) return filled(node, {}, [render(text)]);
  const all = button("more", `Show all ${count(text.length)} characters`, () => {
    node.replaceChildren();
    filled(node, { tabindex: -1 }, [render(text)]).focus({ preventScroll: true });
  });
  return filled(node, {}, [from > 0 && "…", render(text.slice(from, from + LONG_TEXT)), "…", all]);
}

function messageRow(role, details, ...blocks) {
  const who = element("div", { class: "who" }, element("b", {}, role), details);
  return element("div", { class: "message" }, who, element("div", {}, ...blocks));
}

function table(headings, items, cells) {
  const body = element("tbody", {});
  const heading = element("tr", {}, headings.map((name) => element("th", {}, name)));
  const around = element("table", { class: "wide" }, element("thead", {}, heading), body);
  const row = (item) => element("tr", {}, cells(item).map((cell) => element("td", {}, cell)));
  return paged(items, row, { list: body, around });
}

function fill(id, ...children) {
  byId(id).replaceChildren();
  filled(byId(id), {}, children);
}
