// Draws a chart's candles, with any plans side by side in lanes on the right. Labels are set as text, never as markup.
const LETTER_PX = 6.3;
const LABEL_PX = 13;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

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

// The index of the candle that was forming just before a time.
const indexAt = (data, time) => Math.max(data.candles.findLastIndex(([open]) => open < time), 0);

function pricesToShow(data, candles) {
  const prices = [...candles.flatMap(([, , high, low]) => [high, low]), data.price];
  prices.push(...data.lines.filter((line) => line.is_pinned).map((line) => line.price));
  if (!data.plans.length) return prices;
  const [baseline] = data.plans;
  // A wild proposal is cut off at the edge, so that it cannot squash everything else.
  const isInReach = (price) => price !== null && Math.abs(price - data.price) <= 8 * Math.abs(baseline.target - baseline.stop);
  prices.push(...data.plans.flatMap(({ stop, target }) => [stop, target]).filter(isInReach));
  return prices.concat(data.zones.flatMap(({ top, bottom }) => [top, bottom]));
}

function layOut(data, view, width, height) {
  const isNarrow = width < 640;
  const axis = 14 + 7 * data.price.toFixed(data.places).length;
  const lane = isNarrow ? 22 : Math.max(66, axis);
  const right = width - axis - data.plans.length * lane - 8;
  const first = Math.max(Math.floor(view.from), 0);
  const shown = data.candles.slice(first, Math.ceil(view.from + view.count));
  const prices = pricesToShow(data, shown);
  const margin = 0.07 * (Math.max(...prices) - Math.min(...prices)) || 0.001 * data.price;
  const [low, high, top, bottom] = [Math.min(...prices) - margin, Math.max(...prices) + margin, 22, height - 22];
  const step = right / view.count;
  const x = (index) => (index - view.from + 0.5) * step;
  const y = (price) => clamp(top + ((high - price) / (high - low)) * (bottom - top), top, bottom);
  const price = (down) => high - ((down - top) / (bottom - top)) * (high - low);
  return { isNarrow, lane, axis, right, width, first, shown, low, high, top, bottom, step, x, y, price };
}

// Returns a function that writes a label at the first of some places where it covers no earlier one, or else not at all.
function labeller(layer, frame) {
  const taken = [];
  return (kind, text, places) => {
    const width = text.length * LETTER_PX;
    const isFree = ({ left, down }) =>
      down >= frame.top + 8 && down <= frame.bottom &&
      taken.every((other) => Math.abs(other.down - down) >= LABEL_PX || left >= other.right || left + width <= other.left);
    const placed = places.map(({ middle, down }) => ({ left: clamp(middle - width / 2, 4, frame.right - width - 4), down }));
    const place = placed.find(isFree);
    if (!place) return;
    taken.push({ ...place, right: place.left + width + 6 });
    shape(layer, "text", { class: `label ${kind}`, x: place.left, y: place.down }, text);
  };
}

function drawGrid(svg, data, frame) {
  const { y, width, axis } = frame;
  for (const price of roundSteps(frame.low, frame.high, 7)) {
    shape(svg, "line", { class: "grid", x1: 0, x2: width - axis, y1: y(price), y2: y(price) });
    const isUnderTheTag = Math.abs(y(price) - y(data.price)) < 15;
    if (!isUnderTheTag) shape(svg, "text", { x: width - axis + 6, y: y(price) + 4 }, price.toFixed(data.places));
  }
}

function drawCandles(area, frame) {
  const { x, y, step, right, bottom } = frame;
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
}

function drawZones(area, label, data, frame) {
  const { x, y, right } = frame;
  for (const zone of data.zones.filter(({ bottom, top }) => top > frame.low && bottom < frame.high)) {
    const from = Math.max(x(indexAt(data, zone.from)), 0);
    const to = zone.to === null ? right : Math.min(x(indexAt(data, zone.to)), right);
    if (to <= from) continue;
    shape(shape(area, "g", { class: zone.kind }), "rect", { x: from, y: y(zone.top), width: to - from, height: Math.max(y(zone.bottom) - y(zone.top), 1) });
    const middle = from + 4 + (zone.label.length * LETTER_PX) / 2;
    label(zone.kind, zone.label, [y(zone.top) + 12, y(zone.bottom) + 13, y(zone.top) - 4].map((down) => ({ middle, down })));
  }
}

