// Figures and text for people to read.

export const count = n => n.toLocaleString('en-US');

export const rounded = n => n.toLocaleString('en-US', { maximumSignificantDigits: 3, notation: n < 1e4 ? 'standard' : 'compact' });

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${rounded(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export const duration = seconds => (seconds >= 1 ? `${rounded(seconds)} s` : `${rounded(seconds * 1000)} ms`);

// Swedish writes local time in the order of ISO 8601.
export const dateTime = date => date.toLocaleString('sv-SE');
export const clock = date => date.toLocaleTimeString('sv-SE');
export const instant = date => `${dateTime(date)}.${String(date.getMilliseconds()).padStart(3, '0')}`;
export const epoch = seconds => dateTime(new Date(seconds * 1000));

export const sentence = constant => constant[0].toUpperCase() + constant.slice(1).toLowerCase().replaceAll('_', ' ');

/** Controls, line separators, and characters that have no width or reorder their neighbours. */
export const unseen = /[\p{Cc}\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

const shortEscapes = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Spells out the characters that cannot be seen, as JSON would. */
export const visible = text => text.replace(unseen, c => shortEscapes[c] ?? `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const clip = (text, length) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);
