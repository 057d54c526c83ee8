// SPDX-License-Identifier: GPL-2.0-or-later
// Evaluates to a list of what is hard to read on the page, judged by where the browser drew it.
(() => {
  // In pixels. The boxes of two lines of text may touch.
  const SLACK = 2, LEAST_PLOT = 100;
  const problems = [];
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > SLACK &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > SLACK;
  const within = (a, b) =>
    a.left >= b.left - SLACK && a.right <= b.right + SLACK &&
    a.top >= b.top - SLACK && a.bottom <= b.bottom + SLACK;

  function checkAxes(chart, report) {
    for (const name of Object.keys(chart._fullLayout).filter(key => /^[xy]axis\d*$/.test(key))) {
      const axis = chart._fullLayout[name];
      const labels = all(chart, `.${axis._id}tick text`).map(label => label.textContent);
      // Plotly labels a logarithmic axis between the powers of ten with one small digit.
      const values = all(chart, `.${axis._id}tick text`).filter(label =>
        label.textContent && parseFloat(label.style.fontSize) >= axis.tickfont.size);
      const needed = axis.type == "category" ? Math.min(axis._categories.length, 2) : 2;
      if (values.length < needed) report("too few labels", `${name} has [${labels}]`);
      if (axis._length < LEAST_PLOT && axis.type != "category") report("squeezed", name);
    }
  }

  function checkText(chart, report) {
    const outside = ".legend, .xaxislayer-above text, .yaxislayer-above text, " +
      "[class^=g-][class$=title] text, .colorbar text";
    const texts = all(chart, `${outside}, .annotation-text`).filter(text => box(text).width);
    texts.forEach((text, n) => {
      if (!within(box(text), box(chart))) report("cut off", text.textContent);
      for (const other of texts.slice(n + 1).filter(other => overlap(box(text), box(other))))
        report("overlap", `"${text.textContent}" and "${other.textContent}"`);
    });
    for (const name of all(chart, ".legendtext"))
      if (!within(box(name), box(chart.querySelector(".legend .bg"))))
        report("cut off", name.textContent);
    const captions = all(chart, ".annotation-text").filter(() => chart.querySelector(".hm"));
    for (const text of [...all(chart, outside), ...captions])
      if (all(chart, ".nsewdrag").some(plot => overlap(box(text), box(plot))))
        report("overlap", `"${text.textContent}" and the plot`);
  }

  function checkWords(cell) {
    const nodes = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), range = new Range();
    while (nodes.nextNode()) {
      for (const word of nodes.currentNode.data.matchAll(/\S+/g)) {
        range.setStart(nodes.currentNode, word.index);
        range.setEnd(nodes.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(part => part.bottom)).size > 1)
          problems.push(`broken word: ${word[0]}`);
      }
    }
  }

  for (const chart of all(document, ".chart")) {
    const report = (kind, what) => problems.push(`${kind}: ${chart.ariaLabel}: ${what}`);
    checkAxes(chart, report);
    checkText(chart, report);
  }
  all(document, "details").forEach(folded => folded.open = true);
  all(document, "th, td").forEach(checkWords);
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) problems.push("too wide: the page scrolls sideways");
  return problems;
})()
