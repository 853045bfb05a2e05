// The dialogs that define a table or an index.
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go } from '../lib/routes.js';
import { typeNames } from '../lib/values.js';
import { field, input, select } from '../ui/controls.js';
import { ask } from '../ui/dialog.js';
import { rows } from '../ui/rows.js';
import { textField } from '../ui/text.js';

export const nameInput = (label, value) => input(label, { value, required: true, pattern: '[\\w.\\-]{3,255}', title: '3 to 255 letters, digits, dots, dashes or underscores' });

const group = (title, ...content) => h('.field', h('span', title), content);

/** One attribute of a key. Left empty, it is no part of it. */
function keyPart(label, KeyType, placeholder, remove) {
  const name = textField(label, '', { placeholder });
  const type = select(`Type of ${label}`, ['S', 'N', 'B'].map(t => [t, typeNames[t]]));
  return { element: h('.operands', name.element, type, remove), read: () => ({ AttributeName: name.read(), AttributeType: type.value, KeyType }) };
}

const keySchema = parts => parts.filter(part => part.AttributeName).map(({ AttributeName, KeyType }) => ({ AttributeName, KeyType }));

function definitions(parts) {
  const types = new Map();
  for (const { AttributeName: name, AttributeType: type } of parts.filter(part => part.AttributeName)) {
    if ((types.get(name) ?? type) !== type) throw new Error(`The attribute “${name}” has two types.`);
    types.set(name, type);
  }
  return Array.from(types, ([AttributeName, AttributeType]) => ({ AttributeName, AttributeType }));
}

/** read gives {parts, IndexName, Projection}. A local index has one sort attribute and takes its table's partition key. */
function indexFields(kind, remove) {
  const name = nameInput('Index name');
  const partList = (noun, KeyType, placeholder) => rows(noun, (_, drop) => keyPart(`Index ${noun}`, KeyType, placeholder, drop), [null]);
  const hash = kind === 'global' && partList('partition attribute', 'HASH', 'attribute');
  const sort = hash ? partList('sort attribute', 'RANGE', 'optional') : keyPart('Index sort attribute', 'RANGE', 'attribute');
  const included = rows('attribute', (_, drop) => {
    const { element, read } = textField('Included attribute');
    return { element: h('.operands', element, drop), read };
  }, [null]);
  const projection = select('Projection', [['ALL', 'All attributes'], ['KEYS_ONLY', 'Keys only'], ['INCLUDE', 'Keys and some attributes']], 'ALL', arrange);

  function arrange() {
    included.element.hidden = projection.value !== 'INCLUDE';
  }

  arrange();
  return {
    element: h('.index', h('.pair', field(name), field(projection)), included.element,
      h('.pair', hash && group('Partition key', hash.element), group('Sort key', sort.element)), remove),
    read: () => ({
      parts: [hash ? hash.read() : [], sort.read()].flat(),
      IndexName: name.value,
      Projection: { ProjectionType: projection.value, NonKeyAttributes: included.element.hidden ? undefined : included.read() },
    }),
  };
}

const indexDefinition = ({ parts, ...rest }) => ({ ...rest, KeySchema: keySchema(parts) });

export function createTable() {
  const name = nameInput('Table name');
  const hash = keyPart('Partition key', 'HASH', 'attribute');
  const sort = keyPart('Sort key', 'RANGE', 'optional');
  const globals = rows('global index', (_, remove) => indexFields('global', remove));
  const locals = rows('local index', (_, remove) => indexFields('local', remove));

  async function submit() {
    const key = [hash.read(), sort.read()];
    const global = globals.read();
    const local = locals.read().map(index => ({ ...index, parts: [key[0], ...index.parts] }));
    const unlessNone = indexes => (indexes.length ? indexes.map(indexDefinition) : undefined);
    await call('CreateTable', {
      TableName: name.value,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: keySchema(key),
      AttributeDefinitions: definitions([...key, ...[...global, ...local].flatMap(index => index.parts)]),
      GlobalSecondaryIndexes: unlessNone(global),
      LocalSecondaryIndexes: unlessNone(local),
    });
    go('tables', name.value);
  }

  const body = [field(name), h('.pair', group('Partition key', hash.element), group('Sort key', sort.element)), globals.element, locals.element];
  ask({ title: 'Create table', action: 'Create table', size: 'wide', body, submit });
}

export function addIndex(table, done) {
  const fields = indexFields('global');

  async function submit() {
    const index = fields.read();
    const { ReadCapacityUnits, WriteCapacityUnits } = table.ProvisionedThroughput;
    const ProvisionedThroughput = ReadCapacityUnits ? { ReadCapacityUnits, WriteCapacityUnits } : undefined;
    await call('UpdateTable', {
      TableName: table.TableName,
      AttributeDefinitions: definitions([...table.AttributeDefinitions, ...index.parts]),
      GlobalSecondaryIndexUpdates: [{ Create: { ...indexDefinition(index), ProvisionedThroughput } }],
    });
    await done();
  }

  ask({ title: 'Add global index', action: 'Add index', size: 'wide', body: [fields.element, h('small', 'The table stays open to reads and writes while the index is filled.')], submit });
}
