// The drawer in which one item is read, edited and deleted.
import { fill, h } from '../lib/dom.js';
import { unseen, visible } from '../lib/format.js';
import { keyNames, keyParts } from '../lib/schema.js';
import { attribute, changedNames, checkItem, namesIn, pick } from '../lib/values.js';
import { button, failure, form, segments, toast } from '../ui/controls.js';
import { ask, dismiss, openDialog } from '../ui/dialog.js';
import { itemFields } from './fields.js';
import { timeline } from './history.js';
import { Conflict, createItem, deleteItem, readItem, rebase, updateItem } from './save.js';
import { showDiff, showKey } from './show.js';

/** An item of more values than this opens as JSON, since a field for each would stall the browser. */
const mostFields = 2000;

function countValues(value) {
  const members = value.M ? Object.values(value.M) : value.L ?? value.SS ?? value.NS ?? value.BS ?? [];
  return members.reduce((total, member) => total + countValues(member), 1);
}

/** Opens the item with the key of row, which may be stale or an index's projection, so it is read again. */
export async function openItem(table, row, onChange) {
  const item = await readItem(table, row);
  if (item) edit(table, item, item, onChange);
  else openHistory(table, row);
}

export const newItem = (table, onChange, draft = {}) => edit(table, undefined, draft, onChange);

export function openHistory(table, key) {
  openDialog('drawer', 'History', h('.toolbar', showKey(keyNames(table), key)), h('.body', { tabindex: 0 }, timeline(table, key)));
}

function jsonField(item, keys) {
  const lines = namesIn([item], keys).filter(name => attribute(item, name)).map(name => `  ${JSON.stringify(name)}: ${JSON.stringify(item[name])}`);
  const element = h('textarea.json', { 'aria-label': 'Item as DynamoDB JSON', spellcheck: 'false' }, `{\n${lines.map(line => line.replace(unseen, visible)).join(',\n')}\n}`);
  return { element, read: () => checkItem(JSON.parse(element.value)) };
}

/** opened is the stored item that the edit rests on, or undefined for a new one. */
function edit(table, opened, draft, onChange) {
  const keys = keyNames(table);
  const body = h('.body');
  const notices = h('.slot');
  const crowded = countValues({ M: draft }) > mostFields;
  const modes = segments('View', [!crowded && 'Fields', 'JSON', opened && 'History'].filter(Boolean), switchMode);
  let editor, editorMode = modes.value;

  function load(item, mode = editorMode) {
    editor = mode === 'JSON' ? jsonField(item, keys) : itemFields(keyParts(table), item, Boolean(opened));
    editorMode = mode;
    fill(body, editor.element);
  }

  function switchMode(mode) {
    report();
    try {
      if (mode === 'History') fill(body, timeline(table, opened));
      else load(editor.read(), mode);
      return true;
    } catch (error) {
      report(error);
      return false;
    }
  }

  function report(error) {
    fill(notices, error && (error instanceof Conflict ? conflict(error.theirs) : failure(error)));
  }

  function conflict(theirs) {
    if (!opened) return failure(new Error('An item with this key already exists. Nothing was written.'));
    const resume = merge => () => {
      try {
        const item = merge();
        opened = theirs;
        report();
        load(item);
        dialog.querySelector('[type=submit]').focus();
      } catch (error) {
        report(error);
      }
    };
    return h('.notice.busy', { role: 'alert' },
      h('strong', `Someone else ${theirs ? 'changed' : 'deleted'} this item after you opened it. Nothing was written.`),
      theirs && showDiff(opened, theirs),
      h('.actions', theirs
        ? [button('Put my edits on their version', resume(() => rebase(opened, editor.read(), theirs))), button('Drop my edits', resume(() => theirs))]
        : button('Continue as a new item', resume(editor.read))));
  }

  async function finish(message) {
    dialog.close();
    await onChange();
    toast(message);
  }

  async function save() {
    await (opened ? updateItem(table, opened, editor.read()) : createItem(table, editor.read()));
    await finish('Item saved');
  }

  function remove() {
    ask({
      title: 'Delete item', action: 'Delete item', kind: 'danger', body: h('p', 'This deletes ', showKey(keys, draft), '.'),
      submit: () => deleteItem(table, opened ?? pick(draft, keys)).then(() => finish('Item deleted'), report),
    });
  }

  function duplicate() {
    try {
      const copy = editor.read();
      dialog.close();
      newItem(table, onChange, copy);
    } catch (error) {
      report(error);
    }
  }

  function isEdited() {
    try {
      return changedNames(opened ?? blank, editor.read()).length > 0;
    } catch {
      return true;
    }
  }

  load(draft);
  const blank = editor.read();
  const dialog = openDialog('drawer', opened ? 'Item' : 'New item', form('', save, report,
    h('.toolbar', opened ? showKey(keys, opened) : h('span.faint', table.TableName), modes), body, notices,
    h('footer',
      opened && h('.actions.start', button('Delete', remove, { kind: 'risky', writes: true }), button('Duplicate', duplicate, { writes: true })),
      button('Cancel', () => dismiss(dialog)), button('Save', null, { kind: 'primary', writes: true }))));
  const guardUnload = event => isEdited() && event.preventDefault();
  addEventListener('beforeunload', guardUnload);
  dialog.addEventListener('close', () => removeEventListener('beforeunload', guardUnload));
  dialog.addEventListener('cancel', event => {
    if (!isEdited()) return;
    event.preventDefault();
    ask({ title: 'Discard your edits?', action: 'Discard', kind: 'danger', body: h('p', 'They have not been saved.'), submit: () => dialog.close() });
  });
}
