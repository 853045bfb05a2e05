// A table's items: the builder above, a page of results below.
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { keyNames, keyParts } from '../lib/schema.js';
import { addButton, button, empty, errorSlot, form } from '../ui/controls.js';
import { ask } from '../ui/dialog.js';
import { builder } from './builder.js';
import { showCommand } from './cli.js';
import { newItem, openHistory, openItem } from './editor.js';
import { keyFields } from './fields.js';
import { pager } from './pager.js';
import { itemGrid } from './show.js';

export async function itemsView(signal, table) {
  const [errors, report] = errorSlot();
  const pages = pager(report);
  const query = builder(table, [
    button('History…', () => askForKey(table), { kind: 'quiet', title: 'The history of any key, even one that was deleted' }),
    button('Copy as CLI', copy, { kind: 'quiet' }),
    addButton('New item', () => newItem(table, pages.reload), { kind: 'plain', writes: true, 'aria-keyshortcuts': 'n' }),
    button('Run', null, { kind: 'primary' }),
  ]);

  function copy() {
    try {
      const { operation, input } = query.read();
      showCommand(operation, input);
    } catch (error) {
      report(error);
    }
  }

  function run() {
    const { source, operation, input } = query.read();
    const keys = [...keyNames(source.description), ...keyNames(table)];
    return pages.start(async ExclusiveStartKey => {
      const page = await call(operation, { ...input, ExclusiveStartKey }, signal);
      return {
        content: page.Count ? itemGrid(page.Items, keys, row => openItem(table, row, pages.reload).catch(report)) : nothing(page, ExclusiveStartKey),
        summary: [h('span', h('b', count(page.Count)), ' returned'), h('span', h('b', count(page.ScannedCount)), ' scanned')],
        next: page.LastEvaluatedKey,
      };
    });
  }

  await run().catch(report);
  return h('.workspace', form('.builder', run, report, query.element, errors), pages.element);
}

function nothing(page, cursor) {
  if (page.LastEvaluatedKey) return empty('No match on this page', 'Filters apply after a page is read. The next page may have some.');
  return cursor ? empty('No more items', 'This is the last page.') : empty('No items', 'Nothing is stored here, or nothing matches.');
}

function askForKey(table) {
  const key = keyFields(keyParts(table));
  const dialog = ask({
    title: 'History of a key', action: 'Show history', size: 'wide', body: h('.fields', key.element),
    submit() {
      const chosen = key.read();
      dialog.close();
      openHistory(table, chosen);
    },
  });
}
