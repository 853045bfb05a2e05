// Requests to the service that served the page.
import { canonicalQuery, signer } from './sign.js';

/** Who is using the console. It lives in memory only, so a reload signs out. */
export const session = { keyID: null, readOnly: false };

let sign = request => request.headers;

/** Starts a session, with a key or without, and throws if the server refuses it. */
export async function begin(keyID, secret) {
  if (keyID) sign = await signer(keyID, secret);
  session.keyID = keyID;
  await get('/millrace/console/may-write').catch(error => {
    if (error.name !== 'AccessDeniedException') throw error;
    session.readOnly = true;
  });
}

/** Calls a DynamoDB operation. */
export async function call(operation, input, signal) {
  const headers = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `DynamoDB_20120810.${operation}` };
  return (await send({ method: 'POST', path: '/', search: '', headers, body: JSON.stringify(input) }, signal)).json();
}

export const get = (path, query = {}, signal) => send({ method: 'GET', path, search: canonicalQuery(query), headers: {} }, signal);

export const status = async signal => (await get('/millrace/status', {}, signal)).json();

export const describe = async (TableName, signal) => (await call('DescribeTable', { TableName }, signal)).Table;

/** Gathers every page of one of the List operations. */
export async function listAll(operation, input, { list, last, start }, signal) {
  const all = [];
  let cursor;
  do {
    const page = await call(operation, { ...input, [start]: cursor }, signal);
    all.push(...(page[list] ?? []));
    cursor = page[last];
  } while (cursor);
  return all;
}

export const tableNames = signal => listAll('ListTables', {}, { list: 'TableNames', last: 'LastEvaluatedTableName', start: 'ExclusiveStartTableName' }, signal);

async function send(request, signal) {
  const { method, path, search, body } = request;
  const headers = await sign(request);
  const response = await fetch(search ? `${path}?${search}` : path, { method, headers, body, signal, cache: 'no-store' }).catch(cause => {
    throw named('NetworkError', `Millrace did not answer at ${location.host}.`, cause);
  });
  if (response.ok) return response;
  if (!response.headers.get('content-type')?.includes('json')) throw named(`HTTP ${response.status}`, await response.text());
  const refusal = await response.json();
  throw named(refusal.__type.split('#').pop(), refusal.message ?? refusal.Message ?? '');
}

const named = (name, message, cause) => Object.assign(new Error(message, { cause }), { name });
