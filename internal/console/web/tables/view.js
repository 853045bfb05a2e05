// One table, in tabs.
import { tailView } from '../items/tail.js';
import { itemsView } from '../items/view.js';
import { describe } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { pause } from '../lib/poll.js';
import { href } from '../lib/routes.js';
import { keyParts } from '../lib/schema.js';
import { empty, failure, keyList, pageHeader } from '../ui/controls.js';
import { backupsView } from './backups.js';
import { settingsView } from './settings.js';

const tabs = [
  { path: 'items', title: 'Items', view: itemsView },
  { path: 'settings', title: 'Indexes and settings', view: settingsView },
  { path: 'tail', title: 'Live tail', view: tailView },
  { path: 'backups', title: 'Backups', view: backupsView },
];

export async function tableView(signal, name, path) {
  const table = await describe(name, signal);
  const current = tabs.find(tab => tab.path === path) ?? tabs[0];
  const link = (tab, i) => h('a', { href: href('tables', name, tab.path), 'aria-current': tab === current && 'page', 'aria-keyshortcuts': i + 1 }, tab.title);
  return h('.view', pageHeader(table.TableName, keyList(keyParts(table))), h('nav.tabs', { 'aria-label': 'Table' }, tabs.map(link)),
    await (table.TableStatus === 'CREATING' ? whenCreated(signal, name, current.view) : current.view(signal, table)));
}

/** Stands in for a view while its table takes no requests, as during a restore. */
function whenCreated(signal, name, view) {
  const waiting = empty('This table is being created', 'It will appear here as soon as it is ready.');
  (async () => {
    let table;
    do {
      await pause(500);
      table = await describe(name, signal);
    } while (table.TableStatus === 'CREATING');
    waiting.replaceWith(await view(signal, table));
  })().catch(error => waiting.replaceWith(h('.page', failure(error))));
  return waiting;
}
