// Makes a chart pan, zoom and follow the pointer.
function startChart(box) {
  let data = JSON.parse(box.dataset.chart);
  let view, frame, cursor, dragged;
  let hasMoved = false;
  const readout = document.querySelector(".readout");

  // The latest candles of a market, or the whole of a setup's trade.
  function reset() {
    const isNarrow = box.clientWidth < 640;
    const end = data.candles.length + 3;
    hasMoved = false;
    if (data.at === null) return (view = { from: Math.max(end - (isNarrow ? 50 : 103), -2), count: Math.min(isNarrow ? 50 : 103, end + 2) });
    const confirmed = indexAt(data, data.at);
    const last = Math.max(confirmed + 20, data.is_live ? end : 0, ...data.marks.map(({ at }) => indexAt(data, at) + 10));
    const from = confirmed - (isNarrow ? 30 : 80);
    view = { from, count: last - from };
  }

  function read(index) {
    const [time, ...prices] = data.candles[clamp(index, 0, data.candles.length - 1)];
    readout.textContent = `${utc(time)}  ${prices.map((price, at) => `${"OHLC"[at]}\u00a0${price.toFixed(data.places)}`).join("  ")}`;
  }

  const readFirst = () => read(data.at === null ? data.candles.length - 1 : indexAt(data, data.at));
  const limited = (count) => clamp(count, 15, data.candles.length + 110);

  function draw() {
    view.count = limited(view.count);
    view.from = clamp(view.from, 5 - view.count, data.candles.length - 5);
    box.replaceChildren();
    // A window that is being resized can leave no room for a moment.
    frame = layOut(data, view, Math.max(box.clientWidth, 280), box.clientHeight);
    const svg = shape(box, "svg", {});
    drawChart(svg, data, frame);
    cursor = shape(svg, "g", { class: "tag cursor" });
  }

  function hover(across, down) {
    const index = Math.round(view.from + across / frame.step - 0.5);
    cursor.replaceChildren();
    if (across > frame.right || down < frame.top || down > frame.bottom) return;
    read(index);
    shape(cursor, "line", { x1: frame.x(index), x2: frame.x(index), y1: frame.top, y2: frame.bottom });
    drawTag(cursor, frame, 0, down, frame.price(down).toFixed(data.places));
  }

  function pan(candles) {
    view.from += candles;
    hasMoved = true;
  }

  function zoom(factor, share) {
    const count = limited(view.count * factor);
    pan((view.count - count) * share);
    view.count = count;
  }

  const actions = {
    ArrowLeft: () => pan(-view.count / 8),
    ArrowRight: () => pan(view.count / 8),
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
  // A plain wheel scrolls the page. A pinch on a touchpad comes as a wheel with Ctrl.
  box.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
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
    pan((dragged - event.clientX) / frame.step);
    dragged = event.clientX;
    draw();
  });
  box.addEventListener("pointerleave", () => cursor.replaceChildren());
  box.update = (fresh) => {
    if (JSON.stringify(fresh) === JSON.stringify(data)) return;
    data = fresh;
    if (!hasMoved) reset();
    if (!box.matches(":hover")) readFirst();
    draw();
  };
  reset();
  readFirst();
  draw();
  new ResizeObserver(draw).observe(box);
}
