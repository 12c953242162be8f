// The page's one timer.

const EVERY_MS = 2000;

/** @type {(signal: AbortSignal) => Promise<void>} */
let task = async () => {};
let round = new AbortController();
let timer = 0;

/** Drops the round under way, and starts another unless the page is hidden. */
export async function refresh() {
  clearTimeout(timer);
  round.abort();
  if (document.hidden) return;
  const { signal } = (round = new AbortController());
  try {
    await task(signal);
  } finally {
    if (!signal.aborted) timer = setTimeout(refresh, EVERY_MS);
  }
}

/** @param {typeof task} each is run now, and then again a little after each time it ends */
export function poll(each) {
  task = each;
  document.addEventListener("visibilitychange", refresh);
  addEventListener("online", refresh);
  refresh();
}
