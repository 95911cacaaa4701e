// Bar and time charts, drawn as SVG at the width that they have.

const MARGIN = { left: 44, right: 4, top: 26, bottom: 22 };

// The first of 1, 2 and 5 times a power of ten that is at least `value`.
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= value * 0.999999);
}

function sequence(first, last, step) {
  const count = Math.floor((last - first) / step + 1e-9) + 1;
  return Array.from({ length: count }, (_, i) => first + i * step);
}

// An axis has ticks, and places a value from 0 at the bottom to 1 at the top.
function linearAxis(values) {
  const most = Math.max(...values) || 1;
  const step = roundStep(most / 4);
  const top = Math.ceil(most / step) * step;
  return { ticks: sequence(0, top, step), place: (value) => value / top };
}

function logAxis(values) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(Math.min(...powers) - 0.15);
  const high = Math.max(...powers) + 0.15;
  return {
    ticks: sequence(low, high, Math.ceil((high - low) / 5)).map((power) => 10 ** power),
    place: (value) => Math.max(0, (Math.log10(value) - low) / (high - low)),
  };
}

const chartPainters = new Map();
const chartObserver = new ResizeObserver((entries) =>
  entries.forEach(({ target }) => chartPainters.get(target)()));

// Draws the grid and what `marks` returns, now and whenever the width changes.
function chart(id, { label, height, axis }, marks) {
  const box = byId(id);
  const paint = () => {
    const width = box.clientWidth;
    if (width <= MARGIN.left + MARGIN.right) return;
    const plot = { left: MARGIN.left, right: width - MARGIN.right, bottom: height - MARGIN.bottom };
    plot.width = plot.right - plot.left;
    plot.height = plot.bottom - MARGIN.top;
    plot.y = (value) => plot.bottom - axis.place(value) * plot.height;
    const grid = axis.ticks.flatMap((tick) => [
      rule(plot, tick, "grid"),
      text(plot.left - 8, plot.y(tick) + 4, format.compact(tick), "end"),
    ]);
    const attributes = { width, height, role: "img", "aria-label": label, pointerleave: hideTooltip };
    box.replaceChildren(svg("svg", attributes, ...grid, ...marks(plot)));
  };
  chartPainters.set(box, paint);
  chartObserver.observe(box);
  paint();
}

function rule(plot, value, kind) {
  return svg("line", { class: kind, x1: plot.left, x2: plot.right, y1: plot.y(value), y2: plot.y(value) });
}

function text(x, y, words, anchor = "middle", kind = "") {
  return svg("text", { class: kind, x, y, "text-anchor": anchor }, words);
}

// Text above a point, kept inside the plot.
function callout(plot, x, y, words) {
  const half = words.length * 3.3;
  return text(clamp(x, plot.left + half, plot.right - half), y, words, "middle", "label");
}

function hatchPattern() {
  return svg("pattern",
    { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { class: "hatch", width: 6, height: 6 }),
    svg("line", { class: "hatch-line", x1: 3, x2: 3, y2: 6 }));
}

// Each bar is {name, value, selected, tooltip, pick}. A limit far above them all is only named.
function barChart(id, { label, bars, limit, limitText, logarithmic }) {
  const values = bars.map((bar) => bar.value);
  const limitInSight = logarithmic || limit <= 4 * Math.max(...values);
  const axis = (logarithmic ? logAxis : linearAxis)(limitInSight ? [...values, limit] : values);
  chart(id, { label, height: 190, axis }, (plot) => {
    const pitch = plot.width / bars.length;
    const width = Math.min(pitch * 0.72, 56);
    const nameEvery = roundStep(Math.max(1, (8 + 7 * bars.at(-1).name.length) / pitch));
    const shapes = [], labels = [], targets = [];
    bars.forEach((bar, index) => {
      const x = plot.left + (index + 0.5) * pitch;
      const y = Math.min(plot.y(bar.value), plot.bottom - (bar.value > 0 ? 1 : 0));
      const kinds = ["bar", bar.value > limit && "over", bar.selected && "selected", width > 8 && "hatched"];
      shapes.push(svg("rect", {
        class: kinds.filter(Boolean).join(" "),
        x: x - width / 2, y, width, height: plot.bottom - y, rx: Math.min(3, width / 4),
      }));
      if (index % nameEvery === 0)
        labels.push(text(x, plot.bottom + 16, bar.name, "middle", bar.selected ? "label" : ""));
      if (pitch >= 38 || bar.selected) labels.push(callout(plot, x, y - 5, format.compact(bar.value)));
      targets.push(svg("rect", {
        class: bar.pick ? "target pickable" : "target",
        x: x - pitch / 2, y: MARGIN.top, width: pitch, height: plot.height,
        pointermove: (event) => showTooltip(event, bar.tooltip),
        click: () => bar.pick?.(),
      }));
    });
    const key = text(plot.right, 8, limitInSight ? `╌ ${limitText}` : `${limitText}, far above`, "end", "limit-label");
    return [hatchPattern(), ...shapes, limitInSight && rule(plot, limit, "limit"), key, ...labels, ...targets];
  });
}

function timeTicks(start, end, most) {
  const minute = 6e4, hour = 36e5, day = 864e5;
  const steps = [1e3, 5e3, 15e3, minute, 5 * minute, 15 * minute, hour, 3 * hour, 6 * hour, 12 * hour];
  const least = (end - start) / most;
  const step = steps.find((each) => each >= least) ?? day * roundStep(Math.max(1, least / day));
  return sequence(Math.ceil(start / step) * step, end, step).map((time) => {
    const [date, clock] = format.time(time).split(" ");
    return { time, name: time % day === 0 ? date : clock };
  });
}

// The mean of each step as an area, under its busiest window as a line.
function timeChart(id, { label, start, stepMs, steps, peakTime, peakRate }) {
  const end = start + steps.length * stepMs;
  const axis = linearAxis(steps.map((step) => step.peak * 1.05));
  chart(id, { label, height: 210, axis }, (plot) => {
    const x = (time) => plot.left + ((time - start) / (end - start)) * plot.width;
    const stairs = (member) =>
      steps.map((step, i) => `V${plot.y(step[member])}H${x(start + (i + 1) * stepMs)}`).join("");
    const stepAt = (time) => clamp(Math.floor((time - start) / stepMs), 0, steps.length - 1);
    const peakX = x(start + (stepAt(peakTime) + 0.5) * stepMs);
    const pointermove = (event) => {
      const { left, width } = event.target.getBoundingClientRect();
      const index = stepAt(start + ((event.clientX - left) / width) * (end - start));
      const { peak, mean } = steps[index];
      const lines = [["Peak", format.rate(peak)], ["Mean", format.rate(mean)]];
      showTooltip(event, { title: format.time(start + index * stepMs), lines });
    };
    return [
      svg("path", { class: "area", d: `M${plot.left} ${plot.bottom}${stairs("mean")}V${plot.bottom}Z` }),
      svg("path", { class: "curve", d: `M${plot.left} ${plot.y(steps[0].peak)}${stairs("peak")}` }),
      ...timeTicks(start, end, plot.width / 90).map(({ time, name }) =>
        text(Math.min(x(time), plot.right - name.length * 3), plot.bottom + 16, name)),
      svg("circle", { class: "dot", cx: peakX, cy: plot.y(peakRate), r: 5 }),
      callout(plot, peakX, plot.y(peakRate) - 10, `Peak ${format.rate(peakRate)} at ${format.time(peakTime)}`),
      svg("rect", { x: plot.left, y: MARGIN.top, width: plot.width, height: plot.height, opacity: 0, pointermove }),
    ];
  });
}
