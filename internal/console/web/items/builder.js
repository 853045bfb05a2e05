// The controls of a Query or a Scan.
import { fill, h } from '../lib/dom.js';
import { visible } from '../lib/format.js';
import { sourcesOf } from '../lib/schema.js';
import { typeNames } from '../lib/values.js';
import { checkbox, input, segments, select } from '../ui/controls.js';
import { rows } from '../ui/rows.js';
import { textField } from '../ui/text.js';
import { expressions, operators, sortOperators } from './expression.js';
import { contentField, typedField } from './fields.js';

/** Returns {element, read}; read gives {source, operation, input}. actions go at the end of the first line. */
export function builder(table, actions) {
  const sources = sourcesOf(table);
  const mode = segments('Operation', ['Scan', 'Query'], arrange);
  const from = select('Source', sources.map((s, i) => [i, s.index ? `${s.kind} · ${s.index}` : 'Table']), 0, changeSource);
  const order = select('Order', ['Ascending', 'Descending']);
  const limit = select('Page size', [10, 25, 50, 100, 500].map(n => [n, `${n} a page`]), 50);
  const consistent = input('Consistent read', { type: 'checkbox' });
  const joiner = select('Match', [['AND', 'Match all filters'], ['OR', 'Match any filter']]);
  const filters = rows('filter', filterRow);
  const keyBox = h('.rows');
  let source, keys;

  function changeSource() {
    source = sources[from.value];
    keys = [...source.hash.map(part => keyRow('Partition', part, ['='])), ...source.sort.map(part => keyRow('Sort', part, ['any', ...sortOperators(part.type)]))];
    fill(keyBox, keys.map(key => key.element));
    consistent.disabled = source.kind === 'GSI';
    consistent.checked &&= !consistent.disabled;
  }

  function arrange(operation) {
    keyBox.hidden = order.hidden = operation === 'Scan';
  }

  function read() {
    const querying = mode.value === 'Query';
    const conditions = querying ? keys.map(key => key.read()).filter(Boolean) : [];
    return {
      source,
      operation: mode.value,
      input: {
        TableName: table.TableName,
        IndexName: source.index,
        ...expressions(conditions, filters.read(), joiner.value),
        ScanIndexForward: querying && order.value === 'Descending' ? false : undefined,
        ConsistentRead: consistent.checked || undefined,
        Limit: Number(limit.value),
      },
    };
  }

  changeSource();
  arrange(mode.value);
  const element = [
    h('.line', mode, from, order, limit, checkbox('Consistent', consistent), h('.actions', actions)),
    keyBox,
    h('.filters', filters.element, joiner),
  ];
  return { element, read };
}

function keyRow(role, { name, type }, choices) {
  const label = visible(name);
  const operator = select(`Operator for ${label}`, choices, choices[0], arrange);
  const operands = [contentField(label, type), contentField(`${label} upper bound`, type)];
  const wanted = () => ({ any: 0, between: 2 })[operator.value] ?? 1;

  function arrange() {
    operands.forEach(({ element }, i) => { element.hidden = i >= wanted(); });
  }

  operator.disabled = choices.length === 1;
  arrange();
  return {
    element: h('.condition', h('span.role', role), h('span.key', label, h('small', type)), operator, h('.operands', operands.map(operand => operand.element))),
    read: () => wanted() > 0 && { name, operator: operator.value, values: operands.slice(0, wanted()).map(operand => ({ [type]: operand.read() })) },
  };
}

const several = (...fields) => ({ element: fields.map(f => f.element), read: () => fields.map(f => f.read()) });
const typed = (type, { element, read }) => ({ element, read: () => ({ [type]: read() }) });

const operandFields = {
  nothing: () => several(),
  value: () => several(typedField('Filter value')),
  pair: () => several(typedField('Filter value'), typedField('Filter upper bound')),
  size: () => several(typed('N', contentField('Filter size', 'N'))),
  type() {
    const element = select('Filter type', Object.entries(typeNames));
    return several(typed('S', { element, read: () => element.value }));
  },
  list: () => rows('value', (value, remove) => {
    const { element, read } = typedField('Filter value', value);
    return { element: h('.operands', element, remove), read };
  }, [{ S: '' }]),
};

function filterRow(_, remove) {
  const name = textField('Filter attribute', '', { placeholder: 'attribute' });
  const operator = select('Filter operator', [...operators.keys()], '=', arrange);
  const box = h('.operands');
  const made = {};
  let operands;

  function arrange() {
    const { takes } = operators.get(operator.value);
    operands = made[takes] ??= operandFields[takes]();
    fill(box, operands.element);
  }

  arrange();
  return {
    element: h('.condition', h('span.role', 'Filter'), name.element, operator, box, remove),
    read: () => ({ name: name.read(), operator: operator.value, values: operands.read() }),
  };
}
