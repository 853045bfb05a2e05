// What a table is, and the switches that it has.
import { call, describe, listAll, status } from '../lib/api.js';
import { h, redrawer } from '../lib/dom.js';
import { bytes, count, epoch, sentence, visible } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { go } from '../lib/routes.js';
import { button, card, errorSlot, field, select, stateBadge, tiles } from '../ui/controls.js';
import { ask, askToDelete } from '../ui/dialog.js';
import { textField } from '../ui/text.js';
import { indexesCard } from './indexes.js';

const viewTypes = ['NEW_AND_OLD_IMAGES', 'NEW_IMAGE', 'OLD_IMAGE', 'KEYS_ONLY'];

export async function settingsView(signal, { TableName, TableArn }) {
  const [errors, report] = errorSlot();
  const content = h('.stack');
  const draw = redrawer(content, (table, ttl, tags, ranges) => [
    tiles([['Status', stateBadge(table.TableStatus)], ['Items', count(table.ItemCount)], ['Size', bytes(table.TableSizeBytes)], ['Created', epoch(table.CreationDateTime)]]),
    indexesCard(table, ranges, refresh),
    card('Settings', null, expiry(table, ttl, refresh), stream(table, refresh), protection(table, refresh),
      setting('Tags', tags.length ? tags.map(tag => h('span.key', `${tag.Key} = ${tag.Value}`)) : 'None.'),
      setting('ARN', h('code', table.TableArn)), deletion(table)),
  ]);

  async function refresh() {
    const [table, ttl, tags, cluster] = await Promise.all([
      describe(TableName, signal),
      call('DescribeTimeToLive', { TableName }, signal),
      listAll('ListTagsOfResource', { ResourceArn: TableArn }, { list: 'Tags', last: 'NextToken', start: 'NextToken' }, signal),
      status(signal),
    ]);
    draw(table, ttl.TimeToLiveDescription, tags, cluster.IndexRanges.filter(range => range.Table === TableName));
  }

  await poll(signal, 1500, refresh, report);
  return h('.page', errors, content);
}

export const setting = (title, state, ...actions) => h('.setting', h('h3', title), h('div', state), h('.actions', actions));

/** A setting that is on or off. The dialog shows body(), and then change(on) makes the call. */
export function toggle({ title, on, detail, body, change, refresh }) {
  const action = on ? 'Turn off' : 'Turn on';
  const label = `${action} ${title.toLowerCase()}`;
  const open = () => ask({ title: label, action, body: body(), submit: () => change(!on).then(refresh) });
  return setting(title, [stateBadge(on ? 'Enabled' : 'Disabled'), h('span', detail)], button(action, open, { writes: true, 'aria-label': label }));
}

function expiry({ TableName }, { AttributeName, TimeToLiveStatus }, refresh) {
  const on = TimeToLiveStatus.startsWith('ENABL');
  const name = textField('Expiry attribute', AttributeName, { required: true });
  return toggle({
    title: 'Time to live', on, refresh,
    detail: on ? ['Items expire at the time in ', h('code', visible(AttributeName)), '.'] : 'Items never expire.',
    body: () => (on ? h('p', 'Items will stop expiring.')
      : h('.field', h('span', 'Expiry attribute'), name.element, h('small', 'A number of seconds since 1970. Items whose time has passed will be deleted.'))),
    change: Enabled => call('UpdateTimeToLive', { TableName, TimeToLiveSpecification: { Enabled, AttributeName: name.read() } }),
  });
}

function stream({ TableName, StreamSpecification: current }, refresh) {
  const on = Boolean(current?.StreamEnabled);
  const view = select('Each record holds', viewTypes.map(type => [type, sentence(type)]));
  return toggle({
    title: 'Stream', on, refresh,
    detail: on ? `${sentence(current.StreamViewType)} of every change.` : 'Changes are not published.',
    body: () => (on ? h('p', 'Subscribers will get no further changes. Turning it on again starts a new stream.') : field(view)),
    change: StreamEnabled => call('UpdateTable', { TableName, StreamSpecification: { StreamEnabled, StreamViewType: StreamEnabled ? view.value : undefined } }),
  });
}

function protection({ TableName, DeletionProtectionEnabled: on }, refresh) {
  return toggle({
    title: 'Deletion protection', on, refresh,
    detail: on ? 'The table cannot be deleted.' : 'The table can be deleted.',
    body: () => h('p', on ? 'Anyone who may write will be able to delete the table.' : 'No one will be able to delete the table until this is turned off.'),
    change: DeletionProtectionEnabled => call('UpdateTable', { TableName, DeletionProtectionEnabled }),
  });
}

function deletion({ TableName }) {
  const open = () => askToDelete('table', TableName, ' with all its items and indexes.', async () => {
    await call('DeleteTable', { TableName });
    go('');
  });
  return setting('Delete', 'Removes the table, its items and its indexes. Its backups stay.', button('Delete table', open, { kind: 'risky', writes: true }));
}