function drawLines(area, label, data, frame) {
  const { y, right } = frame;
  for (const line of data.lines.filter(({ price }) => frame.low < price && price < frame.high)) {
    const down = y(line.price);
    shape(shape(area, "g", { class: `level ${line.kind}` }), "line", { x1: 0, x2: right, y1: down, y2: down });
    const text = line.is_pinned ? `${line.label} ${line.price.toFixed(data.places)}` : line.label;
    // The left is the past, where a label hides least.
    const across = [0, 0.25 * right, 0.5 * right, right];
    label(line.kind, text, across.flatMap((middle) => [{ middle, down: down - 4 }, { middle, down: down + 12 }]));
  }
}

function drawMarks(area, label, data, frame) {
  for (const mark of data.marks) {
    const [middle, down] = [frame.x(indexAt(data, mark.at)), frame.y(mark.price)];
    if (middle < 0 || middle > frame.right) continue;
    shape(shape(area, "g", { class: "mark" }), "circle", { cx: middle, cy: down, r: 4.5 });
    label("mark", mark.label, [18, -9, 31, -22].map((offset) => ({ middle, down: down + offset })));
  }
}

function drawPlans(svg, data, frame, start) {
  const { y, lane, right, top, bottom, isNarrow } = frame;
  const centred = (parent, middle, down, text, kind = "") => shape(parent, "text", { class: kind, x: middle, y: down, "text-anchor": "middle" }, text);
  shape(svg, "line", { class: "confirmed", x1: start, x2: start, y1: top, y2: bottom });
  centred(svg, clamp(start, 32, right - 32), top - 8, "confirmed");
  data.plans.forEach((plan, column) => {
    const group = shape(svg, "g", { class: `plan ${plan.kind}`, "data-plan": plan.kind });
    const left = right + 8 + column * lane;
    const middle = left + (lane - 6) / 2;
    centred(group, middle, top - 8, isNarrow ? plan.label[0] : plan.label, "name");
    if (plan.stop === null) return centred(group, middle, y(data.price) - 6, isNarrow ? "–" : "none");
    for (const [price, tone] of [[plan.stop, "loss"], [plan.target, "gain"]]) {
      const [edge, entry] = [y(price), y(data.price)];
      if (plan.is_in_order) shape(group, "rect", { class: tone, x: left, y: Math.min(edge, entry), width: lane - 6, height: Math.abs(edge - entry) });
      shape(group, "line", { x1: start, x2: left + lane - 6, y1: edge, y2: edge });
      if (!isNarrow) centred(group, middle, edge + (edge < entry ? -5 : 13), price.toFixed(data.places));
    }
  });
}

function drawTag(parent, frame, from, down, text) {
  const left = frame.width - frame.axis;
  shape(parent, "line", { x1: from, x2: left, y1: down, y2: down });
  shape(parent, "rect", { x: left + 1, y: down - 9, width: frame.axis - 1, height: 18, rx: 4 });
  shape(parent, "text", { x: left + 6, y: down + 4 }, text);
}

function drawChart(svg, data, frame) {
  drawGrid(svg, data, frame);
  const layer = () => shape(svg, "svg", { width: frame.right, height: "100%" });
  const [under, candles] = [layer(), layer()];
  const start = clamp(frame.x(data.at === null ? data.candles.length - 1 : indexAt(data, data.at)), 0, frame.right);
  drawCandles(candles, frame);
  if (data.plans.length) drawPlans(svg, data, frame, start);
  drawTag(shape(svg, "g", { class: "tag" }), frame, start, frame.y(data.price), data.price.toFixed(data.places));
  const over = layer();
  const label = labeller(layer(), frame);
  drawMarks(over, label, data, frame);
  drawLines(under, label, data, frame);
  drawZones(under, label, data, frame);
}
