"use strict";
// Draws each element that has a `data-chart` (see chart.py), and shows values under the pointer.
const charts = (() => {
  const FONT_PX = 12, REACH_PX = 16;
  const WIDTH = { plain: 2, faint: 1.2, bold: 2.4, dashed: 1.4, dotted: 2 };
  const RADIUS = { plain: 3, faint: 2.5, bold: 4, cross: 4.5 };
  const DASHES = { dashed: [6, 4], dotted: [2, 3] }, SHAPES = ["circle", "rect", "rectRot", "triangle"];
  const drawn = new Map(); // for each element: its chart, its spec, and that spec's text
  const tip = document.getElementById("tip");
  let pointer = null, found = null;

  const style = getComputedStyle(document.documentElement);
  const colour = (name, alpha = 1) =>
    Chart.helpers.color(style.getPropertyValue(`--${name}`).trim()).alpha(alpha).rgbString();
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

  function figure(value, axis, digits = 6) {
    const size = Math.abs(value);
    if (axis.scale === "percent") return `${Number((100 * value).toPrecision(3))}%`;
    if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(digits)).toExponential();
    return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  }

  // Chart.js has no scale with a place for 0, so that goes a decade below the least other value.
  const placeOfZero = (axis) => axis.least / 10;
  const drawable = (axis) => (axis.scale === "symlog" ? { ...axis, scale: "log", low: placeOfZero(axis) / 2 } : axis);

  function tick(value, axis) {
    if (axis.names.length) return axis.names[value];
    if (axis.least && value < axis.least / 2) return "0";
    const size = Math.max(Math.abs(axis.low), Math.abs(axis.high));
    const isShortened = size >= 1e5 && size < 1e15 && axis.high - axis.low > size / 20;
    if (!isShortened || Math.abs(value) < 1000) return figure(value, axis, 12);
    return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  }

  function fixedTicks(axis) {
    if (axis.names.length) return axis.names.map((_, place) => place);
    if (axis.least) return [placeOfZero(axis), ...decades({ ...axis, low: 0.99 * axis.least })];
    return axis.scale === "log" ? decades(axis) : null;
  }

  function decades({ low, high }) {
    const first = Math.floor(Math.log10(low)), count = Math.ceil(Math.log10(high)) - first;
    const powers = Array.from({ length: count + 1 }, (_, step) => first + step);
    return powers
      .filter((power) => power % Math.ceil(count / 6) === 0)
      .flatMap((power) => (count <= 3 ? [1, 3] : [1]).map((times) => Number(`${times}e${power}`)))
      .filter((value) => value >= low && value <= high);
  }

  function scale(axis, isUpright, isSmall) {
    return {
      type: axis.scale === "log" ? "logarithmic" : "linear",
      min: axis.low,
      max: axis.high,
      title: { display: !(isUpright && isSmall), text: axis.label, color: colour("soft"), padding: 2 },
      border: { display: !isUpright, color: colour("edge") },
      grid: { color: colour(isUpright ? "grid" : "edge"), drawOnChartArea: isUpright, tickLength: 5 },
      afterBuildTicks(built) {
        const inside = ({ value }) => value >= axis.low && value <= axis.high;
        built.ticks = fixedTicks(axis)?.map((value) => ({ value })) ?? built.ticks.filter(inside);
      },
      ticks: {
        color: colour("soft"),
        callback: (value) => tick(value, axis),
        precision: axis.scale === "count" ? 0 : undefined,
        includeBounds: false,
        autoSkip: !axis.names.length,
        maxTicksLimit: isSmall ? 8 : 9,
        maxRotation: 0,
        autoSkipPadding: isUpright ? 2 : 14,
      },
    };
  }

  // Lines may leave the chart, but a point that is off the scale stays at its edge.
  function height(value, axis, isPoint) {
    if (value === null) return NaN;
    if (value === 0 && axis.least) return placeOfZero(axis);
    const { low, high, scale } = axis, room = isPoint ? 0 : 10;
    return clamp(value, scale === "log" ? low / 10 ** room : low - room * (high - low), high + room * (high - low));
  }

  function datasets(layer, { x: across, y: axis }, faintness) {
    let { kind, x, y, top } = layer;
    if (kind === "rule") [x, y] = x.length ? [[x[0], x[0]], [axis.low, axis.high]] : [[across.low, across.high], [y[0], y[0]]];
    const along = (values) => x.map((x, i) => ({ x, y: height(values[i], axis, kind === "points") }));
    const line = { pointRadius: 0, borderWidth: WIDTH[layer.style], borderJoinStyle: "round" };
    const area = { ...line, borderWidth: 0, backgroundColor: colour(layer.colour, kind === "bars" ? 0.6 : 0.18) };
    if (kind === "band") {
      const edge = { ...area, stepped: layer.is_stepped };
      return [{ ...edge, data: along(top) }, { ...edge, data: along(y), fill: "-1" }];
    }
    if (kind === "bars" || kind === "zone") {
      const outline = (values) => values.flatMap((y, i) => {
        const gap = kind === "bars" ? 0.05 * (x[i + 1] - x[i]) : 0;
        const [left, right] = [x[i] + gap, x[i + 1] - gap];
        return [{ x: left, y: 0 }, { x: left, y: y ?? 0 }, { x: right, y: y ?? 0 }, { x: right, y: 0 }];
      });
      const [bottoms, tops] = top.length ? [top.map((t, i) => t - y[i]), top] : [y.map(() => 0), y];
      return [{ ...area, data: outline(tops) }, { ...area, data: outline(bottoms), fill: "-1" }];
    }
    if (kind === "points") {
      const isCross = layer.style === "cross", isBelow = (value) => value < axis.low && !axis.least;
      const shape = SHAPES[(layer.shape ?? 0) % SHAPES.length];
      return [{
        data: along(y),
        showLine: false,
        clip: false,
        pointRadius: RADIUS[layer.style],
        pointStyle: y.map((value) => (isCross ? "crossRot" : value > axis.high || isBelow(value) ? "triangle" : shape)),
        pointRotation: y.map((value) => (isBelow(value) ? 180 : 0)),
        pointBorderWidth: isCross ? 2 : 0,
        borderColor: colour(layer.colour),
        backgroundColor: colour(layer.colour, layer.style === "plain" ? 0.8 : 1),
      }];
    }
    return [{
      ...line,
      ...(kind === "rule" && { borderWidth: 1.2 }),
      data: along(y),
      stepped: layer.is_stepped,
      borderDash: DASHES[kind === "rule" ? "dotted" : layer.style] ?? [],
      borderColor: colour(layer.colour, layer.style === "faint" ? faintness : 1),
    }];
  }

  // What a layer shows at `x`, and where: null if it does not reach there.
  function valueAt(layer, x) {
    const after = layer.x.findIndex((each) => each > x), last = layer.x.length - 1;
    let i = (after < 0 ? last + 1 : after) - 1;
    const isBinned = layer.kind === "bars" || layer.kind === "zone";
    if (i < 0 || (after < 0 && (isBinned || x > layer.x[last]))) return null;
    if (layer.kind === "line" && !layer.is_stepped && i < last && layer.x[i + 1] - x < x - layer.x[i]) i += 1;
    return layer.y[i] === null ? null : { layer, y: layer.y[i], top: layer.top[i] };
  }

  function placeAt(chart, spec, px) {
    const exact = chart.scales.x.getValueForPixel(px);
    return spec.x.scale === "count" ? Math.round(exact) + 0 : Number(exact.toPrecision(4)); // + 0: no "-0"
  }

  function nearestRun({ chart, spec, layers }, px, py) {
    const { x: across, y: up } = chart.scales, at = placeAt(chart, spec, px);
    const candidates = layers.filter((layer) => layer.names.length).flatMap((layer) =>
      layer.kind === "points"
        ? layer.x.map((x, i) => ({ layer, x, y: layer.y[i], name: layer.names[i] }))
        : [{ layer, x: at, y: valueAt(layer, at)?.y ?? null, name: layer.names[0] }]);
    const distance = ({ layer, x, y }) => Math.hypot(
      layer.kind === "points" ? across.getPixelForValue(x) - px : 3, // so that a run's end wins
      up.getPixelForValue(height(y, spec.y, true)) - py);
    const near = candidates.filter((each) => each.y !== null && distance(each) < REACH_PX);
    const run = near.sort((a, b) => distance(a) - distance(b))[0];
    return run && {
      x: run.x,
      curve: layers.find((layer) => layer.kind === "line" && layer.names[0] === run.name),
      lines: [run.name, run.layer.label, `${spec.x.label} ${figure(run.x, spec.x)}: ${figure(run.y, spec.y)}`],
    };
  }

  function column({ chart, spec, layers }, px) {
    const exact = chart.scales.x.getValueForPixel(px);
    const readable = layers.filter((layer) => !layer.names.length && !["rule", "points"].includes(layer.kind));
    const sampled = readable.findLast((layer) => layer.is_stepped || layer.kind === "band");
    const nearest = (a, b) => (Math.abs(a - exact) <= Math.abs(b - exact) ? a : b);
    const x = sampled ? sampled.x.reduce(nearest) : placeAt(chart, spec, px);
    const lines = readable.map((layer) => valueAt(layer, x)).filter(Boolean).reverse().map(({ layer, y, top }) => {
      if (layer.kind === "zone") return layer.label;
      const values = (layer.kind === "band" ? [y, top] : [y]).map((v) => (v === null ? "∞" : figure(v, spec.y, 4)));
      return `${layer.label || (layer.kind === "band" ? "interval" : spec.y.label)}: ${values.join(" to ")}`;
    });
    return lines.length ? { x, lines: [`${spec.x.label} ${figure(x, spec.x)}`, ...lines] } : null;
  }

  function point() {
    const before = found?.chart;
    const under = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("[data-chart]");
    const entry = drawn.get(under);
    found = null;
    if (entry) {
      const box = entry.chart.canvas.getBoundingClientRect(), px = pointer.x - box.left, py = pointer.y - box.top;
      const isInside = px > entry.chart.chartArea.left - 4 && px < entry.chart.chartArea.right + 4;
      const reading = nearestRun(entry, px, py) ?? (isInside && column(entry, px));
      if (reading) found = { ...entry, ...reading };
    }
    tip.hidden = !found;
    if (found) {
      tip.replaceChildren(...found.lines.map((text) => Object.assign(document.createElement("div"), { textContent: text })));
      const left = pointer.x + 16 + tip.offsetWidth > innerWidth ? pointer.x - 16 - tip.offsetWidth : pointer.x + 16;
      tip.style.translate = `${Math.max(left, 4)}px ${Math.max(pointer.y - tip.offsetHeight - 10, 4)}px`;
    }
    for (const chart of new Set([before, found?.chart])) if (chart?.canvas) chart.draw();
  }

  // Picks out the run that was found, or else marks the place on the horizontal axis.
  const highlight = {
    id: "highlight",
    afterDatasetsDraw(chart) {
      if (found?.chart !== chart) return;
      const { ctx, chartArea, scales: { x, y } } = chart, { curve, spec } = found;
      ctx.save();
      ctx.beginPath();
      if (curve) {
        const level = (i) => y.getPixelForValue(height(curve.y[i], spec.y, true));
        curve.x.forEach((generation, i) => {
          ctx.lineTo(x.getPixelForValue(generation), level(Math.max(i - 1, 0)));
          ctx.lineTo(x.getPixelForValue(generation), level(i));
        });
      } else {
        ctx.moveTo(x.getPixelForValue(found.x), chartArea.top);
        ctx.lineTo(x.getPixelForValue(found.x), chartArea.bottom);
      }
      Object.assign(ctx, { strokeStyle: colour("ink", curve ? 1 : 0.35), lineWidth: curve ? 2.4 : 1 });
      ctx.stroke();
      ctx.restore();
    },
  };

  // The run that was chosen lies on top of the others.
  const chosenCurve = (element) => element.closest("figure").querySelector("[data-curve]")?.dataset.curve ?? "";
  function chosenLayers(element) {
    if (!chosenCurve(element)) return [];
    const run = { ...JSON.parse(chosenCurve(element)), label: "Chosen", colour: "ink", style: "bold", top: [] };
    return [{ ...run, kind: "line", is_stepped: true }, { ...run, kind: "points", x: run.x.slice(-1), y: run.y.slice(-1) }];
  }

  function drawOne(element) {
    const spec = JSON.parse(element.dataset.chart), card = element.closest("figure");
    spec.y = drawable(spec.y);
    const hidden = [...card.querySelectorAll("input:not(:checked)")].map((input) => input.value);
    const layers = [...spec.layers.filter((layer) => !hidden.includes(layer.label)), ...chosenLayers(element)];
    const isSmall = card.classList.contains("small");
    const faintness = clamp(3.5 / Math.sqrt(layers.length), 0.4, 0.85); // the more curves, the paler
    const sets = layers.flatMap((layer) => datasets(layer, spec, faintness));
    const data = { datasets: sets.map((set, i) => ({ ...set, order: -i })) };
    const options = {
      animation: false,
      parsing: false,
      events: [],
      maintainAspectRatio: false,
      layout: { padding: { top: 6, right: 8 } },
      plugins: { legend: false, tooltip: false },
      scales: { x: scale(spec.x, false, isSmall), y: scale(spec.y, true, isSmall) },
    };
    let chart = drawn.get(element)?.chart;
    if (chart) Object.assign(chart, { data, options }).update();
    else chart = new Chart(element.firstElementChild, { type: "line", data, options, plugins: [highlight] });
    drawn.set(element, { chart, spec, layers, text: element.dataset.chart + chosenCurve(element) });
  }

  function draw(isForced = false) {
    for (const [element, { chart }] of drawn) {
      if (element.isConnected) continue;
      chart.destroy();
      drawn.delete(element);
    }
    for (const element of document.querySelectorAll("[data-chart]")) {
      if (isForced || drawn.get(element)?.text !== element.dataset.chart + chosenCurve(element)) drawOne(element);
    }
    for (const time of document.querySelectorAll("time[data-local]")) {
      const moment = new Date(time.dateTime), isToday = moment.toDateString() === new Date().toDateString();
      time.textContent = isToday ? moment.toLocaleTimeString() : moment.toLocaleString();
    }
    point();
  }

  // A page that is served to another machine has no clipboard, and copies its selection.
  async function copy(element, button) {
    getSelection().selectAllChildren(element);
    await (navigator.clipboard?.writeText(element.textContent) ?? Promise.reject()).catch(() => document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  function follow(event) {
    pointer = event.clientX === undefined || event.type === "mouseleave" ? null : { x: event.clientX, y: event.clientY };
    point();
  }

  Object.assign(Chart.defaults.font, { size: FONT_PX, family: getComputedStyle(document.body).fontFamily });
  for (const type of ["pointermove", "pointerdown", "scroll"]) document.addEventListener(type, follow);
  document.documentElement.addEventListener("mouseleave", follow);
  document.addEventListener("change", ({ target }) => target.closest("figure") && drawOne(target.closest("figure").querySelector("[data-chart]")));
  document.addEventListener("click", ({ target }) => {
    document.getElementById(target.closest("a[data-shows]")?.dataset.shows)?.scrollIntoView({ block: "nearest" });
    if (target.id === "copy") copy(document.getElementById("solution-text"), target);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(true));
  draw();
  return { draw };
})();
