// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives the focus back.
import { h } from '../lib/dom.js';
import { button, errorSlot, field, form, iconButton, input } from './controls.js';

export function openDialog(kind, title, ...content) {
  const controls = () => [...document.querySelectorAll('main :is(a, button, tbody tr)')];
  const place = controls().indexOf(document.activeElement);
  function onclose() {
    dialog.remove();
    if (document.activeElement === document.body) controls()[place]?.focus(); // the opener was redrawn meanwhile
  }
  const dialog = h(`dialog.${kind}`, { 'aria-label': title, onclose },
    h('header', h('h2', title), iconButton('close', 'Close', () => dismiss(dialog))), content);
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector('input, textarea, select')?.focus();
  return dialog;
}

/** Closes a dialog as Escape does, so that it may object. */
export function dismiss(dialog) {
  if (dialog.dispatchEvent(new Event('cancel', { cancelable: true }))) dialog.close();
}

/** Asks for something, and stays open with the error if submit fails. */
export function ask({ title, body, action, submit, kind = 'primary', size = 'narrow' }) {
  const [errors, report] = errorSlot();
  const dialog = openDialog(size, title, form('', async () => {
    await submit();
    dialog.close();
  }, report, h('.body', body), errors, h('footer', button('Cancel', () => dialog.close()), button(action, null, { kind }))));
  return dialog;
}

/** Deletes something once its name has been typed. */
export function askToDelete(noun, name, consequence, submit) {
  const typed = input(`Type the ${noun}’s name to confirm`, { oninput: () => { confirm.disabled = typed.value !== name; } });
  const body = [h('p', 'This deletes ', h('code', name), consequence), field(typed)];
  const confirm = ask({ title: `Delete ${noun}`, body, action: `Delete ${noun}`, kind: 'danger', submit }).querySelector('[type=submit]');
  confirm.disabled = true;
}
