// Draws the blocks of data that html.py writes: an overview of all queries, and a view of each.

const PAGE = 100;  // Rows of the overview that are drawn at once.
const STRONGEST = -12;  // Smaller E-values are drawn at this power of ten.
const byId = id => document.getElementById(id);
const count = number => number.toLocaleString("en");
const scale = (a, b, from, to) => x => from + (to - from) * (x - a) / (b - a || 1);
const figure = value => typeof value === "number" && value > 0 && value < 0.001 ? value.toExponential(1) : value ?? "NA";
const tenths = value => value?.toFixed(1) ?? "NA";

async function unpack(name) {
  if (name !== "overview" && document.readyState === "loading") {  // The other blocks follow this script.
    await new Promise(resolve => addEventListener("DOMContentLoaded", resolve));
  }
  const packed = await fetch(`data:;base64,${byId(`data-${name}`).textContent}`);
  return new Response(packed.body.pipeThrough(new DecompressionStream("deflate")));
}

const {queries, headers, provenance, annotations} = await (await unpack("overview")).json();
let listed = queries;  // Those that pass the filters, in the order of the overview.
let page = 0;
let current;  // The query that is open, and its block of data.
let details;

// All text goes through textContent, so headers are never read as markup.
function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function cleared(id) {
  byId(id).replaceChildren();
  return byId(id);
}

function addLinks(parent, links) {
  for (const [site, href] of Object.entries(links)) add(parent, "a", {href, class: "entry", target: "_blank"}, site);
}

// Domains of one name get one colour, in every query.
function colourOf(name) {
  const hue = [...name].reduce((hash, letter) => (31 * hash + letter.codePointAt(0)) % 359, 0);
  return `hsl(${hue} 60% 82%)`;
}

function drawDomains(parent, query) {
  const protein = add(parent, "div", {class: "protein"});
  for (const {target, name, qstart, qend, qvalue, links} of query.domains) {
    const label = links.Pfam ? target : name || target;
    const title = `${target} ${name}\n${qstart}-${qend}, q = ${figure(qvalue)}`;
    Object.assign(add(protein, "div", {class: "domain", title}, label).style, {
      left: `${100 * (qstart - 1) / query.length}%`,
      width: `${100 * (qend - qstart + 1) / query.length}%`,
      background: colourOf(label),
    });
  }
}

// A table that is sorted by a click on a heading. A column has a title, a value to sort by, and maybe its
// own way to format that value or to draw a cell.
class Table {
  constructor(id, columns, onSort) {
    this.columns = columns;
    const head = add(add(byId(id), "thead"), "tr");
    this.body = add(byId(id), "tbody");
    for (const column of columns) {
      const heading = add(head, "th", {class: column.kind ?? "number"});
      add(heading, "button", {}, column.title).onclick = () => {
        this.sign = this.column === column ? -this.sign : 1;
        this.column = column;
        for (const other of head.children) other.removeAttribute("aria-sort");
        heading.setAttribute("aria-sort", this.sign > 0 ? "ascending" : "descending");
        onSort();
      };
    }
  }

  // Rows without a value come last in either direction.
  sorted(items) {
    if (!this.column) return items;
    const words = new Intl.Collator("en", {numeric: true}).compare;
    return items.toSorted((first, second) => {
      const [a, b] = [first, second].map(this.column.value);
      if (a == null || b == null) return (a == null) - (b == null);
      return this.sign * (typeof a === "string" ? words(a, b) : a - b);
    });
  }

  addRow(item, attributes) {
    const row = add(this.body, "tr", attributes);
    for (const {kind = "number", value, format = figure, draw} of this.columns) {
      const cell = add(row, "td", {class: kind}, draw ? "" : format(value(item)));
      draw?.(cell, item);
    }
    return row;
  }
}

// Downloads. Python wrote these lines, so that no spreadsheet takes a cell for a formula.

function save(name, lines) {
  const href = URL.createObjectURL(new Blob(lines, {type: "text/tab-separated-values"}));
  Object.assign(document.createElement("a"), {href, download: name}).click();
}

async function saveHits(chosen) {
  const lines = (await (await unpack("hits")).text()).split("\n");
  const rows = chosen.flatMap(query => lines.slice(query.firstRow, query.firstRow + query.rows));
  save("hits.tsv", [headers.hits, rows.map(row => `${row}\n`).join("")]);
}

// The overview.

function drawQuery(cell, query) {
  add(cell, "a", {href: `#${query.number + 1}`}, query.id);
  add(cell, "small", {title: query.description}, query.description);
}

function drawBest(cell, {best}) {
  if (!best) return add(cell, "small", {}, "no hits");
  cell.append(best.name || best.target);
  addLinks(cell, best.links);
  if (best.name) add(cell, "small", {title: best.description}, best.target);
}

