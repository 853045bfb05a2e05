// A request as a command of the AWS CLI, for a POSIX shell.
import { h } from '../lib/dom.js';
import { unseen, visible } from '../lib/format.js';
import { toast } from '../ui/controls.js';
import { ask } from '../ui/dialog.js';

const kebab = name => name.replace(/\B[A-Z]/g, '-$&').toLowerCase();

const quote = text => (/^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function option([name, value]) {
  if (typeof value === 'boolean') return `--${value ? '' : 'no-'}${kebab(name)}`;
  const text = typeof value === 'object' ? JSON.stringify(value).replace(unseen, visible) : String(value);
  return `--${kebab(name)}${text.startsWith('-') ? '=' : ' '}${quote(text)}`;
}

export function showCommand(operation, input) {
  const options = Object.entries({ EndpointUrl: location.origin, ...input }).filter(([, value]) => value !== undefined).map(option);
  const command = [`aws dynamodb ${kebab(operation)}`, ...options].join(' \\\n  ');
  const dialog = ask({
    title: 'AWS CLI command', action: 'Copy', size: 'wide', body: h('pre', { 'aria-label': 'Command' }, command),
    submit: () => navigator.clipboard.writeText(command).then(() => toast('Command copied')),
  });
  dialog.querySelector('[type=submit]').focus();
}
