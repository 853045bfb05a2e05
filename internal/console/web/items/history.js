// An item's versions, newest first, each with what it changed.
import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { dateTime, instant } from '../lib/format.js';
import { keyNames } from '../lib/schema.js';
import { pick } from '../lib/values.js';
import { button, failure } from '../ui/controls.js';
import { describeAction, showDiff } from './show.js';

const pageSize = 25;

export function timeline(table, item) {
  const keys = keyNames(table);
  const query = { table: table.TableName, key: JSON.stringify(pick(item, keys)), limit: pageSize };
  const list = h('ol.timeline', { 'aria-label': 'Versions' });
  const end = h('div');

  function entry({ Time, Action, Expired, Old, New }) {
    const [word, tone] = describeAction(Action, Expired);
    return h(`li.${tone}`, { tabindex: -1 }, h('header', h('b', word), h('time', { datetime: Time, title: Time }, instant(new Date(Time)))), showDiff(Old, New, keys));
  }

  async function load(cursor) {
    fill(end, h('p.faint', 'Reading the log…'));
    try {
      const { Versions, Next, KeptSince, Trimmed } = await (await get('/millrace/history', { ...query, ...(cursor && { cursor }) })).json();
      const entries = Versions.map(entry);
      list.append(...entries);
      if (cursor) entries[0]?.focus();
      const since = dateTime(new Date(KeptSince));
      fill(end, Next ? button('Older versions', () => load(Next)) : h('p.faint',
        list.children.length ? 'No earlier change' : 'No change', Trimmed ? ` since ${since}. Older history is no longer kept.` : ` since the table began, ${since}.`));
    } catch (error) {
      fill(end, failure(error));
    }
  }

  load();
  return h('div', list, end);
}
