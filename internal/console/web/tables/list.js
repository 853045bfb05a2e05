// Every table at a glance.
import { describe, tableNames } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count } from '../lib/format.js';
import { go } from '../lib/routes.js';
import { sourcesOf } from '../lib/schema.js';
import { pager } from '../items/pager.js';
import { addButton, empty, errorSlot, keyList, pageHeader, stateBadge } from '../ui/controls.js';
import { grid } from '../ui/grid.js';
import { createTable } from './create.js';

const pageSize = 50;

const columns = [
  { title: 'Name', cell: table => h('b', table.TableName) },
  { title: 'Status', cell: table => stateBadge(table.TableStatus) },
  { title: 'Partition key', cell: table => keyList(sourcesOf(table)[0].hash) },
  { title: 'Sort key', cell: table => keyList(sourcesOf(table)[0].sort) },
  { title: 'Stream', cell: table => (table.StreamSpecification?.StreamEnabled ? 'On' : h('span.faint', 'Off')) },
  { title: 'Indexes', numeric: true, cell: table => count(sourcesOf(table).length - 1) },
  { title: 'Items', numeric: true, cell: table => count(table.ItemCount) },
  { title: 'Size', numeric: true, cell: table => bytes(table.TableSizeBytes) },
];

export async function tablesView(signal) {
  const names = await tableNames(signal);
  const [errors, report] = errorSlot();
  const pages = pager(report);
  const unlessDeleted = error => {
    if (error.name !== 'ResourceNotFoundException') throw error;
  };
  await pages.start(async (first = 0) => {
    const tables = (await Promise.all(names.slice(first, first + pageSize).map(name => describe(name, signal).catch(unlessDeleted)))).filter(Boolean);
    return {
      content: tables.length
        ? grid('Tables', columns, tables, table => go('tables', table.TableName))
        : empty('No tables yet', 'Create one here, or point an AWS SDK at ', h('code', location.origin), '.'),
      summary: h('span', h('b', count(names.length)), names.length === 1 ? ' table' : ' tables'),
      next: first + pageSize < names.length && first + pageSize,
    };
  });
  const create = addButton('Create table', createTable, { kind: 'primary', writes: true, 'aria-keyshortcuts': 'n' });
  return h('.view', pageHeader('Tables', h('.actions', create)), h('.workspace', errors, pages.element));
}
