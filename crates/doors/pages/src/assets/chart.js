// The setup's candles, with the three plans side by side in a lane on the right. Labels are set as text, never as markup.
function shape(parent, name, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function roundSteps(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= (high - low) / count);
  const first = Math.ceil(low / step);
  return Array.from({ length: count + 1 }, (_, index) => (first + index) * step).filter((price) => price < high);
}

const utc = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The index of the candle that was forming just before a time.
const indexAt = (data, time) => Math.max(data.candles.findLastIndex(([open]) => open < time), 0);

function layOut(data, view, width, height) {
  const isNarrow = width < 640;
  const lane = isNarrow ? 22 : 66;
  const axis = 14 + 7 * data.entry.toFixed(data.places).length;
  const right = width - axis - 3 * lane - 8;
  const first = Math.max(Math.floor(view.from), 0);
  const shown = data.candles.slice(first, Math.ceil(view.from + view.count));
  const prices = [...shown.flatMap(([, , high, low]) => [high, low]), data.entry];
  const [baseline] = data.plans;
  // A wild proposal is cut off at the edge, so that it cannot squash everything else.
  const isInReach = (price) => price !== null && Math.abs(price - data.entry) <= 8 * Math.abs(baseline.target - baseline.stop);
  prices.push(...data.plans.flatMap(({ stop, target }) => [stop, target]).filter(isInReach));
  if (data.poi) prices.push(data.poi.top, data.poi.bottom);
  const margin = 0.07 * (Math.max(...prices) - Math.min(...prices));
  const [low, high, top, bottom] = [Math.min(...prices) - margin, Math.max(...prices) + margin, 22, height - 22];
  const step = right / view.count;
  const x = (index) => (index - view.from + 0.5) * step;
  const y = (price) => clamp(top + ((high - price) / (high - low)) * (bottom - top), top, bottom);
  const price = (down) => high - ((down - top) / (bottom - top)) * (high - low);
  return { isNarrow, lane, axis, right, width, first, shown, low, high, top, bottom, step, x, y, price };
}

function drawCandles(svg, data, frame) {
  const { x, y, step, right, top, bottom, width, axis } = frame;
  for (const price of roundSteps(frame.low, frame.high, 7)) {
    shape(svg, "line", { class: "grid", x1: 0, x2: width - axis, y1: y(price), y2: y(price) });
    shape(svg, "text", { x: width - axis + 6, y: y(price) + 4 }, price.toFixed(data.places));
  }
  const area = shape(svg, "svg", { width: right, height: "100%" });
  if (data.poi) {
    const from = x(indexAt(data, data.poi.from));
    const zone = shape(area, "g", { class: "poi" });
    const [zoneTop, zoneBottom] = [y(data.poi.top), y(data.poi.bottom)];
    shape(zone, "rect", { x: from, y: zoneTop, width: Math.max(x(indexAt(data, data.at)) - from, 0), height: zoneBottom - zoneTop });
    if (x(indexAt(data, data.at)) > 0) shape(zone, "text", { x: Math.max(from, 0) + 4, y: zoneBottom + 13 }, data.poi.label);
  }
  const everyNth = Math.ceil(130 / step);
  frame.shown.forEach(([time, open, high, low, close], offset) => {
    const index = frame.first + offset;
    const candle = shape(area, "g", { class: close >= open ? "candle rise" : "candle fall" });
    const body = Math.max(0.66 * step, 1);
    shape(candle, "line", { x1: x(index), x2: x(index), y1: y(high), y2: y(low) });
    shape(candle, "rect", { x: x(index) - body / 2, y: y(Math.max(open, close)), width: body, height: Math.max(Math.abs(y(open) - y(close)), 1) });
    const fits = x(index) > 40 && x(index) < right - 40;
    if (index % everyNth === 0 && fits) shape(area, "text", { x: x(index), y: bottom + 16, "text-anchor": "middle" }, utc(time).slice(5));
  });
  const confirmed = x(indexAt(data, data.at));
  shape(area, "line", { class: "confirmed", x1: confirmed, x2: confirmed, y1: top, y2: bottom });
  shape(area, "text", { x: confirmed, y: top - 8, "text-anchor": "middle" }, "confirmed");
  return area;
}

