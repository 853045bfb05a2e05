// Signs in if the server asks for it, then shows the view that the address names.
import { clusterView } from './cluster/view.js';
import { partiqlView } from './items/partiql.js';
import { begin, session } from './lib/api.js';
import { h } from './lib/dom.js';
import { currentPath } from './lib/routes.js';
import { backupsPage } from './tables/backups.js';
import { tablesView } from './tables/list.js';
import { tableView } from './tables/view.js';
import { failure } from './ui/controls.js';
import { dismiss } from './ui/dialog.js';
import { login } from './ui/login.js';
import { listenForShortcuts } from './ui/shortcuts.js';
import { sidebar } from './ui/sidebar.js';
import { restoreTheme } from './ui/theme.js';

// A view is an async function of a signal, which aborts when the user leaves, and the rest of the path.
const views = new Map([['tables', tableView], ['partiql', partiqlView], ['backups', backupsPage], ['cluster', clusterView]]);

const main = h('main', { tabindex: -1 });
let visit;

async function showView() {
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [section, ...rest] = currentPath();
  for (const dialog of document.querySelectorAll('dialog[open]')) dismiss(dialog);
  main.inert = true;
  const content = await (views.get(section) ?? tablesView)(signal, ...rest).catch(error => h('.page', failure(error)));
  if (signal.aborted) return;
  main.inert = false;
  main.replaceChildren(content);
  document.title = [main.querySelector('h1')?.textContent, 'Millrace'].filter(Boolean).join(' · ');
  (main.querySelector('.tabs [aria-current], [autofocus]') ?? main).focus();
}

restoreTheme();
try {
  await begin().catch(error => {
    if (error.name !== 'MissingAuthenticationTokenException') throw error;
    return login();
  });
  document.body.replaceChildren(h('.shell', h('button.skip', { onclick: () => main.focus() }, 'Skip to content'), sidebar(session), main));
  listenForShortcuts();
  addEventListener('hashchange', showView);
  await showView();
} catch (error) {
  document.body.replaceChildren(h('.page', failure(error)));
}
