// The migration's page.

const { phase, from, to, layer } = data;
const running = phase === "running" || phase === "abandoning";

// In the order of migration_page.c.
const stages = [
  { name: running ? "waiting" : "settled", colour: running ? "ramp1" : "ramp4" },
  { name: "moving", colour: "over-fill" },
  { name: "moved", colour: "ramp5" },
].map((stage, index) => ({ ...stage, ...data.stages[index] }));
const [waiting, moving, moved] = stages;
const totalOf = (member) => waiting[member] + moving[member] + moved[member];
const shareMoved = (member) => format.percent(moved[member] / (totalOf(member) || 1));
const map = new HexMap("map");

function wording() {
  const left = waiting.regions + moving.regions;
  const headline = `Moving from resolution ${from} to ${to}`;
  if (phase === "none")
    return { status: "No migration under way", headline: `Keyed by resolution ${from}`, reason: "All state is at this resolution." };
  if (phase === "abandoning")
    return { status: "Abandoning", headline: `Staying at resolution ${from}`, reason: `The move to ${to} is being called off.` };
  if (phase === "closing")
    return { status: "Finishing", headline, reason: "Rollback is no longer possible. The map shows the new cells that have state of their own so far." };
  return {
    status: left > 0 ? "Migration under way" : "Ready to finish",
    headline,
    reason: `${left > 0 ? `${format.counted(left, "region")} still to move` : "Every region has moved"}. ` +
      "Until the migration is finished, any region can be rolled back exactly.",
  };
}

function showSummary() {
  const events = totalOf("events");
  showVerdict({
    ...wording(),
    subject: data.store ? `Migration of ${data.store}` : "Migration",
    command: data.command,
    figures: [
      running
        ? ["Regions moved", format.count(moved.regions), `of ${format.count(totalOf("regions"))}`]
        : ["Cells", format.count(totalOf("regions")), "with state"],
      running && ["Events moved", shareMoved("events"), `${format.count(moved.events)} events`],
      ["Total count", format.count(events), "which no move changes"],
      ["Estimated", format.percent(totalOf("estimated") / (events || 1)), "of the count, split by a move"],
    ],
  });
  put("facts", ...facts([
    ["Store", data.store],
    ["As of", format.time(data.time)],
    data.started !== null && [phase === "none" ? "Last migration" : "Started", format.time(data.started)],
    data.cutover !== null && ["Last cutover", format.time(data.cutover)],
    ["Ids held", format.count(totalOf("ids"))],
  ]));
}

function showProgress() {
  if (!reveal("progress-card", running && totalOf("regions"))) return;
  put("progress", ...[["Regions", "regions"], ["Events", "events"], ["Ids", "ids"]].flatMap(([name, member]) => [
    html("p", { class: "meter-label" }, html("span", {}, name), html("strong", {}, `${shareMoved(member)} moved`)),
    html("div", { class: "meter" }, ...[moved, moving, waiting].filter((stage) => stage[member] > 0).map((stage) =>
      html("i", {
        style: `flex: ${stage[member]}; background: var(--${stage.colour})`,
        title: `${format.count(stage[member])} ${stage.name}`,
      }))),
  ]));
}

function showMap() {
  reveal("spots-card", layer);
  if (!reveal("map", layer)) return put("map-note", "The store holds no state yet.");
  const cells = cellsOf(layer);
  const unmoved = cells.filter((cell) => stages[cell.detail] !== moved);
  const spots = (unmoved.length ? unmoved : cells).slice(0, 5);
  const columns = [
    ["State", (cell) => stages[cell.detail].name],
    ["Events", (cell) => format.count(cell.events)],
    ["Centre", (cell) => format.place(placeOf(cell.centre))],
  ];
  map.show({
    layer, spots,
    colours: [waiting.colour, moved.colour, moving.colour],
    colourOf: (cell) => stages[cell.detail].colour,
    outlined: moving.colour,
    tooltip: (cell) => ({
      title: cellName(nameOf(layer, cell)),
      lines: columns.map(([name, contents]) => [name, contents(cell)]),
    }),
  });
  put("legend", ...[moved, moving, waiting].filter((stage) => running || stage.regions).map((stage) =>
    legendEntry(swatch(stage.colour, stage === moving), `${format.count(stage.regions)} ${stage.name}`)));
  put("map-note",
    layer.shown < layer.total &&
      `The ${format.count(layer.shown)} busiest of ${format.count(layer.total)} regions are drawn, to keep this page small. `,
    MAP_HINT);
  put("spots-title", running && unmoved.length ? "Busiest regions still to move" : "Busiest regions");
  put("spots", table([["Pin", (_, index) => index + 1], ["Region", (cell) => spotButton(map, layer, cell)], ...columns], spots));
}

function showMoves() {
  if (!reveal("moves-card", data.moves.length)) return;
  put("moves", table([
    ["Region", ({ cell }) => cellName(cell)],
    ["Events", ({ events }) => format.count(events)],
    ["Moving since", ({ since }) => format.time(since)],
  ], data.moves));
}

showSummary();
showProgress();
showMap();
showMoves();
