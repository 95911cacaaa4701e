// Cells on the unit sphere, and the view that lays them flat.

const DEGREES = 180 / Math.PI;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const chord = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
const vectorOf = (lat, lon) => [Math.cos(lat) * Math.cos(lon), Math.cos(lat) * Math.sin(lon), Math.sin(lat)];
const placeOf = ([x, y, z]) => ({ lat: Math.atan2(z, Math.hypot(x, y)) * DEGREES, lon: Math.atan2(y, x) * DEGREES });

function meanDirection(items, vector, weight = () => 1) {
  const sum = [0, 0, 0];
  for (const item of items) for (let axis = 0; axis < 3; axis++) sum[axis] += vector(item)[axis] * weight(item);
  const length = Math.hypot(...sum);
  return length > 0 ? sum.map((part) => part / length) : [1, 0, 0];
}

// Numbers run to 52 bits, beyond the reach of JavaScript's shifts.
function byteReader(base64) {
  const binary = atob(base64);
  const bytes = new DataView(new ArrayBuffer(binary.length));
  for (let i = 0; i < binary.length; i++) bytes.setUint8(i, binary.charCodeAt(i));
  let at = 0;
  const unsigned = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = bytes.getUint8(at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  const signed = () => {
    const zigzag = unsigned();
    return zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
  };
  return { unsigned, signed, float: () => bytes.getFloat32((at += 4) - 4, true) };
}

// Reverses map_layer.c, and puts the highest values first.
function unpackCells(layer) {
  const read = byteReader(layer.packed);
  const step = 2 ** layer.stepExponent;
  const moves = new Float64Array(20);
  const cells = [];
  for (let index = 0, detail = 0; cells.length < layer.shown; ) {
    index += read.unsigned();
    const value = read.float(), events = read.unsigned();
    detail += read.signed();
    const corners = [];
    for (let i = 0, count = read.unsigned(), lat = 0, lon = 0; i < count; i++) {
      lat += moves[2 * i] += read.signed();
      lon += moves[2 * i + 1] += read.signed();
      corners.push(vectorOf(lat * step, lon * step));
    }
    const centre = meanDirection(corners, (corner) => corner);
    cells.push({ index, value, events, detail, corners, centre, radius: chord(centre, corners[0]) });
  }
  return cells.sort((a, b) => b.value - a.value || a.index - b.index);
}

const cellsOf = (layer) => (layer.cells ??= unpackCells(layer));

function nameOf(layer, cell) {
  const unused = BigInt(3 * (15 - layer.resolution));
  const header = (1n << 59n) | (BigInt(layer.resolution) << 52n);
  return (header | (((BigInt(cell.index) + 1n) << unused) - 1n)).toString(16);
}

// Lambert's equal-area projection about the centre of the view. It has no seam at the antimeridian
// or the poles, keeps shapes true close up, and shows the whole globe as a disc of radius 2.
class View {
  constructor(centre, scale) {
    const { lat, lon } = placeOf(centre);
    this.centre = centre;
    this.scale = scale; // pixels for each radian
    this.east = vectorOf(0, (lon + 90) / DEGREES);
    this.north = vectorOf((lat + 90) / DEGREES, lon / DEGREES);
  }

  // Sets x and y, in pixels from the middle. False for what the rim of the disc would tear.
  project(vector, radius = 0) {
    const nearness = 1 + dot(vector, this.centre);
    const stretch = this.scale * Math.sqrt(2 / nearness);
    this.x = stretch * dot(vector, this.east);
    this.y = -stretch * dot(vector, this.north);
    return nearness > 4 * radius * radius + 1e-6;
  }

  unproject(x, y) {
    const away = Math.min(Math.hypot(x, y) / this.scale, 1.999);
    const sideways = (away * Math.sqrt(1 - (away * away) / 4)) / (Math.hypot(x, y) || 1);
    return this.centre.map((part, axis) =>
      part * (1 - (away * away) / 2) + sideways * (x * this.east[axis] - y * this.north[axis]));
  }
}

// Frames nearly all the events, so that a few rows at 0,0 do not shrink a city to a dot.
function viewOf(cells, pixels) {
  const weight = (cell) => cell.events + 1e-6;
  const total = cells.reduce((sum, cell) => sum + weight(cell), 0);
  let kept = cells, centre, reach;
  for (let round = 0; round < 3; round++) {
    centre = meanDirection(kept, (cell) => cell.centre, weight);
    const distances = cells.map((cell) => chord(centre, cell.centre));
    const order = Uint32Array.from(cells.keys()).sort((a, b) => distances[a] - distances[b]);
    kept = [];
    for (let sum = 0; sum < 0.99 * total; sum += weight(kept.at(-1))) kept.push(cells[order[kept.length]]);
    const core = distances[order[kept.length - 1]];
    reach = distances[order.findLast((index) => distances[index] <= 1.25 * core)];
  }
  if (reach > 1.6) return new View(vectorOf(0, placeOf(centre).lon / DEGREES), pixels / 4.1);
  return new View(centre, pixels / 2.05 / Math.min(2, reach + 1.5 * cells[0].radius));
}
