// The log: all of it, the part around one message, or what a search finds.

const AROUND = 30;
const LEAD = 200;
const ALIKE = ["'’‘ʼ", '"“”„「」', "-‐‑–—", ",，", ":：", ";；", "?？", "!！", "(（", ")）"];

let log;
let promptsByLength;

function readLog() {
  log = session.log.map(([position, role, name, time, task, text, others]) => (
    { position, role, name, time, task, text: session.texts[text], others }
  ));
  promptsByLength = new Map(session.figures.map((figure) => [figure.length, figure.number]));
}

// Whatever the case, the spacing, and the shape of quote marks and other punctuation.
function patternFor(words) {
  const escaped = (letters) => [...letters].map((one) => `\\u{${one.codePointAt(0).toString(16)}}`);
  const alike = (letter) => escaped(ALIKE.find((kind) => kind.includes(letter)) ?? letter).join("");
  const spelt = (word) => [...word].map((letter) => `[${alike(letter)}]`).join("");
  return words.trim() ? new RegExp(words.trim().split(/\s+/).map(spelt).join("\\s+"), "giu") : null;
}

function loggedMessage({ position, role, name, time, task, text, others }, pattern) {
  const render = (shown) => wrapped(shown, pattern);
  const from = Math.max((pattern ? text.search(pattern) : 0) - LEAD, 0);
  const prompt = role === "assistant" && promptsByLength.get(position);
  const speaker = name && element("bdi", {}, render(name));
  const details = [
    listed(speaker, when(time), task && `task ${task}`),
    pattern && messageLink(position, "Show in place"),
    prompt && link(`Its prompt, ${count(prompt)}`, { tab: "prompt", prompt }),
  ];
  const attached = others.length > 0 && quiet(`With: ${others.join(", ")}`);
  return messageRow(`${position} ${role}`, details, textBlock(text, {}, { render, from }), attached);
}

// Returns the row of the message that is asked for.
function showTranscript(search, message) {
  const pattern = patternFor(search);
  if (pattern) {
    const has = (text) => (text ?? "").search(pattern) >= 0;
    const found = log.filter(({ text, name }) => has(text) || has(name));
    fill("found", `${count(found.length)} of ${counted(log.length, "message")}`);
    fill("log", paged(found, (one) => loggedMessage(one, pattern)));
    return null;
  }
  const next = message === "" ? -1 : log.findIndex(({ position }) => position >= Number(message));
  const index = next < 0 && message !== "" ? log.length - 1 : next;
  const isAbsent = message !== "" && log[index]?.position !== Number(message);
  fill("found", isAbsent ? `Message ${message} is not in the log.` : counted(log.length, "message"));
  let wanted = null;
  const row = (one, at) => {
    const node = loggedMessage(one, null);
    if (at === index) wanted = filled(node, { tabindex: -1 }, []);
    node.classList.toggle("marked", at === index && !isAbsent);
    return node;
  };
  fill("log", paged(log, row, { start: Math.max(index - AROUND, 0) }));
  return wanted;
}
