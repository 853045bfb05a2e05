// Buttons, fields and the other small parts of every view.
import { session } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { sentence, visible } from '../lib/format.js';
import { icon } from './icons.js';

/** A button. Without onclick it submits its form. One that writes is disabled for a read-only key. */
export function button(label, onclick, { kind = 'plain', writes = false, ...attributes } = {}) {
  const refusal = writes && session.readOnly && { disabled: true, title: 'This access key is read-only' };
  return h(`button.${kind}`, { type: onclick ? 'button' : 'submit', onclick, ...attributes, ...refusal }, label);
}

export const iconButton = (name, label, onclick, options) => button(icon(name), onclick, { kind: 'quiet.square', 'aria-label': label, title: label, ...options });

export const addButton = (label, onclick, options) => button([icon('plus'), label], onclick, { kind: 'quiet', ...options });

export const input = (label, attributes) => h('input', { 'aria-label': label, spellcheck: 'false', autocomplete: 'off', ...attributes });

/** A drop-down of [value, text] pairs, or of plain values. */
export function select(label, choices, chosen, onchange) {
  const pairs = choices.map(choice => (Array.isArray(choice) ? choice : [choice, choice]));
  return h('select', { 'aria-label': label, onchange }, pairs.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
}

/** A row of buttons of which one is pressed. Its value is that button's text. choose may return false to refuse. */
export function segments(label, choices, choose) {
  const group = h('.segments', { role: 'group', 'aria-label': label }, choices.map(choice => button(choice, () => {
    if (choice !== group.value && choose(choice) !== false) press(choice);
  })));
  function press(choice) {
    group.value = choice;
    for (const segment of group.children) segment.ariaPressed = String(segment.textContent === choice);
  }
  press(choices[0]);
  return group;
}

export const checkbox = (label, box) => h('label.check', box, label);

export const field = (control, hint) => h('label.field', h('span', control.ariaLabel), control, hint && h('small', hint));

export const badge = (text, tone = 'neutral') => h(`span.badge.${tone}`, text);

const tones = {
  good: ['active', 'enabled', 'available', 'ready', 'serving', 'live'],
  bad: ['down', 'silent', 'unavailable'],
  neutral: ['disabled', 'drained'],
};

/** A badge for a state. Those not listed above are on their way to another. */
export const stateBadge = state => badge(sentence(state), Object.keys(tones).find(tone => tones[tone].includes(state.toLowerCase())) ?? 'busy');

export const keyList = parts => (parts.length ? parts.map(({ name, type }) => h('span.key', visible(name), h('small', type))) : h('span.faint', '—'));

export const failure = error => h('.notice.bad', { role: 'alert' }, error.name !== 'Error' && h('strong', error.name), error.message);

/** A place for an error, and a function that shows one there or clears it. */
export function errorSlot() {
  const slot = h('.slot');
  return [slot, error => {
    const notice = error && failure(error);
    if (notice?.textContent !== slot.textContent) fill(slot, notice);
  }];
}

export const empty = (title, ...text) => h('.empty', h('strong', title), h('p', text));

export const card = (title, actions, ...body) => h('section.card', h('header', h('h2', title), h('.actions', actions)), body);

export const pageHeader = (title, ...rest) => h('header.top', h('h1', title), rest);

export const tiles = pairs => h('dl.tiles', pairs.map(([name, value]) => h('div', h('dt', name), h('dd', value))));

/** A form that runs one submission at a time, and hands its error, or nothing, to report. */
export function form(selector, submit, report, ...children) {
  const element = h(`form${selector}`, children);
  element.addEventListener('submit', async event => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = 'true';
    report();
    try {
      await submit();
    } catch (error) {
      report(error);
    } finally {
      element.ariaBusy = null;
    }
  });
  element.addEventListener('keydown', event => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    element.querySelector('[type=submit]').click();
  });
  return element;
}

export function toast(text) {
  fill(document.querySelector('.toasts'), h('.toast', { onanimationend: event => event.target.remove() }, text));
}
