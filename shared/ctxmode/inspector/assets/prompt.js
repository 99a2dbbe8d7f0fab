// One prompt: exactly what was sent, and its account of itself.

function headline(figure) {
  return [
    `${count(figure.tokens)} of ${count(figure.budget)} tokens`,
    `full history ${count(figure.full_tokens)}`,
    `prefix reuse ${percent(figure.reused_tokens, figure.tokens)}`,
    ...(figure.compacted ? ["compacted"] : []),
  ].join(" · ");
}

function sentMessage(number) {
  const [role, name, pieces, extra] = contents.messages[number];
  const blocks = pieces.map(([section, lines]) =>
    textBlock(textOf(lines), { "data-section": section, title: section }),
  );
  return messageRow(role, name, blocks, extra && textBlock(extra, { class: "text quiet" }));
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

function noteList(prompt) {
  const note = (number) => {
    const [action, subject, reason, setting] = contents.notes[number];
    const why = quiet(`${reason} `, setting && element("code", {}, setting));
    return element("div", { class: "note" }, element("b", {}, action), ` ${subject}`, why);
  };
  const list = prompt.notes.length ? paged(prompt.notes, note) : quiet("Nothing.");
  return [element("h3", {}, "Left out or changed"), list];
}

function excerptTable(prompt) {
  const rows = prompt.excerpts.map(([session, position, score]) =>
    numberRow(messageLink(session, position), score.toFixed(2)),
  );
  return rows.length ? [element("h3", {}, "Recalled, with scores"), element("table", {}, rows)] : [];
}

function showPrompt(figure) {
  const prompt = contents.prompts[figure.number];
  const about = [headline(figure), prompt && `${prompt.mode} mode`, when(figure.time)];
  if (prompt?.task) about.push(`task ${prompt.task}`);
  byId("about").textContent = about.filter(Boolean).join(" · ");
  if (prompt) {
    byId("sent").replaceChildren(paged(prompt.messages, sentMessage));
    const account = [sectionTable(figure), noteList(prompt), excerptTable(prompt)];
    byId("account").replaceChildren(...account.flat());
    return;
  }
  const missing = quiet(
    "Only this prompt's figures are kept. The setting ", element("code", {}, "reports_kept"),
    " says how many are kept whole, and forgetting anything drops them. It was built after ",
    messageLink(contents.session, Math.max(figure.length - 1, 0)), ".",
  );
  byId("sent").replaceChildren(missing);
  byId("account").replaceChildren(...sectionTable(figure));
}
