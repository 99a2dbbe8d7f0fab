// Tokens by section over the prompts, with strips for the full history and for prefix reuse.

const SECTION_ORDER = [
  "system", "tools", "state protocol", "rules", "summaries", "history", "today", "excerpts",
  "quotations", "references", "examples", "facts", "question", "ledger", "tool loop", "framing",
];
const LEFT = 78;
const MAIN = { top: 10, bottom: 190 };
const FULL = { top: 210, bottom: 236 };
const REUSE = { top: 246, bottom: 272 };
const HEIGHT = 292;
const NARROWEST_BAR = 3;

const largest = (items, size) => items.reduce((most, item) => Math.max(most, size(item)), 0);
const within = (number, least, most) => Math.min(Math.max(number, least), most);
const sum = (items, size) => items.reduce((total, item) => total + size(item), 0);

// A round step that divides `span` into at most `parts`.
function roundStep(span, parts) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span / parts, 1)));
  return [1, 2, 5, 10].map((times) => times * power).find((step) => span / step <= parts);
}

class Chart {
  // `onPick` is given an index and whether it came by key; `onZoom`, the range to show.
  constructor(figures, onPick, onZoom) {
    this.figures = figures;
    this.onPick = onPick;
    this.onZoom = onZoom;
    this.picked = figures.length - 1;
    const used = new Set(figures.flatMap((figure) => Object.keys(figure.sections)));
    this.sections = [...new Set([...SECTION_ORDER.filter((name) => used.has(name)), ...used])];
    const marks = {
      budget: "budget",
      full: "full history",
      compaction: "compaction",
      peak: "largest prompt (bars are means)",
    };
    byId("legend").append(
      ...this.sections.map((name) => element("li", {}, sectionKey(name))),
      ...Object.entries(marks).map(([mark, name]) => element("li", { class: `key ${mark}` }, name)),
    );
    byId("unzoom").addEventListener("click", () => {
      byId("chart").focus();
      onZoom(0, figures.length);
    });
    byId("chart").addEventListener("keydown", (event) => this.press(event));
    const [first, last] = [figures[0].number, figures.at(-1).number];
    filled(byId("chart"), { "aria-valuemin": first, "aria-valuemax": last }, []);
    new ResizeObserver(() => this.width && this.width !== this.room() && this.draw()).observe(
      byId("chart"),
    );
  }

  room() {
    return Math.max(byId("chart").clientWidth, 2 * LEFT);
  }

  zoom(start, end) {
    if (start === this.start && end === this.end) return;
    [this.start, this.end] = [start, end];
    byId("unzoom").hidden = end - start === this.figures.length;
    this.draw();
  }

