// What the session remembers: its transcript, the summary tree over it, and its facts.

const log = contents.log.map(([position, role, name, time, task, lines, others]) => (
  { position, role, name, time, task, lines, others }
));

function loggedMessage({ position, role, name, time, task, lines, others }) {
  const details = [name, when(time), task && `task ${task}`].filter(Boolean).join(" · ");
  const attached = others.length > 0 && quiet(`With: ${others.join(", ")}`);
  return messageRow(`${position} ${role}`, details, textBlock(textOf(lines)), attached);
}

function showTranscript() {
  const wanted = byId("search").value.trim().toLowerCase();
  const from = Number(byId("from").value);
  const found = log.filter(
    (one) => one.position >= from && (!wanted || textOf(one.lines).toLowerCase().includes(wanted)),
  );
  byId("found").textContent = `${count(found.length)} of ${count(log.length)} messages`;
  byId("log").replaceChildren(paged(found, loggedMessage));
}

function messageLink(session, position) {
  if (session !== contents.session) return `message ${position} of ${session}`;
  return button("link", `message ${position}`, () => {
    byId("search").value = "";
    byId("from").value = position;
    showTranscript();
    openTab("transcript");
  });
}

// Summaries come by start, the higher level first, so each follows those that cover it.
function summaryTree() {
  const roots = [];
  const open = new Map();
  for (const summary of contents.summaries) {
    const node = { ...summary, children: [] };
    const around = (open.get(node.task) ?? []).filter((other) => other.end >= node.end);
    (around.at(-1)?.children ?? roots).push(node);
    open.set(node.task, [...around, node]);
  }
  return roots;
}

function summaryNode(node) {
  const days = [...new Set([node.first_time, node.last_time].map((time) => time.slice(0, 10)))];
  const about = [`level ${node.level}`, days.join(" to "), node.origin, node.note];
  if (node.task) about.push(`task ${node.task}`);
  const fields = Object.entries(node.fields).filter(([, items]) => items.length);
  const text = fields.map(([name, items]) => `${name}: ${items.join(" | ")}`).join("\n");
  const heading = element(
    "summary", {},
    element("b", {}, `Messages ${node.start} to ${node.end - 1}`),
    element("span", { class: "quiet" }, ` · ${about.filter(Boolean).join(" · ")}`),
    text && element("span", { class: "text", "data-section": "summaries", dir: "auto" }, text),
  );
  const details = element("details", {}, heading);
  details.addEventListener("toggle", () => details.append(beneath(node)), { once: true });
  return details;
}

function beneath(node) {
  if (node.children.length) return paged(node.children, summaryNode);
  const turns = log.filter(
    ({ position, task }) => node.start <= position && position < node.end && task === node.task,
  );
  if (turns.length) return paged(turns, loggedMessage);
  return element("div", {}, quiet("These messages are no longer in the log."));
}

function showSummaries() {
  const roots = summaryTree();
  const hint = roots.length ? "Open a summary to see what it covers." : "There are no summaries.";
  byId("summaries").replaceChildren(quiet(hint), paged(roots, summaryNode));
}

function sourceOf(fact) {
  const place = fact.position === null ? fact.source : messageLink(fact.session, fact.position);
  return [place, ` · ${when(fact.time)}`];
}

function factRow(fact) {
  const { later, status } = fact;
  const quote = fact.quote !== fact.value && fact.quote && element("p", {}, fact.quote);
  const cells = [
    [fact.kind, fact.task && quiet(`task ${fact.task}`)],
    [element("p", { class: "value" }, fact.value), quiet(fact.key)],
    [quote, quiet(sourceOf(fact))],
    [status === "replaced" ? `replaced by ${later.value}` : status, later && quiet(sourceOf(later))],
  ];
  const row = cells.map((cell) => element("td", {}, cell));
  return element("tr", { class: status === "current" ? "current" : "over" }, row);
}

function showFacts() {
  const wanted = byId("fact-filter").value.trim().toLowerCase();
  const matches = ({ kind, key, value, quote }) =>
    [kind, key, value, quote].some((text) => text.toLowerCase().includes(wanted));
  const withHistory = byId("fact-history").checked;
  const found = contents.facts.filter(
    (fact) => (withHistory || fact.status === "current") && matches(fact),
  );
  // What the user asked for comes before what was merely mentioned.
  const kinds = ["pin", "rule", "state", "value", "preference", "entity"];
  found.sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
  const heading = ["Kind", "Fact and key", "Source", "Status"].map((n) => element("th", {}, n));
  const body = element("tbody", {});
  const table = element("table", {}, element("thead", {}, element("tr", {}, heading)), body);
  const list = found.length ? paged(found, factRow, body, table) : quiet("There are no facts.");
  byId("fact-list").replaceChildren(list);
}
