import { h } from '../lib/dom.js';
import { addButton, iconButton } from './controls.js';

/**
 * A list that the user can add to and remove from. make(value, removeButton) returns {element, read},
 * and gets no value for a new row. The list is such a pair too.
 */
export function rows(noun, make, values = []) {
  const readers = new Map();
  const list = h('.rows');
  const more = addButton(`Add ${noun}`, () => add().querySelector('input, textarea, select').focus());

  function add(value) {
    const { element, read } = make(value, iconButton('close', `Remove ${noun}`, () => {
      readers.delete(element);
      element.remove();
      more.focus();
    }));
    readers.set(element, read);
    return list.appendChild(element);
  }

  values.forEach(value => add(value));
  return { element: h('.list', list, more), read: () => Array.from(readers.values(), read => read()) };
}