  // Page Up and Page Down go from one compaction to the next.
  press(event) {
    const { figures, picked } = this;
    const goal = {
      ArrowLeft: () => picked - 1,
      ArrowRight: () => picked + 1,
      Home: () => 0,
      End: () => figures.length - 1,
      PageUp: () => figures.findLastIndex((one, index) => one.compacted && index < picked),
      PageDown: () => figures.findIndex((one, index) => one.compacted && index > picked),
    }[event.key]?.();
    const scale = { "+": 1 / 4, "=": 1 / 4, "-": 4 }[event.key];
    if ((goal === undefined && !scale) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (scale) {
      const span = within(Math.round((this.end - this.start) * scale), 10, figures.length);
      const start = within(picked - (span >> 1), 0, figures.length - span);
      this.onZoom(start, start + span);
    } else if (figures[goal]) {
      this.onPick(goal, true);
    }
  }

  x(index) {
    return LEFT + ((index - this.start) * (this.width - LEFT)) / (this.end - this.start);
  }

  // Where there are more prompts than bars, a bar is the mean of several. Its `figure` is the
  // largest of them, which a line shows and a click picks, so that the mean hides nothing.
  makeBars() {
    const each = Math.ceil(((this.end - this.start) * NARROWEST_BAR) / (this.width - LEFT));
    const bars = [];
    for (let start = this.start; start < this.end; start += each) {
      const end = Math.min(start + each, this.end);
      const group = this.figures.slice(start, end);
      const most = largest(group, (figure) => figure.tokens);
      const index = start + group.findIndex((figure) => figure.tokens === most);
      const [left, right] = [this.x(start), this.x(end)];
      bars.push({ start, end, group, index, figure: this.figures[index], left, right });
    }
    return bars;
  }

  draw() {
    this.width = this.room();
    this.bars = this.makeBars();
    const top = 1.08 * largest(this.bars, (bar) => Math.max(bar.figure.budget, bar.figure.tokens));
    const y = (tokens) => MAIN.bottom - (tokens / top) * (MAIN.bottom - MAIN.top);
    const area = { y: MAIN.top, height: REUSE.bottom - MAIN.top };
    this.marker = shape("rect", { class: "picked", ...area });
    this.dragged = shape("rect", { class: "dragged", ...area, width: 0 });
    const svg = shape(
      "svg", { width: this.width, height: HEIGHT, "aria-hidden": true },
      this.axes(top, y), this.stacks(y), this.lines(top, y), this.strips(),
      this.marker, this.dragged,
    );
    this.listen(svg);
    byId("chart").replaceChildren(svg);
    this.mark(this.picked);
  }

  label(text, y) {
    return shape("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, text);
  }

  axes(top, y) {
    const nodes = [];
    for (let tokens = 0; tokens <= top; tokens += roundStep(top, 5)) {
      const line = shape("path", { class: "grid", d: `M${LEFT},${y(tokens)}H${this.width}` });
      nodes.push(line, this.label(count(tokens), y(tokens)));
    }
    const step = roundStep(this.end - this.start, Math.max(2, this.width / 90));
    for (let index = this.start; index < this.end; index++) {
      const [number, x] = [this.figures[index].number, this.x(index + 0.5)];
      if (number % step === 0 && x < this.width - 18) {
        nodes.push(shape("text", { x, y: HEIGHT - 4, "text-anchor": "middle" }, count(number)));
      }
    }
    return [...nodes, this.label("prompt", HEIGHT - 8)];
  }

  boxes(attributes, edges) {
    const box = (bar) => {
      const [bottom, top] = edges(bar);
      const gap = bar.right - bar.left > 6 ? 0.6 : 0;
      return `M${bar.left + gap},${bottom}V${top}H${bar.right - gap}V${bottom}z`;
    };
    return shape("path", { ...attributes, d: this.bars.map(box).join("") });
  }

  stacks(y) {
    const heights = new Map();
    return this.sections.map((name) =>
      this.boxes({ "data-section": name }, (bar) => {
        const below = heights.get(bar) ?? 0;
        const mean = sum(bar.group, (figure) => figure.sections[name] ?? 0) / bar.group.length;
        heights.set(bar, below + mean);
        return [y(below), y(below + mean)];
      }),
    );
  }

  lines(top, y) {
    const budget = this.bars.map(
      (bar, order) => `${order ? "L" : "M"}${bar.left},${y(bar.figure.budget)}H${bar.right}`,
    );
    // The full history soon leaves this scale; its strip follows it from there.
    const fits = (bar) => bar && bar.figure.full_tokens <= top;
    const full = this.bars.map((bar, order) => {
      const joined = fits(this.bars[order - 1]);
      const point = `${(bar.left + bar.right) / 2},${y(Math.min(top, bar.figure.full_tokens))}`;
      return joined ? `L${point}` : fits(bar) ? `M${point}` : "";
    });
    const compactions = this.bars
      .filter((bar) => bar.group.some((figure) => figure.compacted))
      .map((bar) => `M${(bar.left + bar.right) / 2},${MAIN.bottom + 3}l4,7h-8z`);
    const peak = this.bars
      .filter((bar) => bar.group.length > 1)
      .map((bar) => `M${bar.left},${y(bar.figure.tokens)}H${bar.right}`);
    byId("legend").querySelector(".peak").hidden = !peak.length;
    return Object.entries({ peak, budget, full, compaction: compactions }).map(([name, steps]) =>
      shape("path", { class: name, d: steps.join("") }),
    );
  }

  strips() {
    const most = largest(this.bars, (bar) => bar.group.at(-1).full_tokens);
    const strip = (band, name, scale, share) => [
      this.boxes({ class: "strip" }, (bar) => [
        band.bottom,
        band.bottom - share(bar) * (band.bottom - band.top),
      ]),
      this.label(name, band.top + 6),
      this.label(scale, band.top + 19),
    ];
    const reuse = ({ group }) => sum(group, (f) => f.reused_tokens) / sum(group, (f) => f.tokens);
    const full = ({ group }) => group.at(-1).full_tokens / (most || 1);
    return [
      ...strip(FULL, "full history", `to ${count(most)}`, full),
      ...strip(REUSE, "prefix reuse", "to 100%", reuse),
    ];
  }

  mark(index) {
    this.picked = index;
    const bar = this.bars.find(({ start, end }) => start <= index && index < end);
    filled(byId("chart"), { "aria-valuenow": this.figures[index].number }, []);
    filled(this.marker, { x: bar?.left ?? 0, width: bar ? bar.right - bar.left : 0 }, []);
  }

  listen(svg) {
    let pressed = null;
    const barAt = (event) => {
      const x = event.clientX - svg.getBoundingClientRect().left;
      return this.bars.find((bar) => x < bar.right) ?? this.bars.at(-1);
    };
    // A marker is wider than a narrow bar, and stands for a compaction, not the largest prompt.
    const pointedAt = (event) => {
      const { left, top } = svg.getBoundingClientRect();
      const [x, y] = [event.clientX - left, event.clientY - top];
      const away = (bar) => Math.abs((bar.left + bar.right) / 2 - x);
      const [nearest] = this.bars
        .filter((bar) => MAIN.bottom < y && y < FULL.top && away(bar) <= 6)
        .filter((bar) => bar.group.some((figure) => figure.compacted))
        .sort((a, b) => away(a) - away(b));
      if (nearest) return [nearest.start + nearest.group.findIndex((one) => one.compacted), ""];
      const { index, group } = barAt(event);
      return [index, group.length > 1 ? `, the largest of ${group.length}` : ""];
    };
    const between = (event) => [pressed, barAt(event)].sort((a, b) => a.start - b.start);
    svg.addEventListener("pointerdown", (event) => {
      pressed = barAt(event);
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      const [index, among] = pointedAt(event);
      const figure = this.figures[index];
      byId("pointed").textContent = `Prompt ${count(figure.number)}${among}: ${headline(figure)}`;
      if (!pressed) return;
      const [first, last] = between(event);
      filled(this.dragged, { x: first.left, width: last.right - first.left }, []);
    });
    svg.addEventListener("pointerup", (event) => {
      if (!pressed) return;
      const [first, last] = between(event);
      pressed = null;
      this.dragged.setAttribute("width", 0);
      if (first !== last && last.right - first.left > 12) this.onZoom(first.start, last.end);
      else this.onPick(pointedAt(event)[0], false);
    });
    svg.addEventListener("pointercancel", () => this.draw());
    svg.addEventListener("pointerleave", () => byId("pointed").replaceChildren());
  }
}