const overview = new Table("queries", [
  {title: "Query", kind: "words", value: query => query.id, draw: drawQuery},
  {title: "Length", value: query => query.length},
  {title: "Domains", kind: "picture", value: query => query.domains.length, draw: drawDomains},
  {title: "Best hit", kind: "words", value: ({best}) => best && (best.name || best.target), draw: drawBest},
  {title: "q-value", value: query => query.best?.qvalue},
  {title: "E-value", value: query => query.best?.evalue},
  {title: "Identity", value: query => query.best?.identity, format: tenths},
  {title: "Targets", value: query => query.targets},
], listQueries);

function turnTo(number) {
  page = number;
  const first = page * PAGE;
  const shown = listed.slice(first, first + PAGE);
  overview.body.replaceChildren();
  for (const query of shown) overview.addRow(query);
  byId("shown").textContent = shown.length
    ? `Queries ${count(first + 1)} to ${count(first + shown.length)} of ${count(listed.length)}`
    : "No queries to show";
  byId("earlier").disabled = !page;
  byId("later").disabled = first + PAGE >= listed.length;
  scrollTo(0, 0);
}

function listQueries() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const which = byId("which").value;
  const passes = ({best}) => which === "all" || (which === "none" ? !best : best?.qvalue <= Number(which));
  listed = overview.sorted(queries.filter(query => passes(query) && words.every(word => query.words.includes(word))));
  turnTo(0);
}

// One query.

function drawTarget(cell, hit) {
  add(cell, "button", {"aria-expanded": false}, hit.target);
  addLinks(cell, hit.links);
}

const plain = title => ({title, value: hit => hit[title]});
const hitTable = new Table("hits", [
  {title: "target", kind: "text", value: hit => hit.target, draw: drawTarget},
  ...["qvalue", "evalue"].map(plain),
  ...["score", "identity"].map(title => ({...plain(title), format: tenths})),
  ...["qstart", "qend", "tstart", "tend", "tlen"].map(plain),
  {title: "description", kind: "words", value: hit => hit.description},
  ...annotations.map((title, k) => ({title, kind: "words", value: hit => hit.annotations[k]})),
], drawHits);

function showAlignment(hit, open) {
  hit.open = open;
  hit.row.querySelector("button").setAttribute("aria-expanded", open);
  hit.row.nextSibling.hidden = !open;
}

function drawHits() {
  hitTable.body.replaceChildren();
  for (const hit of hitTable.sorted(details.hits)) {
    hit.row = hitTable.addRow(hit, {class: "hit"});
    add(add(add(hitTable.body, "tr"), "td", {colspan: hitTable.columns.length}), "pre", {}, hit.alignment);
    showAlignment(hit, Boolean(hit.open));
    hit.row.onclick = event => {
      if (!event.target.closest("a")) showAlignment(hit, !hit.open);
    };
  }
}

function mark(svg, tag, attributes, hit) {
  const lightness = 72 - 4 * Math.min(10, -Math.log10(hit.qvalue));
  const node = add(svg, tag, {...attributes, class: "hit", fill: `hsl(208 65% ${lightness}%)`});
  add(node, "title", {}, `${hit.target} ${hit.description}\nq = ${figure(hit.qvalue)}`);
  node.onclick = () => {
    showAlignment(hit, true);
    hit.row.scrollIntoView({block: "center"});
  };
}

// The query spans 20% to 98% of the width, here and in the style sheet.
function drawAlong() {
  const x = scale(0, current.length, 200, 980);
  drawDomains(cleared("domains"), current);
  const ruler = cleared("ticks");
  for (let k = 0; k <= 4; k++) {
    const at = Math.max(1, Math.round(k * current.length / 4));
    add(ruler, "text", {x: x(at), y: 11, "text-anchor": "middle"}, at);
  }
  const svg = cleared("along");
  svg.setAttribute("viewBox", `0 0 1000 ${2 + 13 * details.hits.length}`);
  details.hits.forEach((hit, k) => {
    const label = hit.name || hit.target;
    add(svg, "text", {x: 192, y: 10 + 13 * k, "text-anchor": "end"}, label.length > 30 ? `${label.slice(0, 29)}…` : label);
    const [from, to] = [(hit.qstart ?? 1) - 1, hit.qend ?? current.length].map(x);
    mark(svg, "rect", {x: from, y: 2 + 13 * k, width: to - from, height: 9, rx: 2}, hit);
  });
}

