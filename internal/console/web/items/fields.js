// Editors for values. Each is {element, read}, and read gives back exactly what was put in unless the user changed it.
import { fill, h } from '../lib/dom.js';
import { visible } from '../lib/format.js';
import { attribute, isSet, namesIn, typeNames, typeOf } from '../lib/values.js';
import { select } from '../ui/controls.js';
import { rows } from '../ui/rows.js';
import { textField } from '../ui/text.js';

const placeholders = { S: 'text', N: 'number', B: 'base64' };

/** Edits what lies under a value's type. label names the field for screen readers. */
export function contentField(label, type, content, attributes) {
  if (isSet(type)) return rows('member', (member, remove) => row('.member', contentField(`${label} member`, type[0], member), remove), content ?? ['']);
  switch (type) {
    case 'M': return mapField(content ?? {});
    case 'L': return rows('element', (element, remove) => row('.attribute.element', typedField(`${label} element`, element), remove), content);
    case 'NULL': return { element: h('span.faint.fixed', 'null'), read: () => true };
    case 'BOOL': {
      const element = select(label, ['true', 'false'], String(content));
      return { element, read: () => element.value === 'true' };
    }
    default: {
      const { element, read } = textField(label, content, { placeholder: placeholders[type], escapes: type === 'S', 'data-type': type, ...attributes });
      return { element, read: type === 'S' ? read : () => read().trim() };
    }
  }
}

const row = (selector, { element, read }, remove) => ({ element: h(selector, element, remove), read });

/** Edits a whole value: its type, then its content. */
export function typedField(label, value = { S: '' }) {
  const types = select(`Type of ${label}`, Object.entries(typeNames), typeOf(value), retype);
  const holder = h('.content');
  const byType = new Map(); // arrowing past a type must not lose what it held
  let current;

  function retype() {
    const type = types.value;
    const text = current?.element.matches('.text') && type in placeholders ? current.element.firstChild.value : undefined;
    if (!byType.has(type)) byType.set(type, contentField(label, type, value[type] ?? text));
    current = byType.get(type);
    fill(holder, current.element);
  }

  retype();
  return { element: [types, holder], read: () => ({ [types.value]: current.read() }) };
}

function mapField(map) {
  const list = rows('attribute', ([name, value] = [''], remove) => {
    const label = visible(name) || 'new attribute';
    const nameField = textField(`Name of ${label}`, name, { placeholder: 'name' });
    const valueField = typedField(label, value);
    return { element: h('.attribute', nameField.element, valueField.element, remove), read: () => [nameField.read(), valueField.read()] };
  }, namesIn([map]).map(name => [name, map[name]]));
  return { element: list.element, read: () => withoutRepeats(list.read()) };
}

function withoutRepeats(entries) {
  const seen = new Set();
  for (const [name] of entries) {
    if (seen.has(name)) throw new Error(`Two attributes are named “${visible(name)}”.`);
    seen.add(name);
  }
  return Object.fromEntries(entries);
}

/** Edits the attributes of a key, whose names and types are fixed. */
export function keyFields(parts, item, attributes) {
  const fields = parts.map(({ name, type }) => ({ name, type, ...contentField(visible(name), type, attribute(item, name)?.[type], attributes) }));
  return {
    element: fields.map(({ name, type, element }) => h('.attribute', h('span.fixed.name', visible(name)), h('span.fixed.faint', `${typeNames[type]} key`), element)),
    read: () => Object.fromEntries(fields.map(({ name, type, read }) => [name, { [type]: read() }])),
  };
}

export function itemFields(parts, item, keyIsFixed) {
  const key = keyFields(parts, item, { readonly: keyIsFixed });
  const rest = mapField(Object.fromEntries(Object.entries(item).filter(([name]) => !parts.some(part => part.name === name))));
  return {
    element: h('.fields', key.element, rest.element),
    read: () => withoutRepeats([...Object.entries(key.read()), ...Object.entries(rest.read())]),
  };
}
