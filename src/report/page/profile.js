// The profile's page.

const { verdict, limits, sample, input, rows, composite } = data;
const RAMP = ["ramp0", "ramp1", "ramp2", "ramp3", "ramp4", "ramp5", "ramp6"];
const SPOTS = 5;
const rateWord = sample.means ? "Mean" : "Peak";
const rowAt = (resolution) => rows.find((row) => row.resolution === resolution);
const advisedRow = rowAt(verdict.chosen) ?? rowAt(verdict.resolution) ?? rowAt(composite?.resolution);
const assumed = (isAssumed) => (isAssumed ? " (assumed)" : "");
const rateLimitText = `limit ${format.rate(limits.rate)}${assumed(limits.capacityAssumed)}`;
const map = new HexMap("map");

// Consumers bear the sum of their partitions, and partitions of their cells.
const worstRate = (row) => (row.consumers ?? row.partitions ?? row).hottestRate;
const worstUnit = rows[0].consumers ? "consumer" : rows[0].partitions ? "partition" : "cell";

function headline() {
  if (verdict.chosen >= 0) return `Key by resolution ${verdict.chosen}`;
  if (composite) return `Salt ${format.counted(composite.cells, "cell")} at resolution ${composite.resolution}`;
  if (verdict.resolution >= 0)
    return `Resolution ${verdict.resolution} needs ${format.counted(verdict.partitions, "partition")}`;
  return "No resolution fits";
}

function statusLine() {
  const today = `today’s resolution ${verdict.current} ${verdict.currentFits ? "fits" : "does not fit"}`;
  const outcome = verdict.chosen >= 0 ? "Recommendation" : "Nothing fits as things stand";
  return verdict.current >= 0 ? `${outcome} · ${today}` : outcome;
}

function showSummary() {
  const row = advisedRow ?? rows.at(-1);
  const advised = verdict.resolution >= 0;
  const at = `at resolution ${verdict.resolution}${verdict.salted ? ", salted" : ""}`;
  showVerdict({
    subject: input.name ? `Profile of ${input.name}` : "Profile",
    status: statusLine(),
    alarming: verdict.chosen < 0 || (verdict.current >= 0 && !verdict.currentFits),
    headline: headline(),
    reason: verdict.reason,
    command: verdict.command,
    figures: [
      verdict.salted && composite
        ? ["Hottest salted key", format.rate(composite.hottestRate), rateLimitText]
        : [`Hottest cell at ${row.resolution}`, format.rate(row.hottestRate), rateLimitText],
      ["Active cells", format.count(row.activeCells), `limit ${format.count(limits.cells)}${assumed(limits.cellsAssumed)}`],
      advised && ["Partitions advised", format.count(verdict.partitions), at],
      advised && ["Room to grow", format.factor(verdict.headroom), `with ${format.counted(verdict.partitions, "partition")}`],
    ],
  });
  reveal("warnings", data.warnings.length);
  put("warnings", ...data.warnings.map((warning) => html("li", {}, warning)));
  reveal("advice-card", data.advice.length);
  put("advice", ...data.advice.map((sentence) => html("li", {}, sentence)));
}

function outcomeOf(row) {
  if (row.fits) return row.resolution === verdict.chosen ? "✓ chosen" : "✓ fits";
  const causes = [worstRate(row) > limits.rate && "too hot", row.activeCells > limits.cells && "too many cells"];
  return html("span", { class: "over" }, `✕ ${causes.filter(Boolean).join(", ") || "does not fit"}`);
}

const resolutionColumns = [
  ["Active cells", (row) => format.count(row.activeCells)],
  [`${rateWord} rate`, (row) => format.rate(row.hottestRate)],
  rows[0].partitions && ["Partition", (row) => format.rate(row.partitions.hottestRate)],
  rows[0].consumers && ["Consumer", (row) => format.rate(row.consumers.hottestRate)],
  ["Headroom", (row) => format.factor(row.headroom)],
  ["Outcome", outcomeOf],
].filter(Boolean);

