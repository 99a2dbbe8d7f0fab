// One prompt: exactly what was sent, and its account of itself.

const NOTE_HEADINGS = {
  "left out": "Left out",
  summarised: "Summarised",
  folded: "Sent shorter",
  clipped: "Sent shorter",
};
// A message's number as ctxmode writes it into a ledger or a folded result, in either language.
const WRITTEN_NUMBER = /(?<=message |消息 ?|[(（])\d+(?![\d.,]\d)/g;
const LEDGER_NUMBER = /(?<=^- [^\n(（]{1,30}[(（](?:message |消息 ?)?)\d+(?=[)）])/gm;

let unpacked = { number: null };

async function promptAt(index) {
  const number = 1 + Math.floor(index / session.group);
  if (unpacked.number !== number) unpacked = { number, group: part(number) };
  const { prompts, messages, notes } = await unpacked.group;
  const prompt = prompts[session.figures[index].number];
  return prompt && {
    ...prompt,
    messages: prompt.messages.map((at) => sentMessageOf(messages[at])),
    notes: prompt.notes.map((at) => notes[at]),
  };
}

function sentMessageOf([role, name, positions, pieces, extra]) {
  const joined = [];
  for (const [section, ...texts] of pieces) {
    if (joined.at(-1)?.[0] !== section) joined.push([section, ""]);
    joined.at(-1)[1] += texts.map((at) => session.texts[at]).join("");
  }
  return { role, name, positions, pieces: joined, extra };
}

function headline(figure) {
  return [
    `${count(figure.tokens)} of ${count(figure.budget)} tokens`,
    `full history ${count(figure.full_tokens)}`,
    `prefix reuse ${percent(figure.reused_tokens, figure.tokens)}`,
    ...(figure.compacted ? ["compacted"] : []),
  ].join(" · ");
}

function sentMessage({ role, name, positions, pieces, extra }) {
  const numbered = ([number]) => messageLink(number, number);
  const own = (found) => (positions.includes(Number(found[0])) ? numbered(found) : found[0]);
  const blocks = pieces.map(([section, whole], order) => {
    const before = order ? whole.match(/^\n*/)[0] : "";
    const after = order < pieces.length - 1 && whole.slice(before.length).endsWith("\n\n") ? "\n\n" : "";
    const text = whole.slice(before.length, whole.length - after.length);
    const isOurs = section === "ledger";
    const render = (shown) =>
      wrapped(shown, isOurs ? LEDGER_NUMBER : WRITTEN_NUMBER, isOurs ? numbered : own);
    const attributes = { "data-section": section, title: section };
    const block = text && textBlock(text, attributes, { render });
    return [before && blank(before, attributes), block, after && blank(after, attributes)];
  });
  const details = [name && element("bdi", {}, name), positions.map((at) => messageLink(at))];
  return messageRow(role, details, blocks, extra && textBlock(extra, { class: "text quiet" }));
}

// The empty line between two sections is part of the prompt, and is no section itself.
const blank = (text, attributes) => element("div", { ...attributes, class: "blank" }, text);

function prefixEnd(figure, repeated) {
  const text = repeated
    ? "The cached prefix ends here: the prompt before began with the same messages."
    : "There is no cached prefix: this prompt begins otherwise than the one before.";
  const more = repeated ? ` That is at least ${counted(figure.reused_tokens, "token")}.` : "";
  return element("p", { class: "prefix" }, text + more);
}

function numberRow(name, ...numbers) {
  const cells = numbers.map((number) => element("td", { class: "number" }, number));
  return element("tr", {}, element("td", {}, name), cells);
}

function sectionTable(figure) {
  const rows = Object.entries(figure.sections).map(([name, tokens]) =>
    numberRow(sectionKey(name), count(tokens), percent(tokens, figure.budget)),
  );
  const held = figure.budget - figure.limit;
  if (held) rows.push(numberRow("held back", count(held), percent(held, figure.budget)));
  return [element("h3", {}, "Tokens, and share of the budget"), element("table", {}, rows)];
}

function noteLists(prompt) {
  const sent = prompt.messages.flatMap(({ pieces }) => pieces.map(([, text]) => text)).join("\n");
  const quoted = prompt.passages.filter(([name, , fate]) => name === session.name && fate === "sent");
  const present = new Set([
    ...prompt.messages.flatMap(({ positions }) => positions),
    ...quoted.map(([, position]) => position),
  ]);
  const lists = new Map();
  for (const [action, subject, reason, start, end, setting] of prompt.notes) {
    const isGone = action === "left out" || action === "summarised";
    const words = subject.match(/^\w+: (.+)/s)?.[1];
    const isRange = start !== null && subject.startsWith("message");
    const still = isGone && isRange ? [...present].filter((at) => start <= at && at < end) : [];
    if (isGone && ((words && sent.includes(words)) || (isRange && still.length === end - start))) {
      continue;
    }
    const heading = NOTE_HEADINGS[action] ?? "Other notes";
    const note = { what: start === null ? subject : messageLink(start, subject), still };
    if (!lists.has(heading)) lists.set(heading, []);
    lists.get(heading).push({ ...note, reason, setting });
  }
  return [...lists].map(([heading, notes]) => [element("h3", {}, heading), paged(notes, noteRow)]);
}

function noteRow({ what, still, reason, setting }) {
  const but = still.length > 0 && `, apart from what is quoted of ${counted(still.length, "message")}`;
  const why = quiet(`${reason} `, setting && element("code", {}, setting));
  return element("div", { class: "note" }, what, but, why);
}

function passageTables(prompt) {
  const once = (rows) => [...new Map(rows.toReversed().map((row) => [`${row[0]} ${row[1]}`, row]))];
  const sent = once(prompt.passages.filter(([, , fate]) => fate === "sent"));
  const keys = new Set(sent.map(([key]) => key));
  const passed = once(prompt.passages.filter(([, , fate]) => fate !== "repeated"));
  const lists = [
    ["Recalled, with scores", sent],
    ["Found by recall, and not sent", passed.filter(([key]) => !keys.has(key))],
  ];
  return lists.map(([heading, found]) => {
    const best = found.map(([, row]) => row).sort((a, b) => b[3] - a[3]);
    const rows = best.map(([name, position, fate, score]) => {
      const where = messageLink(position, undefined, name);
      return numberRow(listed(where, fate !== "sent" && fate), score.toFixed(2));
    });
    return rows.length > 0 && [element("h3", {}, heading), element("table", {}, rows)];
  });
}

function showPrompt(figure, prompt) {
  const about = [headline(figure), prompt && `${prompt.mode} mode`, when(figure.time)];
  fill("about", listed(...about, prompt?.task && `task ${prompt.task}`));
  if (!prompt) {
    const setting = element("code", {}, "reports_kept");
    const after = messageLink(Math.max(figure.length - 1, 0));
    const why = [" says how many are kept whole. It was built after ", after, "."];
    fill("sent", quiet("Only this prompt's figures are kept. The setting ", setting, why));
    fill("account", sectionTable(figure));
    return;
  }
  const rows = prompt.messages.map(sentMessage);
  if (prompt.repeated !== null) rows.splice(prompt.repeated, 0, prefixEnd(figure, prompt.repeated));
  const missing = `Text that was deleted, or is no longer kept, is marked in: ${prompt.missing.join(", ")}.`;
  fill("sent", prompt.missing.length > 0 && element("p", { class: "notice" }, missing), rows);
  fill("account", sectionTable(figure), noteLists(prompt), passageTables(prompt));
}
