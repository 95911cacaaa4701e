// Text, tables and tooltips for both pages. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const isPresent = (item) => item !== null && item !== undefined && item !== false;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(isPresent));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function put(id, ...children) {
  byId(id).replaceChildren(...children.filter(isPresent));
}

// Hides the element unless there is something to show, and says whether there is.
function reveal(id, condition) {
  byId(id).hidden = !condition;
  return Boolean(condition);
}

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const format = {
  count: (value) => Math.round(value).toLocaleString("en"),
  number: (value) => (value >= 100 ? format.count(value) : THREE_DIGITS.format(value)),
  compact: (value) => COMPACT.format(value),
  rate: (value) => `${format.number(value)}/s`,
  factor: (value) => (value === null ? "–" : `${format.number(value)}×`),
  counted: (count, noun) => `${format.count(count)} ${noun}${count === 1 ? "" : "s"}`,

  // Never rounds to none or all, which would say something else.
  percent(share) {
    if (share > 0 && share < 0.001) return "under 0.1%";
    return `${THREE_DIGITS.format(share < 1 ? Math.min(100 * share, 99.9) : 100)}%`;
  },

  time(ms) {
    const date = new Date(ms ?? NaN);
    if (Number.isNaN(date.getTime())) return "–";
    return `${date.toISOString().replace("T", " ").replace(/(:00)?\.\d+Z$/, "")} UTC`;
  },

  duration(ms) {
    const units = [["days", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]];
    const [name, size] = units.find(([, each]) => ms >= 2 * each) ?? units.at(-1);
    return `${format.number(ms / size)} ${name}`;
  },

  degrees(value, sides, decimals) {
    const text = Math.abs(value).toFixed(decimals);
    return `${text}°${Number(text) % 180 === 0 ? "" : sides[value < 0 ? 1 : 0]}`;
  },

  place: ({ lat, lon }) => `${format.degrees(lat, "NS", 4)} ${format.degrees(lon, "EW", 4)}`,
};

// Each fact is [name, value, remark]; one without a value is left out.
function facts(list) {
  return list
    .filter((fact) => fact && isPresent(fact[1]))
    .map(([name, value, remark]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value, remark && html("small", {}, remark))));
}

// Each column is [heading, item => contents].
function table(columns, items, isSelected = () => false) {
  const shown = columns.filter(Boolean);
  const row = (item, index) =>
    html("tr", { class: isSelected(item) ? "selected" : "" },
      ...shown.map(([, contents]) => html("td", {}, contents(item, index))));
  return html("table", {},
    html("thead", {}, html("tr", {}, ...shown.map(([name]) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, ...items.map(row)));
}

const cellName = (name) => html("span", { class: "cell" }, name);
const button = (label, click, attributes = {}) =>
  html("button", { type: "button", click, ...attributes }, label);

function showTooltip(event, { title, lines }) {
  const tip = byId("tooltip");
  put("tooltip", html("strong", {}, title), html("dl", { class: "facts" }, ...facts(lines)));
  tip.hidden = false;
  const beside = (at, size, room) => Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

function showVerdict({ subject, status, alarming, headline, reason, command, figures }) {
  document.title = `${headline} · hexshift`;
  put("subject", subject);
  put("status", status);
  byId("status").classList.toggle("over", Boolean(alarming));
  put("headline", headline);
  put("reason", reason);
  put("figures", ...facts(figures));
  put("footer", `Made by hexshift ${data.version}. Times are UTC. This page loads nothing from a network.`);
  reveal("next", command);
  put("command", command);
  // The clipboard API is closed to files and notebook frames, where this page is mostly read.
  byId("copy").addEventListener("click", () => {
    getSelection().selectAllChildren(byId("command"));
    if (document.execCommand("copy")) put("copy", "Copied");
  });
}

addEventListener("scroll", hideTooltip);
