// SPDX-License-Identifier: GPL-2.0-or-later
// Draw each chart for the width that it has, and again when that changes.

// In pixels. A chart that is narrower than WIDE uses its `narrow` layout.
const WIDE = 1000, HEIGHT = 380, LEGEND_ROW = 30, LEGEND_GAP = 16, TICK_ROW = 20;
const SETTLE_MS = 100;
const CONFIG = {displaylogo: false, modeBarButtonsToRemove: ["select2d", "lasso2d"]};

function tallest(chart, selector) {
  const parts = [...chart.querySelectorAll(selector)];
  return Math.max(0, ...parts.map(part => part.getBoundingClientRect().height));
}

// A logarithmic axis has fixed ticks. Let Plotly choose others while a zoom leaves too few.
function keepLabels(chart) {
  for (const [name, axis] of Object.entries(chart.layout)) {
    if (axis?.type !== "log" || !axis.tickvals) continue;
    const [low, high] = axis.range.map(power => 10 ** power).sort((a, b) => a - b);
    const shown = axis.tickvals.filter(tick => low <= tick && tick <= high);
    const mode = shown.length < 2 ? "auto" : "array";
    if (mode !== (axis.tickmode ?? "array")) Plotly.relayout(chart, `${name}.tickmode`, mode);
  }
}

async function draw(chart) {
  const {data, layout, narrow} = JSON.parse(chart.nextElementSibling.textContent);
  const width = chart.clientWidth;
  const fitted = {height: HEIGHT, ...layout, ...(width < WIDE && narrow), width};
  await Plotly.newPlot(chart, data, fitted, CONFIG);

  // Plotly takes the room for a legend of several rows, and for upright labels, from the plot,
  // and draws over the plot when that is not enough. Make the chart taller instead.
  const legend = tallest(chart, ".legend"), ticks = tallest(chart, ".xtick");
  const extra = Math.max(legend - LEGEND_ROW, 0) + Math.max(ticks - TICK_ROW, 0);
  if (extra) {
    const margin = legend ? {"margin.t": legend + LEGEND_GAP} : {};
    await Plotly.relayout(chart, {height: fitted.height + extra, width, ...margin});
  }
  chart.on("plotly_relayout", () => keepLabels(chart));
}

const main = document.querySelector("main");
let drawnWidth, timer;

async function drawAll() {
  drawnWidth = main.clientWidth;
  const charts = [...main.querySelectorAll(".chart")];
  await Promise.all(charts.map(draw)).finally(() => main.ariaBusy = false);
}

drawAll();
new ResizeObserver(() => {
  if (main.clientWidth !== drawnWidth) {
    main.ariaBusy = true;
    clearTimeout(timer);
    timer = setTimeout(drawAll, SETTLE_MS);
  }
}).observe(main);
