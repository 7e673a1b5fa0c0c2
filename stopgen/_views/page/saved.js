"use strict";
// Does for a saved page what the server does for a live one: opens set-ups, and finds runs.
(() => {
  const main = document.getElementById("main"), home = main.innerHTML;
  const all = (selector, within = main) => [...within.querySelectorAll(selector)];
  const firstOrder = new WeakMap();

  function sort(link, order) {
    const table = link.closest("table"), heading = link.closest("th"), body = table.tBodies[0];
    if (!firstOrder.has(table)) firstOrder.set(table, [...body.rows]);
    const descends = heading.ariaSort ? heading.ariaSort === "ascending" : order.startsWith("-");
    for (const each of all("th[aria-sort]", table)) each.removeAttribute("aria-sort");
    heading.ariaSort = descends ? "descending" : "ascending";
    body.replaceChildren(...JSON.parse(link.dataset[heading.ariaSort]).map((place) => firstOrder.get(table)[place]));
  }

  // As `Query.admits` does.
  function filter(outcome = main.querySelector("#outcomes [aria-current]").dataset.outcome) {
    for (const link of all("#outcomes a")) link.ariaCurrent = link.dataset.outcome === outcome ? "true" : null;
    const find = document.getElementById("find").value.toLowerCase(), rows = all("#table tbody tr");
    for (const row of rows) {
      const text = /^\d+$/.test(find) ? row.dataset.run : `${row.dataset.run} ${row.lastElementChild.textContent}`;
      row.hidden = !["", row.dataset.outcome].includes(outcome) || !text.toLowerCase().includes(find);
    }
    document.getElementById("found").textContent = rows.filter((row) => !row.hidden).length.toLocaleString("en");
  }

  function choose(run) {
    const rows = all("#table tbody tr"), row = rows.find((each) => each.dataset.run === run);
    for (const each of rows) each.ariaCurrent = each === row ? "true" : null;
    const chosen = document.getElementById("chosen");
    if (!chosen) return;
    chosen.hidden = !row;
    chosen.dataset.curve = row?.dataset.line ?? "";
    chosen.querySelector("span").textContent = row?.title ?? "";
  }

  function open() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const page = all("template", document).find((each) => each.dataset.campaign === asked.get("campaign"));
    main.innerHTML = page?.innerHTML ?? home;
    document.getElementById("all-campaigns")?.toggleAttribute("hidden", !page);
    choose(asked.get("run"));
    charts.draw();
    scrollTo(0, 0);
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link) return;
    event.preventDefault();
    const asked = new URL(link.href).searchParams;
    if (asked.has("sort")) sort(link, asked.get("sort"));
    if (asked.has("outcome")) filter(asked.get("outcome"));
    if (asked.has("run")) choose(asked.get("run"));
    charts.draw();
  });
  document.addEventListener("input", ({ target }) => target.id === "find" && filter());
  addEventListener("hashchange", open);
  if (document.querySelector("template")) open();
})();
