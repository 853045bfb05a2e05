// Items stay in DynamoDB's JSON from the wire to the editor and back, so no number ever becomes a float.
// Attribute names are anything, "__proto__" too: read them with attribute(), and write them with Object.fromEntries().
import { clip, visible } from './format.js';

export const typeNames = {
  S: 'String', N: 'Number', B: 'Binary', BOOL: 'Boolean', NULL: 'Null', L: 'List', M: 'Map', SS: 'String set', NS: 'Number set', BS: 'Binary set',
};

export const typeOf = value => Object.keys(value)[0];

export const isSet = type => ['SS', 'NS', 'BS'].includes(type);

export const attribute = (item, name) => (item && Object.hasOwn(item, name) ? item[name] : undefined);

export const pick = (item, names) => Object.fromEntries(names.map(name => [name, attribute(item, name)]));

/** The names in any of the items: those given first, then the rest in order. */
export const namesIn = (items, first = []) => [...new Set([...first, ...items.flatMap(item => Object.keys(item ?? {})).sort()])];

export function equal(a, b) {
  if (!a || !b || typeOf(a) !== typeOf(b)) return a === b;
  const type = typeOf(a), x = a[type], y = b[type];
  if (type === 'M') return changedNames(x, y).length === 0;
  if (type === 'L') return x.length === y.length && x.every((element, i) => equal(element, y[i]));
  if (isSet(type)) return JSON.stringify(x.toSorted()) === JSON.stringify(y.toSorted());
  return x === y;
}

export const changedNames = (before, after) => namesIn([before, after]).filter(name => !equal(attribute(before, name), attribute(after, name)));

/** A value on one line, in the notation of PartiQL. A string on its own goes without quotes. */
export function preview(value, length = 160) {
  return visible(clip(value.S || notation(value), length));
}

function notation(value) {
  const type = typeOf(value), content = value[type];
  if (isSet(type)) return `<<${content.map(member => notation({ [type[0]]: member })).join(', ')}>>`;
  switch (type) {
    case 'S': return JSON.stringify(content);
    case 'NULL': return 'null';
    case 'L': return `[${content.map(notation).join(', ')}]`;
    case 'M': return `{${Object.entries(content).map(([name, member]) => `${name}: ${notation(member)}`).join(', ')}}`;
    default: return String(content);
  }
}

/** Throws unless parsed JSON has the shape of an item. What the values may be is for the server to say. */
export function checkItem(item, path = 'The item') {
  if (typeof item !== 'object' || !item || Array.isArray(item)) throw new Error(`${path} must be a JSON object.`);
  for (const [name, value] of Object.entries(item)) checkValue(value, JSON.stringify(name));
  return item;
}

function checkValue(value, path) {
  const types = Object.keys(value ?? {}), [type] = types;
  if (types.length !== 1 || !Object.hasOwn(typeNames, type)) throw new Error(`${path} must have one type, as in {"S": "text"} or {"N": "1"}.`);
  const content = value[type];
  if (type === 'M') return checkItem(content, path);
  if (type === 'L' || isSet(type)) {
    if (!Array.isArray(content)) throw new Error(`${path} must hold an array.`);
    return content.forEach((member, i) => checkValue(type === 'L' ? member : { [type[0]]: member }, `${path}[${i}]`));
  }
  if (type === 'NULL' && content !== true) throw new Error(`${path} must be {"NULL": true}.`);
  const wanted = type === 'BOOL' || type === 'NULL' ? 'boolean' : 'string';
  if (typeof content !== wanted) throw new Error(`${path} must hold a JSON ${wanted}.`);
}
