// Wiring the parts of the page together.

const tabs = [...document.querySelectorAll("[role=tab]")];

function openTab(name) {
  for (const tab of tabs) {
    const panel = byId(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== name;
    tab.setAttribute("aria-selected", !panel.hidden);
  }
}

function showTotals(figures) {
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
}

function showPrompts(figures) {
  const chart = new Chart(figures, pick);
  function pick(wanted) {
    const index = Math.min(Math.max(wanted, 0), figures.length - 1);
    chart.mark(index);
    byId("number").value = figures[index].number;
    byId("previous").disabled = index === 0;
    byId("next").disabled = index === figures.length - 1;
    showPrompt(figures[index]);
    openTab("prompt");
  }
  byId("previous").addEventListener("click", () => pick(chart.picked - 1));
  byId("next").addEventListener("click", () => pick(chart.picked + 1));
  byId("number").addEventListener("change", ({ target }) =>
    pick(figures.findLastIndex((figure) => figure.number <= Number(target.value))),
  );
  pick(figures.length - 1);
}

function switchTheme() {
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.className ? root.className === "dark" : systemIsDark;
  root.className = isDark ? "light" : "dark";
}

for (const tab of tabs) {
  tab.addEventListener("click", () => openTab(tab.getAttribute("aria-controls")));
}
for (const id of ["search", "from"]) byId(id).addEventListener("input", showTranscript);
for (const id of ["fact-filter", "fact-history"]) byId(id).addEventListener("input", showFacts);
byId("theme").addEventListener("click", switchTheme);

showTotals(contents.figures);
showSummaries();
showFacts();
showTranscript();
if (contents.figures.length) {
  showPrompts(contents.figures);
} else {
  byId("tokens").replaceChildren(quiet("This session has not built a prompt yet."));
  tabs[0].hidden = true;
  openTab("transcript");
}
