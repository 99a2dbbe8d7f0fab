// What the session remembers: its summaries, facts, drafts and an agent's ledger.

// What the user asked for comes before what was merely mentioned.
const KIND_ORDER = [
  "pin", "rule", "preference", "attribute", "decision", "commitment", "state", "value", "secret",
  "entity",
];
const REACHES = { lasting: "every conversation", conversation: "this conversation", once: "one reply" };
const LEDGER_KINDS = {
  task: "Asked", plan: "Plan", finding: "Found", changed: "Changed", failed: "Failed",
  obtained: "Called", kept: "Kept result", read: "Read", ran: "Ran",
};

// Summaries come by start, the higher level first, so each follows those that cover it.
function summaryTree() {
  const roots = [];
  const open = new Map();
  for (const summary of session.summaries) {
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
  if (turns.length) return paged(turns, (one) => loggedMessage(one, null));
  return element("div", {}, quiet("These messages are no longer in the log."));
}

function showSummaries() {
  const roots = summaryTree();
  const hint = roots.length ? "Open a summary to see what it covers." : "There are no summaries.";
  fill("summaries", quiet(hint), paged(roots, summaryNode));
}

function sourceOf({ position, session: name, source, shared, time }) {
  const added = shared ? `shared memory ${shared}` : source === "pin" ? "pinned" : "added";
  const day = element("span", { class: "day" }, time.slice(0, 10));
  return listed(position === null ? added : messageLink(position, undefined, name), day);
}

function factCells(fact) {
  const { later, status } = fact;
  const named = ["pin", "value", "state"].includes(fact.kind) && fact.key;
  const only = [fact.task && `task ${fact.task}`, fact.agent && `agent ${fact.agent}`];
  const value = element("p", { class: status === "current" ? "value" : "value over" }, fact.value);
  const quote = fact.quote !== fact.value && fact.quote && element("p", {}, fact.quote);
  const by = status === "replaced" && later && ` by ${later.value}`;
  return [
    [value, quiet(listed(fact.kind, named))],
    listed(REACHES[fact.reach], ...only),
    [quote, quiet(sourceOf(fact))],
    [status, by, later && quiet(sourceOf(later))],
  ];
}

function factTable(facts, otherwise) {
  const ordered = facts.toSorted((a, b) => KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind));
  const headings = ["Fact", "Holds for", "Source", "Status"];
  return facts.length ? table(headings, ordered, factCells) : quiet(otherwise);
}

function showProfile() {
  const current = session.facts.filter((fact) => fact.status === "current");
  const isRule = (fact) => ["pin", "rule", "preference"].includes(fact.kind) && !fact.profile;
  const more = `The user's other conversations hold ${counted(session.factsElsewhere, "more fact")}. `;
  const command = element("code", {}, "ctxmode memory list");
  fill(
    "profile",
    element("h3", {}, "Who the user is"),
    factTable(current.filter((fact) => fact.profile), "Nothing yet."),
    element("h3", {}, "Rules, preferences and pins"),
    factTable(current.filter(isRule), "None yet."),
    session.factsElsewhere > 0 && element("p", { class: "quiet end" }, more, command, " shows all."),
  );
}

function showFacts(filter, withHistory) {
  const pattern = patternFor(filter);
  const matches = ({ kind, key, value, quote }) =>
    !pattern || [kind, key, value, quote].some((text) => text.search(pattern) >= 0);
  const found = session.facts.filter((f) => (withHistory || f.status === "current") && matches(f));
  fill("fact-list", factTable(found, "There are no facts."));
}

// Each version marks the sentences that the one before it lacked.
function draftNode({ genres, versions }, order) {
  const splitter = new Intl.Segmenter("en", { granularity: "sentence" });
  const sentences = (text) => [...splitter.segment(text)].map(({ segment }) => segment);
  const texts = versions.map((at) => log.find(({ position }) => position === at).text);
  const version = (position, at) => {
    const isNew = (sentence) => at > 0 && !texts[at - 1].includes(sentence.trim());
    const render = (text) => sentences(text).map((s) => (isNew(s) ? element("mark", {}, s) : s));
    return messageRow(`Version ${at + 1}`, messageLink(position), textBlock(texts[at], {}, { render }));
  };
  const about = listed(genres.join(", "), counted(versions.length, "version"));
  const heading = element("summary", {}, element("b", {}, about), ` · ${texts.at(-1).slice(0, 80)}`);
  const details = element("details", order ? {} : { open: "" }, heading);
  details.addEventListener("toggle", () => details.append(paged(versions, version)), { once: true });
  return details;
}

function showDrafts() {
  const hint = "The texts that were worked on, the latest first. What a version changed is marked.";
  fill("drafts", quiet(hint), paged(session.drafts, draftNode));
}

function showLedger() {
  const cells = ({ kind, text, detail, position, result, weight }) => [
    LEDGER_KINDS[kind] + (kind === "failed" && weight < 0 ? ", and worked later" : ""),
    [element("p", {}, text), detail && quiet(detail)],
    listed(messageLink(position), result !== null && messageLink(result, "its result")),
  ];
  const hint = "The record of the agent's work. Prompts hold it in place of rounds that no longer fit.";
  fill("ledger", quiet(hint), table(["What", "Details", "Where"], session.ledger, cells));
}
