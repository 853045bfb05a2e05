// Keys that work outside fields. A control takes one by naming it in aria-keyshortcuts.
import { h } from '../lib/dom.js';
import { openDialog } from './dialog.js';

const help = [
  ['/', 'Find a table'],
  ['1 2 3 4', 'Switch between a table’s tabs'],
  ['n', 'New item, table or backup'],
  ['[ ]', 'Previous and next page'],
  ['↑ ↓ Enter', 'Move among rows, and open one'],
  ['Ctrl Enter', 'Run or save'],
  ['Shift Enter', 'Break a line in a value'],
  ['Esc', 'Close a dialog'],
  ['?', 'Show this list'],
];

export function showShortcuts() {
  openDialog('narrow', 'Keyboard', h('dl.body.shortcuts', help.map(([keys, effect]) => [h('dt', keys.split(' ').map(key => h('kbd', key))), h('dd', effect)])));
}

export function listenForShortcuts() {
  addEventListener('keydown', event => {
    const commanding = event.metaKey || (event.ctrlKey && !event.getModifierState('AltGraph'));
    if (commanding || event.target.closest('input, textarea, select') || document.querySelector('dialog[open]')) return;
    const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (!control) return;
    event.preventDefault();
    control.focus();
    control.click();
  });
}
