// Wiring the parts of the page together. Every control changes the place, and `show` draws that.

let tabs;
let chart;
const drawn = {};

// Panels are drawn again only for new inputs, so that what is open or focused in them stays so.
function isNew(panel, ...inputs) {
  const before = drawn[panel];
  drawn[panel] = JSON.stringify(inputs);
  return drawn[panel] !== before;
}

function setValue(id, value) {
  if (byId(id).value !== String(value)) byId(id).value = value;
}

const PANELS = {
  async prompt() {
    const index = chart.picked;
    const figure = session.figures[index];
    setValue("number", figure.number);
    byId("previous").ariaDisabled = index === 0;
    byId("next").ariaDisabled = index === session.figures.length - 1;
    const prompt = await promptAt(index);
    if (index === chart.picked && isNew("prompt", index)) showPrompt(figure, prompt);
  },
  profile: () => isNew("profile") && showProfile(),
  summaries: () => isNew("summaries") && showSummaries(),
  drafts: () => isNew("drafts") && showDrafts(),
  ledger: () => isNew("ledger") && showLedger(),
  facts({ filter = "", current }) {
    setValue("fact-filter", filter);
    byId("fact-history").checked = !current;
    if (isNew("facts", filter, current)) showFacts(filter, !current);
  },
  transcript({ search = "", message = "" }) {
    setValue("search", search);
    setValue("position", search ? "" : message);
    if (isNew("transcript", search, message)) drawn.row = showTranscript(search, message);
    // Someone who is typing a search, or going through the tabs, is not taken away from that.
    if (document.activeElement.matches("#search, [role=tab]")) return;
    drawn.row?.focus({ preventScroll: true });
    drawn.row?.scrollIntoView();
  },
};

function showChart({ prompt, zoom }) {
  const { figures } = session;
  const wanted = figures.findLastIndex((figure) => !(figure.number > Number(prompt)));
  const [start, end] = (zoom ?? "").split("-").map(Number);
  const isZoomed = Number.isInteger(start + end) && start < end && end <= figures.length;
  chart.zoom(...(isZoomed ? [start, end] : [0, figures.length]));
  chart.mark(Math.max(wanted, 0));
}

let showing = 0;

async function show() {
  const [here, scroll, turn] = [place(), history.state?.scroll, ++showing];
  document.body.ariaBusy = true;
  const open = tabs.find((tab) => tab.id === `${here.tab}-tab`) ?? byId(chart ? "prompt-tab" : "transcript-tab");
  for (const tab of tabs) {
    byId(tab.getAttribute("aria-controls")).hidden = tab !== open;
    filled(tab, { "aria-selected": tab === open, tabindex: tab === open ? 0 : -1 }, []);
  }
  if (chart) showChart(here);
  await PANELS[open.getAttribute("aria-controls")](here);
  if (turn !== showing) return;
  if (scroll !== undefined) scrollTo(0, scroll);
  document.body.ariaBusy = null;
}

function showTotals({ figures, quoted }) {
  const total = (name) => sum(figures, (figure) => figure[name]);
  const totals = { messages: count(log.length), prompts: count(figures.at(-1)?.number ?? 0) };
  if (figures.length) {
    totals.compactions = count(total("compacted"));
    totals["sent, of the full history"] = percent(total("tokens"), total("full_tokens"));
    totals["prefix reuse"] = percent(total("reused_tokens"), total("tokens"));
  }
  for (const [name, value] of Object.entries(totals)) {
    const term = element("dt", { class: "quiet" }, name);
    byId("totals").append(element("div", {}, term, element("dd", {}, value)));
  }
  const others = quoted
    ? "It also holds text from the user's other conversations, but only what these prompts held."
    : "Of the user's other conversations it holds only what these prompts held.";
  fill("holds", `This page holds this whole conversation. ${others}`);
}

function wirePrompts(figures) {
  const pick = (index, small) =>
    figures[index] && go({ tab: "prompt", prompt: figures[index].number }, { small });
  const zoom = (start, end) => go({ zoom: end - start < figures.length ? `${start}-${end}` : null });
  chart = new Chart(figures, pick, zoom);
  byId("previous").addEventListener("click", () => pick(chart.picked - 1, false));
  byId("next").addEventListener("click", () => pick(chart.picked + 1, false));
  byId("number").addEventListener("change", ({ target }) => go({ prompt: target.value }));
}

function wireTabs() {
  const empty = { prompt: session.figures, drafts: session.drafts, ledger: session.ledger };
  for (const [name, items] of Object.entries(empty)) byId(`${name}-tab`).hidden = !items.length;
  tabs = [...document.querySelectorAll("[role=tab]:not([hidden])")];
  tabs.forEach((tab, at) => {
    const open = (other, small) => {
      other.focus();
      go({ tab: other.getAttribute("aria-controls") }, { small });
    };
    tab.addEventListener("click", () => open(tab, false));
    tab.addEventListener("keydown", (event) => {
      const goal = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
      if (goal === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      open(tabs.at(goal % tabs.length), true);
    });
  });
}

function wireInputs() {
  const on = (id, name, act) => byId(id).addEventListener(name, ({ target }) => act(target));
  on("search", "input", ({ value }) => go({ search: value }, { small: "search" in place() }));
  on("position", "change", ({ value }) => go({ message: value, search: null }));
  on("fact-filter", "input", ({ value }) => go({ filter: value }, { small: true }));
  on("fact-history", "input", ({ checked }) => go({ current: checked ? null : 1 }, { small: true }));
  on("theme", "click", () => {
    const root = document.documentElement;
    const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const isDark = root.className ? root.className === "dark" : systemIsDark;
    root.className = isDark ? "light" : "dark";
  });
}

async function start() {
  history.scrollRestoration = "manual";
  session = await part(0);
  readLog();
  showTotals(session);
  wireTabs();
  wireInputs();
  if (session.figures.length) wirePrompts(session.figures);
  else fill("tokens", quiet("This session has not built a prompt yet."));
  let waiting;
  addEventListener("scroll", () => {
    clearTimeout(waiting);
    waiting = setTimeout(keepScroll, 150);
  });
  addEventListener("beforeunload", keepScroll);
  addEventListener("popstate", show);
  await show();
}

start();