function showResolutions(selected) {
  const bars = (valueOf) => rows.map((row) => ({
    name: String(row.resolution),
    value: valueOf(row),
    selected: row === selected,
    pick: () => select(row),
    tooltip: {
      title: `Resolution ${row.resolution}`,
      lines: resolutionColumns.map(([name, contents]) => [name, contents(row)]),
    },
  }));
  put("rate-note", `${rateWord} events a second on the hottest ${worstUnit}. Log scale.`);
  barChart("rate-chart", {
    label: "Hottest rate by resolution", bars: bars(worstRate), logarithmic: true,
    limit: limits.rate, limitText: rateLimitText,
  });
  barChart("cell-chart", {
    label: "Active cells by resolution", bars: bars((row) => row.activeCells), logarithmic: true,
    limit: limits.cells, limitText: `limit ${format.count(limits.cells)}${assumed(limits.cellsAssumed)}`,
  });
  put("table", table([
    ["Resolution", (row) => `${row.resolution}${row.resolution === verdict.current ? " (today)" : ""}`],
    resolutionColumns[0],
    ["Hottest cell", (row) => cellName(row.hottestCell)],
    resolutionColumns[1],
    !sample.means && ["Its mean", (row) => format.rate(row.meanRate)],
    ["p99", (row) => format.rate(row.p99Rate)],
    ...resolutionColumns.slice(2, -1),
    rows.some((row) => row.hopShare > 0) && ["Partition hops", (row) => format.percent(row.hopShare)],
    resolutionColumns.at(-1),
  ], rows, (row) => row === selected));
}

function mapNote({ shown, total, hiddenMost }, backdrop) {
  if (shown === total) return `${format.counted(total, "cell")}, all drawn. ${MAP_HINT}`;
  return `The ${format.count(shown)} hottest of ${format.count(total)} cells are drawn, to keep this ` +
    `page small; none of the rest is above ${format.rate(hiddenMost)}. ` +
    `${backdrop ? `Grey is where resolution ${backdrop.resolution} has traffic. ` : ""}${MAP_HINT}`;
}

function showMap({ layer }) {
  reveal("spots-card", layer);
  if (!reveal("map", layer)) return put("map-note", "This profile was made without its cells, so it has no map.");
  const cells = cellsOf(layer);
  const isOver = (cell) => cell.value > Math.fround(limits.rate);
  const most = (cells.find((cell) => !isOver(cell)) ?? cells[0]).value;
  const least = Math.max(Math.min(cells.at(-1).value, most), most / 1000);
  const shade = (value) => (most > least ? Math.log(value / least) / Math.log(most / least) : 0.5);
  for (const cell of cells)
    cell.colour ??= isOver(cell) ? "over-fill" : RAMP[clamp(Math.floor(shade(cell.value) * RAMP.length), 0, RAMP.length - 1)];
  const backdrop = layer.shown < layer.total &&
    rows.findLast((row) => row.resolution < layer.resolution && row.layer.shown === row.layer.total)?.layer;
  const spots = cells.slice(0, SPOTS);
  const columns = [
    [`${rateWord} rate`, (cell) => format.rate(cell.value)],
    ["Of the limit", (cell) => isOver(cell)
      ? html("span", { class: "over" }, `${format.factor(cell.value / limits.rate)}, over`)
      : format.percent(cell.value / limits.rate)],
    !sample.means && ["Peak time", (cell) => format.time(cell.detail * 1000)],
    ["Events", (cell) => format.count(cell.events)],
    ["Centre", (cell) => format.place(placeOf(cell.centre))],
  ].filter(Boolean);
  map.show({
    layer, backdrop, spots,
    colours: [...RAMP, "over-fill"],
    colourOf: (cell) => cell.colour,
    outlined: "over-fill",
    tooltip: (cell) => ({
      title: cellName(nameOf(layer, cell)),
      lines: columns.map(([name, contents]) => [name, contents(cell)]),
    }),
  });
  put("legend",
    !isOver(cells.at(-1)) && legendEntry(`${rateWord} rate ${format.rate(least)}`,
      html("span", { class: "ramp" }, ...RAMP.map((name) => swatch(name))), `${format.rate(most)}, log scale`),
    isOver(cells[0]) && legendEntry(swatch("over-fill", true), "over the limit"),
    legendEntry("① hot spots"));
  put("map-note", mapNote(layer, backdrop));
  put("spots-title", `Hot spots at resolution ${layer.resolution}`);
  put("spots", table([["Pin", (_, index) => index + 1], ["Cell", (cell) => spotButton(map, layer, cell)], ...columns], spots));
}