function drawPlans(svg, area, data, frame) {
  const { x, y, lane, right, top, width, axis } = frame;
  const start = clamp(x(indexAt(data, data.at)), 0, right);
  const level = (parent, price, from, to, kind = "") => shape(parent, "line", { class: kind, x1: from, x2: to, y1: y(price), y2: y(price) });
  for (const { kind, price, label } of data.levels.filter(({ price }) => frame.low < price && price < frame.high)) {
    const group = shape(area, "g", { class: kind });
    level(group, price, kind === "cited" ? 0 : start, right);
    shape(group, "text", kind === "cited" ? { x: 4, y: y(price) - 5 } : { x: right - 4, y: y(price) - 5, "text-anchor": "end" }, label);
  }
  data.plans.forEach(({ kind, label, stop, target }, column) => {
    const [left, group] = [right + 8 + column * lane, shape(svg, "g", { class: `plan ${kind}`, "data-plan": kind })];
    const middle = left + (lane - 6) / 2;
    shape(group, "text", { class: "name", x: middle, y: top - 8, "text-anchor": "middle" }, frame.isNarrow ? label[0] : label);
    if (stop === null) return shape(group, "text", { x: middle, y: y(data.entry) - 6, "text-anchor": "middle" }, frame.isNarrow ? "–" : "none");
    for (const [price, tone] of [[stop, "loss"], [target, "gain"]]) {
      const [edge, entry] = [y(price), y(data.entry)];
      shape(group, "rect", { class: tone, x: left, y: Math.min(edge, entry), width: lane - 6, height: Math.abs(edge - entry) });
      level(group, price, start, left + lane - 6);
      if (!frame.isNarrow) shape(group, "text", { x: middle, y: edge + (edge < entry ? -5 : 13), "text-anchor": "middle" }, price.toFixed(data.places));
    }
  });
  const entry = shape(svg, "g", { class: "tag" });
  level(entry, data.entry, start, width - axis);
  shape(entry, "rect", { x: width - axis + 1, y: y(data.entry) - 9, width: axis - 1, height: 18, rx: 4 });
  shape(entry, "text", { x: width - axis + 6, y: y(data.entry) + 4 }, data.entry.toFixed(data.places));
  for (const { at, price, label } of data.marks) {
    const [across, mark] = [x(indexAt(data, at)), shape(area, "g", { class: "mark" })];
    shape(mark, "circle", { cx: across, cy: y(price), r: 4.5 });
    shape(mark, "text", { x: across, y: y(price) + 18, "text-anchor": across > right - 40 ? "end" : "middle" }, label);
  }
}

function startChart(box) {
  let data = JSON.parse(box.dataset.chart);
  let view, frame, cursor, dragged;
  const readout = document.querySelector(".readout");

  function reset() {
    const confirmed = indexAt(data, data.at);
    const last = Math.max(confirmed + 20, ...data.marks.map(({ at }) => indexAt(data, at) + 10));
    const from = confirmed - (box.clientWidth < 640 ? 30 : 80);
    view = { from, count: last - from };
  }

  function read(index) {
    const [time, ...prices] = data.candles[clamp(index, 0, data.candles.length - 1)];
    readout.textContent = `${utc(time)}  ${prices.map((price, at) => `${"OHLC"[at]}\u00a0${price.toFixed(data.places)}`).join("  ")}`;
  }

  function draw() {
    view.count = clamp(view.count, 15, data.candles.length + 30);
    view.from = clamp(view.from, 5 - view.count, data.candles.length - 5);
    box.replaceChildren();
    frame = layOut(data, view, box.clientWidth, box.clientHeight);
    const svg = shape(box, "svg", {});
    drawPlans(svg, drawCandles(svg, data, frame), data, frame);
    cursor = shape(svg, "g", { class: "tag cursor" });
  }

  function hover(across, down) {
    const index = Math.round(view.from + across / frame.step - 0.5);
    const left = frame.width - frame.axis;
    cursor.replaceChildren();
    if (across > frame.right || down < frame.top || down > frame.bottom) return;
    read(index);
    shape(cursor, "line", { x1: frame.x(index), x2: frame.x(index), y1: frame.top, y2: frame.bottom });
    shape(cursor, "line", { x1: 0, x2: left, y1: down, y2: down });
    shape(cursor, "rect", { x: left + 1, y: down - 9, width: frame.axis - 1, height: 18, rx: 4 });
    shape(cursor, "text", { x: left + 6, y: down + 4 }, frame.price(down).toFixed(data.places));
  }

  function zoom(factor, share) {
    const count = clamp(view.count * factor, 15, data.candles.length + 30);
    view = { from: view.from + (view.count - count) * share, count };
  }

  const actions = {
    ArrowLeft: () => (view.from -= view.count / 8),
    ArrowRight: () => (view.from += view.count / 8),
    "+": () => zoom(0.75, 0.5),
    "=": () => zoom(0.75, 0.5),
    "-": () => zoom(1.33, 0.5),
    0: reset,
  };
  const act = (key) => (actions[key](), draw());
  const offset = (event) => [event.clientX - box.getBoundingClientRect().left, event.clientY - box.getBoundingClientRect().top];

  all("[data-chart-key]").forEach((button) => button.addEventListener("click", () => act(button.dataset.chartKey)));
  box.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(event.key);
  });
  box.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.15 : 0.87, clamp(offset(event)[0] / frame.right, 0, 1));
    draw();
  }, { passive: false });
  box.addEventListener("pointerdown", (event) => {
    box.setPointerCapture(event.pointerId);
    dragged = event.clientX;
    hover(...offset(event));
  });
  box.addEventListener("pointermove", (event) => {
    if (!box.hasPointerCapture(event.pointerId)) return hover(...offset(event));
    view.from -= (event.clientX - dragged) / frame.step;
    dragged = event.clientX;
    draw();
  });
  box.addEventListener("pointerleave", () => cursor.replaceChildren());
  box.update = (fresh) => {
    if (JSON.stringify(fresh) === JSON.stringify(data)) return;
    data = fresh;
    draw();
  };
  reset();
  read(indexAt(data, data.at));
  draw();
  new ResizeObserver(draw).observe(box);
}
