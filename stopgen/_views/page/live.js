"use strict";
// Asks for this page again, and swaps in the parts that changed.
const PAUSE_MS = 1500;
const shown = new Map();

async function refresh() {
  let answered = true;
  if (!document.hidden) {
    try {
      const response = await fetch(location.href, { cache: "no-store" });
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      document.title = page.title;
      for (const part of page.querySelectorAll("[data-live]")) {
        if (shown.get(part.id) === part.outerHTML) continue;
        shown.set(part.id, part.outerHTML);
        document.getElementById(part.id).replaceWith(part);
      }
    } catch {
      answered = false;
    }
    document.getElementById("offline").hidden = answered;
  }
  setTimeout(refresh, PAUSE_MS);
}
setTimeout(refresh, PAUSE_MS);
