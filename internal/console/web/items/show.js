// Items, keys and differences, for reading.
import { h } from '../lib/dom.js';
import { count, visible } from '../lib/format.js';
import { attribute, changedNames, isSet, namesIn, preview, typeNames, typeOf } from '../lib/values.js';
import { grid } from '../ui/grid.js';

const mostColumns = 40;
const mostMembers = 8;
const mostDifferences = 200;

function showValue(value) {
  if (!value) return undefined;
  const type = typeOf(value);
  const chips = () => value[type].slice(0, mostMembers).map(member => h('span.chip', preview({ [type[0]]: member })));
  return h('span.value', { 'data-type': type, title: typeNames[type] }, isSet(type) ? [chips(), value[type].length > mostMembers && '…'] : preview(value));
}

export const showKey = (names, item) => h('span.keys', names.map(name => showValue(attribute(item, name))));

/** A grid with a column for each attribute, those of the key first. */
export function itemGrid(items, keys, open) {
  const names = namesIn(items, keys);
  const columns = names.slice(0, mostColumns).map(name => ({
    title: h(keys.includes(name) ? 'span.name.of-key' : 'span.name', visible(name)),
    numeric: items.every(item => 'N' in (attribute(item, name) ?? { N: '' })),
    cell: item => showValue(attribute(item, name)),
  }));
  if (names.length > mostColumns) columns.push({ title: `${count(names.length - mostColumns)} more`, cell: () => '…' });
  return grid('Items', columns, items, open);
}

function* differences(before, after, prefix = '') {
  for (const name of changedNames(before, after)) {
    const was = attribute(before, name), now = attribute(after, name);
    if (was?.M && now?.M) yield* differences(was.M, now.M, `${prefix}${name}.`);
    else yield { path: prefix + name, was, now };
  }
}

/** What changed between two versions, either of which may be absent. The attributes in skip are left out. */
export function showDiff(before, after, skip = [], length = 2000) {
  const all = [...differences(before, after)].filter(({ path }) => !skip.includes(path));
  const side = (tag, value, other) => value && h(tag, preview(value, length), other && typeOf(other) !== typeOf(value) && h('small', typeOf(value)));
  return h('dl.diff',
    all.slice(0, mostDifferences).map(({ path, was, now }) => h('div', h('dt', visible(path)), h('dd', side('del', was, now), was && now && ' → ', side('ins', now, was)))),
    all.length > mostDifferences && h('div', h('dt', `and ${count(all.length - mostDifferences)} more`)));
}

const actions = { INSERT: ['Created', 'good'], MODIFY: ['Changed', 'busy'], REMOVE: ['Deleted', 'bad'] };

/** The word and the tone for a change, named as in a stream. */
export const describeAction = (action, expired) => (expired ? ['Expired', 'neutral'] : actions[action]);
