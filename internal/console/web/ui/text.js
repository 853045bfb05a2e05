// A field for any string. Browsers drop line breaks from an input and rewrite carriage returns in a
// textarea, so text that they would damage or hide is edited with JSON's escapes.
import { h } from '../lib/dom.js';
import { unseen, visible } from '../lib/format.js';
import { button } from './controls.js';

const needsEscapes = text => text.replaceAll('\n', '').search(unseen) >= 0;

const escape = text => visible(text.replaceAll('\\', '\\\\'));

function unescape(text) {
  const plain = text.replace(/\\(u[\da-fA-F]{4}|.?)/gs, sequence => {
    try {
      return JSON.parse(`"${sequence}"`);
    } catch {
      throw new Error(`${sequence} is not an escape. Use \\n, \\r, \\t, \\uXXXX, or \\\\ for a backslash.`);
    }
  });
  if (!plain.isWellFormed()) throw new Error('An escape names half of a surrogate pair.');
  return plain;
}

/** Returns {element, read}. Enter submits the form, and Shift+Enter breaks the line. */
export function textField(label, text = '', { escapes = true, ...attributes } = {}) {
  let escaped = needsEscapes(text);
  const area = h('textarea', { 'aria-label': label, rows: 1, spellcheck: 'false', ...attributes });
  const read = () => (escaped ? unescape(area.value) : area.value);
  const toggle = button('\\n', switchMode, { kind: 'escapes', 'aria-label': `Escapes in ${label}`, title: 'Edit with escapes such as \\n, \\r and \\u0000' });

  function show(value) {
    area.value = escaped ? escape(value) : value;
    toggle.ariaPressed = String(escaped);
  }

  function switchMode() {
    try {
      const value = read();
      if (escaped && needsEscapes(value)) throw new Error('This text has characters that only escapes can show.');
      escaped = !escaped;
      show(value);
    } catch (error) {
      area.setCustomValidity(error.message);
      area.reportValidity();
      area.setCustomValidity('');
    }
  }

  area.addEventListener('keydown', event => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    area.form.querySelector('[type=submit]').click();
  });
  show(text);
  return { element: h('.text', area, escapes && toggle), read };
}
