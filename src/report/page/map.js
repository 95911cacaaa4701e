// The map of hexagons: a canvas that pans and zooms.

const EARTH_RADIUS_M = 6371007;
const GRATICULE_STEPS = [1e-5, 1e-4, 5e-4, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30];

// A scene is {layer, backdrop, colours, colourOf, outlined, spots, tooltip}. Colours are names of
// CSS variables, and `outlined` is the one whose cells also get an outline.
class HexMap {
  constructor(id) {
    this.canvas = html("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": "Map of cells. Arrow keys pan, and plus and minus zoom.",
      pointerdown: (event) => this.press(event),
      pointermove: (event) => (this.grip ? this.drag(event) : this.hover(event)),
      lostpointercapture: () => (this.grip = null),
      pointerleave: (event) => event.pointerType === "mouse" && this.highlight(null),
      dblclick: (event) => this.zoom(2, this.offsetOf(event)),
      wheel: (event) => this.wheel(event),
      keydown: (event) => this.key(event),
    });
    this.pen = this.canvas.getContext("2d");
    put(id, this.canvas, html("div", { class: "zoom" },
      button("+", () => this.zoom(2), { "aria-label": "Zoom in" }),
      button("−", () => this.zoom(0.5), { "aria-label": "Zoom out" }),
      button("Fit", () => this.look(null), { "aria-label": "Fit the cells" })));
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  // The view stays where the reader has put it; until then it frames each scene.
  show(scene) {
    this.scene = scene;
    this.highlighted = null;
    this.look(this.steered ? this.view : null);
  }

  look(view) {
    this.view = view;
    this.steered = Boolean(view);
    hideTooltip();
    this.redraw();
  }

