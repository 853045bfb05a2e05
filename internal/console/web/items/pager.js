// Pages of results, forwards and back. It keeps the cursor that began each page that it has shown.
import { fill, h } from '../lib/dom.js';
import { button } from '../ui/controls.js';

/** Returns {element, start, reload}. start takes load(cursor), which resolves to {content, summary, next}. */
export function pager(report) {
  const results = h('.results');
  const summary = h('span.summary', { role: 'status' });
  const place = h('span.faint');
  const turn = cursors => () => show(shown.load, cursors()).then(() => report(), report);
  const previous = button('Previous', turn(() => shown.cursors.slice(0, -1)), { disabled: true, 'aria-keyshortcuts': '[' });
  const next = button('Next', turn(() => [...shown.cursors, shown.next]), { disabled: true, 'aria-keyshortcuts': ']' });
  let shown, requests = 0;

  async function show(load, cursors) {
    const request = ++requests;
    const page = await load(cursors.at(-1));
    if (request !== requests) return;
    shown = { load, cursors, next: page.next };
    const focused = document.activeElement;
    const row = results.contains(focused) ? focused.sectionRowIndex : undefined;
    fill(results, page.content);
    fill(summary, page.summary);
    fill(place, `Page ${cursors.length}`);
    previous.disabled = cursors.length === 1;
    next.disabled = !page.next;
    if (row !== undefined || focused.disabled) {
      const rows = results.querySelectorAll('tbody tr');
      (rows[row] ?? rows[0] ?? previous).focus();
    }
  }

  return {
    element: [results, h('footer.pager', summary, h('.actions', place, previous, next))],
    start: load => show(load, [undefined]),
    reload: () => shown && show(shown.load, shown.cursors).catch(report),
  };
}