// An E-value is the number of false hits to expect, so unrelated targets would lie along the line.
function drawChance() {
  const svg = cleared("chance");
  const targets = details.targets.map(row => details.hits[row]);
  const power = hit => Math.max(STRONGEST, Math.log10(hit.evalue));
  const top = Math.max(1, Math.ceil(Math.log10(targets.length)));
  const right = Math.ceil(Math.max(top, ...targets.map(power)));
  const x = scale(STRONGEST, right, 50, 465), y = scale(-1, top, 180, 20);
  for (let tick = -1; tick <= top; tick++) {
    add(svg, "line", {x1: 50, x2: 465, y1: y(tick), y2: y(tick), stroke: "#e1e6eb"});
    add(svg, "text", {x: 40, y: y(tick) + 4, "text-anchor": "end"}, 10 ** tick);
  }
  for (let tick = STRONGEST; tick <= right; tick += 3) {
    const label = tick ? `${tick === STRONGEST ? "≤ " : ""}1e${tick}` : 1;
    add(svg, "text", {x: x(tick), y: 198, "text-anchor": "middle"}, label);
  }
  add(svg, "text", {x: 260, y: 215, "text-anchor": "middle"}, "E-value");
  add(svg, "text", {x: 50, y: 11}, "targets found up to this E-value");
  add(svg, "line", {x1: x(-1), y1: y(-1), x2: x(top), y2: y(top), stroke: "#55626f"});
  add(svg, "text", {x: x(-1) - 4, y: y(-1) - 6, "text-anchor": "end"}, "expected by chance");
  targets.forEach((hit, k) => mark(svg, "circle", {cx: x(power(hit)), cy: y(Math.log10(k + 1)), r: 4}, hit));
}

function drawMap() {
  const svg = cleared("map");
  const [query, ...points] = details.map;
  byId("near").hidden = !query;
  if (!query) return;
  const reach = axis => Math.max(0.05, ...details.map.map(point => Math.abs(point[axis])));
  const zoom = Math.min(220 / reach(0), 98 / reach(1));
  const place = ([x, y]) => ({cx: 240 + zoom * x, cy: 110 - zoom * y});
  add(svg, "rect", {width: 480, height: 220, rx: 6, fill: "#f6f8fa"});
  add(svg, "circle", {...place(query), r: 8, fill: "#e08a2c"});
  points.forEach((point, k) => mark(svg, "circle", {...place(point), r: 5}, details.hits[details.mapped[k]]));
}

function linkTo(id, query) {
  byId(id).hidden = !query;
  if (query) byId(id).href = `#${query.number + 1}`;
}

function drawCurrent() {
  const {id, description, length, rows, targets, links} = current;
  const cut = rows > details.hits.length ? ` The first ${details.hits.length} are shown; the download has all.` : "";
  const outcome = rows ? `${count(targets)} target(s) in ${count(rows)} row(s).${cut}` : "no hits.";
  byId("name").textContent = id;
  addLinks(byId("name"), links);
  byId("about").textContent = `${description}${description && ". "}${count(length)} residues; ${outcome}`;
  linkTo("previous", listed[listed.indexOf(current) - 1]);
  linkTo("next", listed[listed.indexOf(current) + 1]);
  byId("found").hidden = !rows;
  if (rows) [drawAlong, drawChance, drawMap, drawHits].forEach(draw => draw());
}

// The address says which view is open, so the browser's history works and a query can be linked to.
async function route() {
  const {hash} = location;
  const query = queries[!hash && queries.length === 1 ? 0 : hash.slice(1) - 1];
  if (query) {
    const loaded = await (await unpack(query.number)).json();
    if (location.hash !== hash) return;  // The reader has moved on meanwhile.
    [current, details] = [query, loaded];
    drawCurrent();
  }
  byId("overview").hidden = Boolean(query);
  byId("query").hidden = !query;
  if (query) scrollTo(0, 0);
  else overview.body.querySelector(`a[href="#${current?.number + 1}"]`)?.focus();
}

let firstRow = 0;
queries.forEach((query, number) => {
  const names = [query.best ?? [], query.domains].flat()
    .flatMap(hit => [hit.target, hit.description ?? hit.name, ...hit.annotations]);
  Object.assign(query, {number, firstRow, words: [query.id, query.description, ...names].join(" ").toLowerCase()});
  firstRow += query.rows;
});
byId("totals").textContent = `${count(queries.filter(query => query.best).length)} of ${count(queries.length)} queries have hits`
  + (provenance.Database ? ` in ${provenance.Database}` : "");
for (const [key, value] of Object.entries(provenance)) {
  add(byId("provenance"), "dt", {}, key);
  add(byId("provenance"), "dd", {}, value);
}
byId("filter").oninput = byId("which").onchange = listQueries;
byId("earlier").onclick = () => turnTo(page - 1);
byId("later").onclick = () => turnTo(page + 1);
byId("save-overview").onclick = () => save("overview.tsv", [headers.overview, ...listed.map(query => query.line)]);
byId("save-hits").onclick = () => saveHits(listed);
byId("save-query").onclick = () => saveHits([current]);
onhashchange = route;
listQueries();
await route();
byId("status").hidden = true;