// `unit` is "partition" or "consumer".
function showSpread(unit, spread, resolution) {
  if (!reveal(`${unit}s-card`, spread)) return;
  const title = `Load per ${unit} at resolution ${resolution}`;
  put(`${unit}s-title`, title);
  put(`${unit}s-note`,
    `${rateWord} events a second on ${format.counted(spread.count, unit)}, with plain keys hashed by ` +
    `${data.partitioner}. Skew: coefficient of variation ${spread.cv.toFixed(2)}, Gini ${spread.gini.toFixed(2)}.`,
    spread.perBar > 1 && ` Each bar is the hottest of ${format.count(spread.perBar)}.`);
  const bars = spread.bars.map(({ index, rate, events }, bar) => ({
    name: String(bar * spread.perBar),
    value: rate,
    selected: index === spread.hottest,
    tooltip: { title: `${unit} ${index}`, lines: [[rateWord, format.rate(rate)], ["Events", format.count(events)]] },
  }));
  barChart(`${unit}s-chart`, { label: title, bars, limit: limits.rate, limitText: rateLimitText });
}

function showPartitions({ partitions, consumers, behind, resolution }) {
  showSpread("partition", partitions, resolution);
  showSpread("consumer", consumers, resolution);
  if (!reveal("behind", partitions && behind.length)) return;
  const when = partitions.peakTime === null ? "" : ` at ${format.time(partitions.peakTime)}`;
  put("behind", `Behind partition ${partitions.hottest}${when}: `,
    ...behind.flatMap(({ cell, rate }, index) => [index > 0 && ", ", cellName(cell), ` ${format.rate(rate)}`]), ".");
}

function select(row) {
  rows.forEach((each) => each.button.setAttribute("aria-pressed", each === row));
  showResolutions(row);
  showMap(row);
  showPartitions(row);
}

function showTraffic() {
  const { steps, stepMs } = data.traffic;
  if (!reveal("traffic-card", steps.length > 1 && sample.peakTime !== null)) return;
  put("traffic-note", `Events a second in the whole stream. `,
    stepMs > sample.windowMs
      ? `The line is the busiest ${format.duration(sample.windowMs)} of each ${format.duration(stepMs)}, and the area is the mean.`
      : `Each step is ${format.duration(stepMs)}.`);
  timeChart("traffic-chart", { label: "Traffic over time", ...data.traffic, ...sample });
}

function showSalts() {
  if (!reveal("salts-card", composite)) return;
  const { cells, keys, salts, resolution } = composite;
  put("salts-note", `${format.counted(cells, "cell")} in ${format.counted(keys, "key")}. `,
    "A salted cell’s events no longer share a partition.",
    salts.length < cells && ` The first ${salts.length} are listed; --json has them all.`);
  put("salts", table([
    ["Cell", ({ cell }) => cellName(cell)],
    ["Buckets", ({ buckets }) => format.count(buckets)],
    ["Keys", ({ cell, buckets }) => cellName(`${resolution}:${cell}#0 to #${buckets - 1}`)],
  ], salts));
}

function showSample() {
  const rejections = input.rejections.map(({ reason, count, first }) =>
    ["Rejected", `${format.counted(count, "row")}: ${reason}${first ? ` (first: ${first})` : ""}`]);
  put("facts", ...facts([
    ["Source", input.name],
    ["Events", `${format.count(sample.events)} in ${format.duration(sample.spanMs)}`],
    ...(rejections.length ? rejections : [["Rejected", format.counted(sample.rejected, "row")]]),
    sample.first !== null && ["Period", `${format.time(sample.first)} to ${format.time(sample.last)}`],
    ["Rates", sample.means ? "means over the whole sample" : `peaks in windows of ${format.duration(sample.windowMs)}`],
    sample.scale !== 1 && ["Scaled by", format.factor(sample.scale)],
    ["Capacity", format.rate(limits.capacity) + assumed(limits.capacityAssumed)],
    ["Utilisation", format.percent(limits.utilisation) + assumed(limits.utilisationAssumed)],
    ["Latitude", input.latitude],
    ["Longitude", input.longitude],
    ["Time", input.time],
    ["Asset", input.asset],
  ]));
}

showSummary();
for (const row of rows) row.button = button(row.resolution, () => select(row));
put("switch", html("span", {}, "Resolution"), ...rows.map((row) => row.button));
select(advisedRow ?? rows.at(-1));
showTraffic();
showSalts();
showSample();