  goTo(cell) {
    this.highlighted = cell;
    this.look(new View(cell.centre, Math.max(this.side / 4.1, this.side / 16 / cell.radius)));
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  get side() {
    return Math.min(this.canvas.clientWidth, this.canvas.clientHeight);
  }

  offsetOf(event) {
    return [event.offsetX - this.canvas.clientWidth / 2, event.offsetY - this.canvas.clientHeight / 2];
  }

  zoom(factor, [x, y] = [0, 0]) {
    const { view } = this;
    if (!view) return;
    const scale = clamp(view.scale * factor, this.side / 4.1, 2e9);
    const pull = 1 - view.scale / scale;
    this.look(new View(view.unproject(x * pull, y * pull), scale));
  }

  pan(x, y) {
    if (this.view) this.look(new View(this.view.unproject(x, y), this.view.scale));
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.grip = event;
    this.hover(event);
  }

  drag(event) {
    if (event.pointerId !== this.grip.pointerId) return;
    this.pan(this.grip.clientX - event.clientX, this.grip.clientY - event.clientY);
    this.grip = event;
  }

  // The wheel scrolls the page until the map has been clicked. A pinch comes as Ctrl and wheel.
  wheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.canvas) return;
    event.preventDefault();
    this.zoom(2 ** (-clamp(event.deltaY, -30, 30) / 60), this.offsetOf(event));
  }

  key(event) {
    const step = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
    event.preventDefault();
    if (step) this.pan(...step);
    else this.zoom(factor);
  }

  hover(event) {
    if (!this.view) return;
    const [x, y, z] = this.view.unproject(...this.offsetOf(event));
    let nearest, least = Infinity;
    for (const cell of cellsOf(this.scene.layer)) {
      const { centre } = cell;
      const squared = (centre[0] - x) ** 2 + (centre[1] - y) ** 2 + (centre[2] - z) ** 2;
      if (squared < least) [nearest, least] = [cell, squared];
    }
    const hit = Math.sqrt(least) <= Math.max(nearest.radius, 6 / this.view.scale);
    this.highlight(hit ? nearest : null);
    if (hit) showTooltip(event, this.scene.tooltip(nearest));
  }

  highlight(cell) {
    if (!cell) hideTooltip();
    if (cell !== this.highlighted) this.redraw();
    this.highlighted = cell;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.scene && this.side > 0) this.draw();
    });
  }

  draw() {
    const { canvas, pen, scene } = this;
    const style = getComputedStyle(canvas);
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    this.view ??= viewOf(cellsOf(scene.layer), this.side);
    this.right = canvas.clientWidth / 2;
    this.bottom = canvas.clientHeight / 2;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, canvas.width / 2, canvas.height / 2);
    pen.font = `11px ${style.fontFamily}`;
    pen.lineJoin = "round";
    pen.textBaseline = "middle";

    const labels = this.drawGraticule();
    if (scene.backdrop) this.drawCells(cellsOf(scene.backdrop), "unshown");
    const groups = new Map(scene.colours.map((name) => [name, []]));
    for (const cell of cellsOf(scene.layer)) groups.get(scene.colourOf(cell)).push(cell);
    for (const [name, cells] of groups) this.drawCells(cells, name, name === scene.outlined);
    if (this.highlighted && this.trace(this.highlighted)) this.stroke("ink", 2.5);
    for (const label of labels) this.write(...label);
    this.drawSpots();
    this.drawScaleBar();
  }

  stroke(colour, width) {
    this.pen.strokeStyle = this.colour(colour);
    this.pen.lineWidth = width;
    this.pen.stroke();
  }

  write(words, x, y, align) {
    const { pen } = this;
    Object.assign(pen, { textAlign: align, lineWidth: 3, strokeStyle: this.colour("map"), fillStyle: this.colour("soft") });
    pen.strokeText(words, x, y);
    pen.fillText(words, x, y);
  }

  isInSight(vector, radius, margin) {
    const { view } = this;
    return view.project(vector, radius) &&
      Math.abs(view.x) < this.right + margin && Math.abs(view.y) < this.bottom + margin;
  }

  trace(cell) {
    const { pen, view } = this;
    if (!view.project(cell.centre, cell.radius)) return false;
    pen.beginPath();
    for (const corner of cell.corners) {
      view.project(corner);
      pen.lineTo(view.x, view.y);
    }
    pen.closePath();
    return true;
  }

  // Cells too small to show a shape are squares, which keeps a hundred thousand of them quick.
  drawCells(cells, colour, outlined) {
    const { pen, view } = this;
    pen.fillStyle = this.colour(colour);
    pen.strokeStyle = this.colour(outlined ? "ink" : "map");
    pen.lineWidth = outlined ? 1.5 : 0.6;
    for (const cell of cells) {
      const pixels = cell.radius * view.scale;
      if (!this.isInSight(cell.centre, cell.radius, 2 * pixels)) continue;
      if (pixels < 2.5) {
        const half = Math.max(outlined ? 2.5 : 0.9, 0.85 * pixels);
        pen.fillRect(view.x - half, view.y - half, 2 * half, 2 * half);
        if (outlined) pen.strokeRect(view.x - half, view.y - half, 2 * half, 2 * half);
      } else if (this.trace(cell)) {
        pen.fill();
        if (outlined || pixels > 6) pen.stroke();
      }
    }
  }

  // Draws a line through places in degrees, and returns where it first comes well into sight.
  drawLine(places) {
    const { pen, view } = this;
    let entry = null, last = null;
    pen.beginPath();
    for (const [lat, lon] of places) {
      const vector = vectorOf(lat / DEGREES, lon / DEGREES);
      if (this.isInSight(vector, 0.1, -14)) entry ??= [view.x, view.y];
      const joined = last && Math.hypot(view.x - last[0], view.y - last[1]) < view.scale / 3;
      last = view.project(vector) ? [view.x, view.y] : null;
      if (last) pen[joined ? "lineTo" : "moveTo"](...last);
    }
    this.stroke("line", 1);
    return entry;
  }

  // Returns the labels, which go over the cells.
  drawGraticule() {
    const { lat, lon } = placeOf(this.view.centre);
    const reach = 2 * Math.asin(Math.min(1, Math.hypot(this.right, this.bottom) / this.view.scale / 2)) * DEGREES;
    const south = Math.max(-90, lat - reach), north = Math.min(90, lat + reach);
    const across = Math.min(180, reach / Math.cos(Math.max(-south, north) / DEGREES));
    const along = (from, to) => sequence(from, to, (to - from) / 240);
    const lines = (from, to) => {
      const step = GRATICULE_STEPS.find((each) => each >= (to - from) / 8) ?? GRATICULE_STEPS.at(-1);
      const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
      return sequence(Math.ceil(from / step) * step, to - step / 1e3, step).map((at) => [at, decimals]);
    };
    // With a pole in sight, lines no longer run from edge to edge, and are labelled near the middle.
    const labels = [];
    const labelAt = (words, atLat, atLon) => {
      if (this.isInSight(vectorOf(atLat / DEGREES, atLon / DEGREES), 0.4, -14))
        labels.push([words, this.view.x, this.view.y, "center"]);
    };
    for (const [at, decimals] of lines(south, north)) {
      const entry = this.drawLine(along(lon - across, lon + across).map((each) => [at, each]));
      const words = format.degrees(at, "NS", decimals);
      if (across === 180) labelAt(words, at, lon);
      else if (entry && entry[1] < this.bottom - 50) labels.push([words, entry[0] - 6, entry[1], "left"]);
    }
    for (const [at, decimals] of lines(lon - across, lon + across)) {
      const entry = this.drawLine(along(south, north).reverse().map((each) => [each, at]));
      const words = format.degrees(((at + 540) % 360) - 180, "EW", decimals);
      if (across === 180 && at % 60 === 0) labelAt(words, lat - Math.sign(lat || 1) * Math.min(15, reach / 2), at);
      else if (across < 180 && entry && Math.abs(entry[0]) < this.right - 70) labels.push([words, ...entry, "center"]);
    }
    this.pen.beginPath();
    if (reach > 179) this.pen.arc(0, 0, 2 * this.view.scale, 0, 2 * Math.PI);
    this.stroke("line", 1.5);
    return labels;
  }

  // Numbered pins on stalks, each turned away from the other pins and the cells that they mark.
  drawSpots() {
    const { pen, view } = this;
    const spots = this.scene.spots.map((cell) => this.isInSight(cell.centre, cell.radius, 0) && [view.x, view.y]);
    const taken = spots.filter(Boolean);
    const room = ([x, y]) => Math.min(30, ...taken.map((other) => Math.hypot(other[0] - x, other[1] - y)));
    spots.forEach((spot, index) => {
      if (!spot) return;
      const [x, y] = sequence(0, 330, 30)
        .map((angle) => [spot[0] + 34 * Math.sin(angle / DEGREES), spot[1] - 34 * Math.cos(angle / DEGREES)])
        .reduce((best, next) => (room(next) > room(best) ? next : best));
      taken.push([x, y]);
      pen.beginPath();
      pen.moveTo(...spot);
      pen.lineTo(x, y);
      this.stroke("card", 3.5);
      this.stroke("ink", 1.5);
      pen.beginPath();
      pen.arc(x, y, 9, 0, 2 * Math.PI);
      pen.fillStyle = this.colour("card");
      pen.fill();
      this.stroke("ink", 1.5);
      Object.assign(pen, { fillStyle: this.colour("ink"), textAlign: "center" });
      pen.fillText(index + 1, x, y + 0.5);
    });
  }

  drawScaleBar() {
    const metresPerPixel = EARTH_RADIUS_M / this.view.scale;
    const metres = roundStep(40 * metresPerPixel);
    const x = 14 - this.right, y = this.bottom - 14;
    this.pen.beginPath();
    this.pen.rect(x, y, metres / metresPerPixel, 0.01);
    this.stroke("soft", 2);
    this.write(metres < 1000 ? `${format.number(metres)} m` : `${format.count(metres / 1000)} km`, x, y - 10, "left");
  }
}

const swatch = (colour, outlined) =>
  html("i", { class: outlined ? "outlined" : "", style: `background: var(--${colour})` });
const legendEntry = (...parts) => html("span", {}, ...parts);

// The cell's name, as a button that takes the map there.
function spotButton(map, layer, cell) {
  return button(cellName(nameOf(layer, cell)), () => map.goTo(cell), { title: "Show on the map" });
}

const MAP_HINT = "Drag to pan; click the map, then scroll to zoom.";
