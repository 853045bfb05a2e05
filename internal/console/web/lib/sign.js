// AWS Signature Version 4, by the browser's own cryptography.

const encoder = new TextEncoder();
const hex = buffer => Array.from(new Uint8Array(buffer), byte => byte.toString(16).padStart(2, '0')).join('');
const digest = async text => hex(await crypto.subtle.digest('SHA-256', encoder.encode(text)));
const importKey = raw => crypto.subtle.importKey('raw', raw, { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
const hmac = (key, text) => crypto.subtle.sign('HMAC', key, encoder.encode(text));
const escape = text => encodeURIComponent(text).replace(/[!'()*]/g, c => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

/** Browsers offer their cryptography only to pages from HTTPS or loopback. */
export const canSign = isSecureContext;

/** Writes a query in the one form that can be both sent and signed. */
export const canonicalQuery = query => Object.keys(query).sort().map(name => `${escape(name)}=${escape(query[name])}`).join('&');

/**
 * Returns a function that gives a request's headers with its signature. The secret is kept only
 * as a key that no script can read back.
 */
export async function signer(id, secret) {
  const root = await importKey(encoder.encode(`AWS4${secret}`));
  return async ({ method, path, search, headers, body = '' }) => {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    const scope = [time.slice(0, 8), 'us-east-1', 'dynamodb', 'aws4_request'];
    const sent = { ...headers, 'x-amz-date': time };
    const signed = { ...sent, host: location.host };
    const names = Object.keys(signed).sort();
    const canonical = [method, path, search, ...names.map(name => `${name}:${signed[name]}`), '', names.join(';'), await digest(body)];
    let key = root;
    for (const part of scope) key = await importKey(await hmac(key, part));
    const signature = hex(await hmac(key, ['AWS4-HMAC-SHA256', time, scope.join('/'), await digest(canonical.join('\n'))].join('\n')));
    return { ...sent, authorization: `AWS4-HMAC-SHA256 Credential=${id}/${scope.join('/')}, SignedHeaders=${names.join(';')}, Signature=${signature}` };
  };
}
