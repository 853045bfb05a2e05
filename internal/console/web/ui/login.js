import { begin } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { canSign } from '../lib/sign.js';
import { button, errorSlot, field, form, input } from './controls.js';

export const brand = () => h('.brand', h('img', { src: '/millrace/console/logo.svg', alt: '' }), 'Millrace');

/** Asks for an access key, and resolves when the server has accepted one. */
export function login() {
  return new Promise(resolve => {
    document.body.replaceChildren(h('main.login', h('.card', brand(), canSign ? keyForm(resolve) : insecure())));
    document.querySelector('input')?.focus();
  });
}

// The fields have no names, so no submission could ever carry them.
function keyForm(done) {
  const id = input('Access key ID', { required: true });
  const secret = input('Secret access key', { type: 'password', required: true });
  const [errors, report] = errorSlot();
  async function submit() {
    await begin(id.value.trim(), secret.value).catch(error => {
      const wrong = error.name === 'UnrecognizedClientException' || error.message.includes('does not match the signature');
      throw wrong ? new Error('The server does not know this key and secret.') : error;
    });
    secret.value = '';
    done();
  }
  return form('', submit, report,
    h('h1', `Sign in to ${location.host}`), field(id), field(secret), errors, button('Sign in', null, { kind: 'primary' }),
    h('small', 'The secret signs requests in this tab. It is never sent or stored, so a reload signs you out.'));
}

const insecure = () => [
  h('h1', 'Signing in needs a secure connection'),
  h('p', { role: 'alert' }, `Browsers let a page sign requests only over HTTPS or on localhost, and this one came from ${location.origin}.`),
  h('p', 'Serve Millrace over TLS, or forward its port to your machine (ssh -L) and open the console on localhost.'),
];
