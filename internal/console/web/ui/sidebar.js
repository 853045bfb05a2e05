import { tableNames } from '../lib/api.js';
import { h, redrawer } from '../lib/dom.js';
import { currentPath, href } from '../lib/routes.js';
import { badge, errorSlot, iconButton, input } from './controls.js';
import { icon } from './icons.js';
import { brand } from './login.js';
import { showShortcuts } from './shortcuts.js';
import { switchTheme } from './theme.js';

const sections = [['', 'tables', 'Tables'], ['partiql', 'prompt', 'PartiQL'], ['backups', 'archive', 'Backups'], ['cluster', 'cluster', 'Cluster']];

const link = (address, current, picture, text) => h('a', { href: address, 'aria-current': current && 'page', title: text }, icon(picture), h('span', text));

export function sidebar(session) {
  let names = [];
  const places = h('nav', { 'aria-label': 'Sections' });
  const tables = h('nav.tables', { 'aria-label': 'Tables' });
  const [errors, report] = errorSlot();
  const filter = input('Find a table', { type: 'search', placeholder: 'Find a table', 'aria-keyshortcuts': '/', oninput: draw, onkeydown: openFirst });
  const drawPlaces = redrawer(places, section => sections.map(([path, picture, text]) => link(href(path), path === section, picture, text)));
  const drawTables = redrawer(tables, (shown, current) => shown.map(name => link(href('tables', name), name === current, 'table', name)));

  function draw() {
    const [section, table] = currentPath();
    drawPlaces(section);
    drawTables(names.filter(name => name.toLowerCase().includes(filter.value.toLowerCase())), table);
  }

  function openFirst(event) {
    if (event.key !== 'Enter') return;
    tables.firstChild?.click();
    filter.value = '';
    draw();
  }

  function refresh() {
    draw();
    tableNames().then(found => {
      names = found;
      draw();
      report();
    }, report);
  }

  addEventListener('hashchange', refresh);
  addEventListener('focus', refresh);
  refresh();
  return h('aside.sidebar', brand(), places, h('.finder', filter, h('kbd', '/')), errors, tables,
    h('footer',
      h('.who', h('span', { title: location.host }, location.host), session.keyID && h('span', session.keyID), session.readOnly && badge('Read-only', 'busy')),
      iconButton('keyboard', 'Keyboard shortcuts', showShortcuts, { 'aria-keyshortcuts': '?' }),
      iconButton('theme', 'Switch theme', switchTheme),
      session.keyID && iconButton('leave', 'Sign out', () => location.reload())),
    h('.toasts', { role: 'status' }));
}
