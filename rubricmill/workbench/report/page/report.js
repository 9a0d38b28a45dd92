const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();

function drawCharts() {
  const figures = JSON.parse(document.getElementById("charts").textContent);
  const axis = (own) => ({
    automargin: true,
    fixedrange: true,
    zeroline: false,
    gridcolor: colour("--line"),
    ...own,
    title: { ...own.title, font: { size: 13, color: colour("--muted") } },
  });
  for (const element of document.querySelectorAll("[data-chart]")) {
    const { data, layout } = figures[element.dataset.chart];
    const styled = {
      ...layout,
      barmode: "stack",
      bargap: 0.25,
      font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: colour("--text") },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      margin: { l: 8, r: 8, t: 28, b: 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      uniformtext: { mode: "hide", minsize: 12 },
      xaxis: axis(layout.xaxis),
      yaxis: axis(layout.yaxis),
    };
    Plotly.newPlot(element, data, styled, { displayModeBar: false, responsive: true });
  }
}

function enableSearch() {
  const search = document.getElementById("search");
  if (!search) return;
  const reason = document.getElementById("reason");
  const more = document.getElementById("more");
  const rows = [...document.querySelectorAll(".row")].map((row) => [row, row.textContent.toLowerCase()]);
  const page = 20;
  let limit = page;

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let found = 0;
    for (const [row, text] of rows) {
      const hasReason = !reason.value || row.dataset.reason === reason.value;
      const matches = hasReason && words.every((word) => text.includes(word));
      found += matches;
      row.hidden = !matches || found > limit;
    }
    document.getElementById("found").textContent = `${found} of ${rows.length} rows`;
    more.hidden = found <= limit;
  }

  function restart() {
    limit = page;
    filter();
  }

  search.addEventListener("input", restart);
  reason.addEventListener("change", restart);
  more.addEventListener("click", () => {
    limit += 2 * page;
    filter();
  });
  for (const link of document.querySelectorAll("a[data-reason]")) {
    link.addEventListener("click", () => {
      search.value = "";
      reason.value = link.dataset.reason;
      restart();
    });
  }
  filter();
}

enableSearch();
drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
