// A table's indexes, with how far each has been filled and how far it lags.
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, duration, sentence, visible } from '../lib/format.js';
import { sourcesOf } from '../lib/schema.js';
import { addButton, button, card, empty, keyList, stateBadge } from '../ui/controls.js';
import { askToDelete } from '../ui/dialog.js';
import { grid } from '../ui/grid.js';
import { addIndex } from './create.js';

/** ranges are the table's index ranges from the status. */
export function indexesCard(table, ranges, refresh) {
  const holders = index => ranges.filter(range => range.Index === index).flatMap(range => range.Holders);

  function state({ index, description: { IndexStatus = 'ACTIVE' } }) {
    if (IndexStatus !== 'CREATING') return stateBadge(IndexStatus);
    const building = holders(index).filter(holder => holder.State === 'building');
    if (building.length === 0) return stateBadge(IndexStatus);
    const read = Math.min(...building.map(holder => holder.Backfilled)); // each range reads the whole table
    const total = Math.max(table.ItemCount, read, 1);
    return h('.backfill', stateBadge('Backfilling'), h('progress', { value: read, max: total, 'aria-label': 'Backfill' }), `${count(read)} of about ${count(total)} items`);
  }

  function lag({ index }) {
    const live = holders(index).filter(holder => holder.State === 'live');
    return live.length ? duration(Math.max(...live.map(holder => holder.LagSeconds))) : h('span.faint', '—');
  }

  const drop = IndexName => askToDelete('index', IndexName, '. Queries that use it will fail. The table keeps its items.', async () => {
    await call('UpdateTable', { TableName: table.TableName, GlobalSecondaryIndexUpdates: [{ Delete: { IndexName } }] });
    await refresh();
  });

  const columns = [
    { title: 'Name', cell: s => h('b', s.index) },
    { title: 'Kind', cell: s => s.kind },
    { title: 'Status', cell: state },
    { title: 'Partition key', cell: s => keyList(s.hash) },
    { title: 'Sort key', cell: s => keyList(s.sort) },
    { title: 'Projection', cell: ({ description: { Projection: p } }) => (p.NonKeyAttributes ? `Keys, ${p.NonKeyAttributes.map(visible).join(', ')}` : sentence(p.ProjectionType)) },
    { title: 'Size', numeric: true, cell: s => bytes(s.description.IndexSizeBytes ?? 0) },
    { title: 'Lag', numeric: true, cell: lag },
    { title: '', numeric: true, cell: s => s.kind === 'GSI' && button('Delete', () => drop(s.index), { kind: 'quiet', writes: true, 'aria-label': `Delete ${s.index}` }) },
  ];
  const indexes = sourcesOf(table).slice(1);
  return card('Indexes', addButton('Add global index', () => addIndex(table, refresh), { kind: 'plain', writes: true }),
    indexes.length ? grid('Indexes', columns, indexes) : empty('No indexes', 'A global index lets you query by other attributes.'));
}
