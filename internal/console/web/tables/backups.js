// Backups and point-in-time recovery. A restore always makes a new table.
import { call, listAll } from '../lib/api.js';
import { h, redrawer } from '../lib/dom.js';
import { bytes, dateTime, epoch } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { go } from '../lib/routes.js';
import { addButton, button, card, empty, errorSlot, field, input, pageHeader, stateBadge } from '../ui/controls.js';
import { ask, askToDelete } from '../ui/dialog.js';
import { grid } from '../ui/grid.js';
import { nameInput } from './create.js';
import { setting, toggle } from './settings.js';

/** The backups of every table, deleted ones too. */
export const backupsPage = async signal => h('.view', pageHeader('Backups'), await backupsView(signal, {}));

export async function backupsView(signal, { TableName }) {
  const [errors, report] = errorSlot();
  const list = h('div'), recovery = h('div');
  const drawList = redrawer(list, backups => backupsCard(TableName, backups, refresh));
  const drawRecovery = redrawer(recovery, description => recoveryCard(TableName, description, refresh));

  async function refresh() {
    const backups = await listAll('ListBackups', { TableName }, { list: 'BackupSummaries', last: 'LastEvaluatedBackupArn', start: 'ExclusiveStartBackupArn' }, signal);
    drawList(backups.toSorted((a, b) => b.BackupCreationDateTime - a.BackupCreationDateTime));
    if (!TableName) return;
    const { ContinuousBackupsDescription: continuous } = await call('DescribeContinuousBackups', { TableName }, signal);
    drawRecovery({ ...continuous.PointInTimeRecoveryDescription, LatestRestorableDateTime: undefined }); // which is always new
  }

  await poll(signal, 2000, refresh, report);
  return h('.page', errors, h('.stack', list, recovery));
}

function restore(source, operation, read, ...body) {
  const name = nameInput('New table’s name', `${source}-restored`);
  ask({
    title: `Restore ${source}`, action: 'Restore', body: [field(name, 'A restore makes a new table, and changes no other.'), body],
    async submit() {
      await call(operation, { ...read(), TargetTableName: name.value });
      go('tables', name.value);
    },
  });
}

function backupsCard(TableName, backups, refresh) {
  function create() {
    const name = nameInput('Backup name', `${TableName}-${dateTime(new Date()).replace(' ', '-').replaceAll(':', '')}`.slice(-255));
    ask({ title: 'Create backup', action: 'Create backup', body: field(name), submit: () => call('CreateBackup', { TableName, BackupName: name.value }).then(refresh) });
  }

  const actions = ({ BackupArn, BackupName, TableName: source }) => [
    button('Restore', () => restore(source, 'RestoreTableFromBackup', () => ({ BackupArn })), { kind: 'quiet', writes: true, 'aria-label': `Restore ${BackupName}` }),
    button('Delete', () => askToDelete('backup', BackupName, ' for good.', () => call('DeleteBackup', { BackupArn }).then(refresh)),
      { kind: 'quiet', writes: true, 'aria-label': `Delete ${BackupName}` }),
  ];
  const columns = [
    { title: 'Name', cell: backup => h('b', backup.BackupName) },
    { title: 'Table', cell: backup => backup.TableName },
    { title: 'Status', cell: backup => stateBadge(backup.BackupStatus) },
    { title: 'Created', cell: backup => epoch(backup.BackupCreationDateTime) },
    { title: 'Size', numeric: true, cell: backup => bytes(backup.BackupSizeBytes ?? 0) },
    { title: '', numeric: true, cell: actions },
  ];
  return card(TableName ? 'Backups' : 'All tables', TableName && addButton('Create backup', create, { kind: 'plain', writes: true, 'aria-keyshortcuts': 'n' }),
    backups.length ? grid('Backups', columns, backups) : empty('No backups', 'A backup is a table as it was at one moment. It is made on the table’s Backups tab.'));
}

function recoveryCard(TableName, description, refresh) {
  const on = description.PointInTimeRecoveryStatus === 'ENABLED';

  function restoreToTime() {
    const time = input('Time', { type: 'datetime-local', step: 1 });
    const read = () => ({ SourceTableName: TableName, ...(time.value ? { RestoreDateTime: new Date(time.value) / 1000 } : { UseLatestRestorableTime: true }) });
    restore(TableName, 'RestoreTableToPointInTime', read, field(time, 'In your time zone. Leave it empty for the latest.'));
  }

  return card('Recovery', null,
    toggle({
      title: 'Point-in-time recovery', on, refresh,
      detail: on ? `Changes are kept for ${description.RecoveryPeriodInDays} days.` : 'Only backups can be restored.',
      body: () => h('p', on ? 'Earlier moments can then no longer be restored.' : 'The log will be kept for the whole recovery period, which takes disk space.'),
      change: PointInTimeRecoveryEnabled => call('UpdateContinuousBackups', { TableName, PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled } }),
    }),
    on && setting('Restore', `Any moment since ${epoch(description.EarliestRestorableDateTime)}.`, button('Restore to a time', restoreToTime, { writes: true })));
}
