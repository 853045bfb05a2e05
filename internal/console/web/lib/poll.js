// Repeated work that ends with its view.

export const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));

/** Runs step now and then at intervals while the page is visible. report gets each error, or nothing after a success. */
export async function poll(signal, milliseconds, step, report) {
  const attempt = () => step().then(() => report(), report);
  await attempt();
  (async () => {
    for (await pause(milliseconds); !signal.aborted; await pause(milliseconds)) {
      if (!document.hidden) await attempt();
    }
  })();
}
