// Live charts of this node's Prometheus metrics.
import { element, find } from "../dom.js";

const PERIOD_MS = 2_000;
const POINTS = 60;
const [LEFT, WIDTH, HEIGHT] = [40, 560, 130];

/**
 * @typedef {{time: number, values: [string, number][]}} Sample
 * @typedef {(now: Sample, before: Sample) => number} Measure NaN where there is nothing to tell.
 */

/**
 * The sum of the series of one metric that have all these labels.
 * @param {string} name
 * @param {...string} labels
 * @returns {(sample: Sample) => number}
 */
function level(name, ...labels) {
  const matches = (/** @type {string} */ series) =>
    series.split("{")[0] === `feedloom_${name}` && labels.every((label) => series.includes(label));
  return (sample) => sample.values.reduce((sum, [series, value]) => sum + (matches(series) ? value : 0), 0);
}

/**
 * @param {string} name
 * @param {...string} labels
 * @returns {Measure}
 */
function rate(name, ...labels) {
  const total = level(name, ...labels);
  return (now, before) => (Math.max(0, total(now) - total(before)) * 1_000) / (now.time - before.time);
}

/**
 * @param {string} cache
 * @returns {Measure}
 */
function hits(cache) {
  const all = rate("cache_requests_total", `cache="${cache}"`);
  const misses = rate("cache_requests_total", `cache="${cache}"`, 'tier="source"');
  return (now, before) => 100 * (1 - misses(now, before) / all(now, before));
}

const requests = (/** @type {string} */ kind) => rate("request_seconds_count", `kind="${kind}"`);

/** @type {[string, string, Record<string, Measure>][]} */
const CHARTS = [
  ["Requests a second", "", { homes: requests("home"), writes: requests("write"), other: requests("read") }],
  ["Cache hits", "%", { content: hits("content"), fragments: hits("fragment"), pages: hits("page") }],
  ["Fan-out lag", "", { "activities waiting": level("fanout_lag") }],
  ["Timeline inserts a second", "", {
    made: rate("timeline_inserts_total"),
    persisted: rate("timeline_inserts_persisted_total"),
  }],
];

/** @type {[string, string, (sample: Sample) => number][]} */
const FIGURES = [
  ["Readers in memory", "", level("readers", 'tier="hot"')],
  ["Timeline entries", "", level("timeline_entries")],
  ["Caches and timelines", " MiB", (sample) => level("memory_bytes")(sample) / 2 ** 20],
  ["Plugin calls", "", level("plugin_calls_total")],
  ["Plugin failures", "", level("plugin_failures_total")],
];

const { format } = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.append(...children);
  return made;
}

/**
 * @param {string} title
 * @param {string} unit
 * @param {[string, number[]][]} lines Oldest first.
 */
function chart(title, unit, lines) {
  const highest = Math.max(2, ...lines.flatMap(([, values]) => values.filter(Number.isFinite)));
  const power = 10 ** Math.floor(Math.log10(highest));
  const top = unit === "%" ? 100 : Math.ceil(highest / power) * power;
  const y = (/** @type {number} */ value) => HEIGHT * (1 - value / top);
  const plot = shape("svg", { viewBox: `0 -6 ${WIDTH} ${HEIGHT + 24}`, role: "img", "aria-label": title });
  for (const value of [0, top / 2, top]) {
    plot.append(
      shape("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value) + unit),
    );
  }
  plot.append(
    shape("text", { x: LEFT, y: HEIGHT + 16 }, "2 minutes ago"),
    shape("text", { x: WIDTH, y: HEIGHT + 16, "text-anchor": "end" }, "now"),
  );
  const legend = element("div", { class: "row legend end" });
  for (const [index, [name, values]] of lines.entries()) {
    const x = (/** @type {number} */ at) => WIDTH - ((values.length - 1 - at) * (WIDTH - LEFT)) / (POINTS - 1);
    const known = [...values.entries()].filter(([, value]) => Number.isFinite(value));
    const points = known.map(([at, value]) => `${x(at)},${y(value)}`).join(" ");
    const floor = [known.at(-1), known[0]].map((end) => `${x(end?.[0] ?? 0)},${HEIGHT}`).join(" ");
    const colour = { class: `series-${index}` };
    plot.append(shape("g", colour, shape("polygon", { points: `${points} ${floor}` }), shape("polyline", { points })));
    const latest = values.at(-1) ?? NaN;
    legend.append(element("span", colour, `${name} ${Number.isFinite(latest) ? format(latest) + unit : "–"}`));
  }
  const head = element("div", { class: "row" }, element("h2", {}, title), legend);
  return element("section", { class: "panel chart" }, head, plot);
}

/** @type {Map<Measure, number[]>} */
const history = new Map();
/** @type {Sample | undefined} */
let previous;

async function update() {
  const response = await fetch("/console/metrics");
  if (response.redirected) location.assign(response.url);
  if (!response.ok) throw new Error(response.statusText);
  const lines = (await response.text()).matchAll(/^(feedloom_.*) (\S+)$/gm);
  /** @type {Sample} */
  const now = { time: performance.now(), values: [...lines].map(([, series = "", value]) => [series, Number(value)]) };
  const extend = (/** @type {Measure} */ measure) => {
    const values = [...(history.get(measure) ?? []), previous ? measure(now, previous) : NaN].slice(-POINTS);
    history.set(measure, values);
    return values;
  };
  find("#charts", HTMLElement).replaceChildren(
    ...CHARTS.map(([title, unit, measures]) =>
      chart(title, unit, Object.entries(measures).map(([name, measure]) => [name, extend(measure)])),
    ),
  );
  find("#figures", HTMLElement).replaceChildren(
    ...FIGURES.map(([title, unit, measure]) =>
      element("div", { class: "panel" },
        element("span", { class: "muted" }, title),
        element("strong", {}, format(measure(now)) + unit),
      ),
    ),
  );
  previous = now;
}

for (;;) {
  const state = await update().then(() => "Live, every 2 seconds", () => "The node does not answer");
  const shown = find("#state", HTMLElement);
  if (shown.textContent !== state) shown.textContent = state;
  await new Promise((resume) => setTimeout(resume, PERIOD_MS));
}
