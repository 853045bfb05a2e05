// Writes that never overwrite someone else's change.
//
// No condition can say "and no other attribute", so a write takes two steps. A consistent read must find the item
// as it was opened, which also catches added attributes. Then the write names only what the user changed, on condition
// that the item's attributes are still the same; one that is added between the two steps is left alone by a save.
// Conditions go in Expected, which is free of an expression's limits of 4 KB and 300 operators.
import { call } from '../lib/api.js';
import { keyNames } from '../lib/schema.js';
import { attribute, changedNames, equal, namesIn, pick } from '../lib/values.js';

/** The item is not as it was opened. theirs is what it is now, if anything. */
export class Conflict extends Error {
  constructor(theirs) {
    super('Someone else changed this item.');
    this.theirs = theirs;
  }
}

export async function readItem(table, item) {
  return (await call('GetItem', { TableName: table.TableName, Key: pick(item, keyNames(table)), ConsistentRead: true })).Item;
}

export function createItem(table, item) {
  return write('PutItem', table, item, { Item: item, Expected: expecting(undefined, keyNames(table)) });
}

export async function updateItem(table, opened, edited) {
  const changed = changedNames(opened, edited);
  if (changed.some(name => keyNames(table).includes(name))) throw new Error('An item’s key cannot change. Duplicate the item, then delete this one.');
  if (changed.length === 0) return;
  await requireUnchanged(table, opened);
  const update = Value => (Value ? { Action: 'PUT', Value } : { Action: 'DELETE' });
  await write('UpdateItem', table, opened, {
    Key: pick(opened, keyNames(table)),
    AttributeUpdates: Object.fromEntries(changed.map(name => [name, update(attribute(edited, name))])),
    Expected: expecting(opened, namesIn([opened, edited])),
  });
}

export async function deleteItem(table, opened) {
  await requireUnchanged(table, opened);
  await write('DeleteItem', table, opened, { Key: pick(opened, keyNames(table)), Expected: expecting(opened, Object.keys(opened)) });
}

/** Their item with the user's changes made to it. Maps are merged; where both changed anything else, the user's value wins. */
export function rebase(opened, edited, theirs) {
  function merged(name) {
    const [base, mine, other] = [opened, edited, theirs].map(item => attribute(item, name));
    if (equal(base, mine)) return other;
    return mine?.M && other?.M ? { M: rebase(base?.M, mine.M, other.M) } : mine;
  }
  return Object.fromEntries(namesIn([theirs, edited]).map(name => [name, merged(name)]).filter(([, value]) => value));
}

function expecting(item, names) {
  const expectation = Value => (Value ? { Value } : { Exists: false });
  return Object.fromEntries(names.map(name => [name, expectation(attribute(item, name))]));
}

async function requireUnchanged(table, opened) {
  const current = await readItem(table, opened);
  if (changedNames(opened, current).length > 0) throw new Conflict(current);
}

async function write(operation, table, item, input) {
  await call(operation, { TableName: table.TableName, ...input }).catch(async error => {
    throw error.name === 'ConditionalCheckFailedException' ? new Conflict(await readItem(table, item)) : error;
  });
}
