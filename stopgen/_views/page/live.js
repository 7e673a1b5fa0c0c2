"use strict";
// Asks for this page again and again, and changes only what differs.
(() => {
  const PAUSE_MS = 1500, PATIENCE_MS = 5000, LONGEST_WAIT_MS = 30000;
  const page = document.getElementById("page");
  let request = null, timer = null;

  // An address such as "/" may come to mean another view, so the page holds on to what it shows.
  const pin = () => history.replaceState(null, "", page.dataset.address + location.hash);
  const setStale = (isStale) => document.body.classList.toggle("unanswered", isStale);

  // Canvases, boxes and buttons belong to the browser, and so does whether a fold is open.
  // The server leaves out a part whose version the page has.
  function shouldChange(shown, next) {
    if (shown.localName === "details") next.open = shown.open;
    if (shown.dataset?.version) return shown.dataset.version !== next.dataset.version;
    return !["canvas", "input", "button"].includes(shown.localName);
  }

  // The card that should stay where it is while others grow: the one under the pointer, the one
  // in use, or the first in view.
  function cardInView() {
    const isInView = (card) => card && card.getBoundingClientRect().bottom > 0 && card.getBoundingClientRect().top < innerHeight;
    const others = scrollY > 0 ? [document.activeElement.closest(".card"), ...page.querySelectorAll(".card")] : [];
    return [page.querySelector(".card:hover"), ...others].find(isInView);
  }

  function show(html) {
    const next = new DOMParser().parseFromString(html, "text/html"), focused = document.activeElement;
    const card = cardInView(), top = card?.getBoundingClientRect().top;
    document.title = next.title;
    morphdom(page, next.getElementById("page"), { onBeforeElUpdated: shouldChange });
    if (focused !== document.activeElement) document.getElementById(focused.id)?.focus({ preventScroll: true });
    pin();
    charts.draw();
    const shift = card?.isConnected ? card.getBoundingClientRect().top - top : 0;
    if (Math.abs(shift) < 1) return;
    document.body.style.minHeight = `${scrollY + shift + innerHeight}px`; // a short page could not scroll so far
    scrollBy(0, shift);
  }

  async function refresh() {
    clearTimeout(timer);
    request?.abort();
    const own = (request = new AbortController());
    const timers = [setTimeout(setStale, PATIENCE_MS, true), setTimeout(() => own.abort(), LONGEST_WAIT_MS)];
    try {
      const headers = { "X-Refresh": page.querySelector("[data-version]")?.dataset.version ?? "1" };
      const response = await fetch(location.href, { signal: own.signal, headers });
      if (!response.ok) throw new Error(response.statusText);
      show(await response.text());
      setStale(false);
    } catch {
      if (own === request) setStale(true);
    }
    timers.forEach(clearTimeout);
    if (own === request && !document.hidden) timer = setTimeout(refresh, PAUSE_MS);
  }

  function visit(address) {
    history.replaceState(null, "", address);
    refresh();
  }

  // Sorting, filtering and paging are links, which need not reload the page.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-in-place]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(link.href);
  });
  document.addEventListener("input", ({ target }) => {
    if (target.id !== "find") return;
    const address = new URL(location.href);
    address.searchParams.set("find", target.value);
    address.searchParams.delete("page");
    visit(address);
  });
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  pin();
  timer = setTimeout(refresh, PAUSE_MS);
})();
