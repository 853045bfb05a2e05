// A table's changes as they happen, newest first.
import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { events } from '../lib/events.js';
import { clock, count, sentence } from '../lib/format.js';
import { pause } from '../lib/poll.js';
import { href } from '../lib/routes.js';
import { keyNames } from '../lib/schema.js';
import { badge, button, empty, errorSlot, stateBadge } from '../ui/controls.js';
import { grid } from '../ui/grid.js';
import { openHistory } from './editor.js';
import { describeAction, showDiff, showKey } from './show.js';

const mostRows = 200;
const drawEvery = 250; // milliseconds, however fast changes come
const retryAfter = 1000;

export async function tailView(signal, table) {
  if (!table.StreamSpecification?.StreamEnabled) {
    return empty('This table has no stream', h('a', { href: href('tables', table.TableName, 'settings') }, 'Turn it on in the settings'), ' to watch changes as they happen.');
  }
  const keys = keyNames(table);
  const [errors, report] = errorSlot();
  const results = h('.results.tail'), state = h('span', { role: 'status' }), total = h('span');
  const hold = button('Pause', () => {
    paused = !paused;
    fill(hold, paused ? 'Resume' : 'Pause');
    draw();
  });
  let changes = [], drawn = [], seen = 0, paused = false, timer;

  const columns = [
    { title: 'Time', cell: change => h('time', change.time) },
    { title: 'Change', cell: change => badge(...change.action) },
    { title: 'Key', cell: change => showKey(keys, change.Keys) },
    { title: 'Attributes', cell: change => change.diff ??= showDiff(change.OldImage, change.NewImage, keys, 80) },
  ];

  function draw() {
    timer = undefined;
    fill(total, h('b', count(seen)), ' seen');
    if (paused) return;
    if (results.matches(':active')) return drawSoon(); // a redraw would swallow the click
    const focused = results.contains(document.activeElement) && drawn[document.activeElement.sectionRowIndex];
    const scrolled = results.firstChild?.scrollTop ?? 0;
    drawn = changes.toReversed();
    fill(results, drawn.length
      ? grid('Changes', columns, drawn, change => openHistory(table, change.Keys))
      : empty('Waiting for changes', 'Writes to this table will appear here.'));
    results.firstChild.scrollTop = scrolled;
    if (focused) [...results.querySelectorAll('tbody tr')].at(drawn.indexOf(focused))?.focus({ preventScroll: true });
  }

  function drawSoon() {
    timer ??= setTimeout(draw, drawEvery);
  }

  function add({ eventName, userIdentity, dynamodb: { ApproximateCreationDateTime: seconds, ...images } }) {
    seen++;
    if (changes.push({ time: clock(new Date(seconds * 1000)), action: describeAction(eventName, Boolean(userIdentity)), ...images }) > mostRows) changes.shift();
    drawSoon();
  }

  function clear() {
    changes = [];
    seen = 0;
    fill(results);
    draw();
  }

  draw();
  follow(signal, table.TableName, add, (now, error) => {
    fill(state, stateBadge(now));
    report(error);
  });
  return h('.workspace', errors, results,
    h('footer.pager', h('.summary', state, total, h('span.faint', `The latest ${mostRows} are shown. The stream holds: ${sentence(table.StreamSpecification.StreamViewType).toLowerCase()}.`)), h('.actions', hold, button('Clear', clear))));
}

/** Hands over each record, and after a break resumes from the last one. */
async function follow(signal, table, add, tell) {
  let after;
  for (tell('connecting'); !signal.aborted; await pause(retryAfter)) {
    try {
      for await (const { event, id, data } of events(await get('/millrace/tail', { table, ...(after && { after }) }, signal))) {
        after = id ?? after;
        if (event === 'end') return tell('disabled');
        if (event === 'damage') return tell('unavailable', new Error(data));
        if (event === 'start') tell('live');
        else add(JSON.parse(data));
      }
      tell('reconnecting');
    } catch (error) {
      if (['HTTP 400', 'HTTP 410'].includes(error.name)) return tell('unavailable', error);
      tell('reconnecting', error);
    }
  }
}
