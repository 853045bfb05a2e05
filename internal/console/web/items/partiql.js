import { call, tableNames } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { button, empty, errorSlot, form, pageHeader } from '../ui/controls.js';
import { openDialog } from '../ui/dialog.js';
import { rows } from '../ui/rows.js';
import { showCommand } from './cli.js';
import { typedField } from './fields.js';
import { pager } from './pager.js';
import { itemGrid } from './show.js';

const pageSize = 100;

let draft; // outlives a visit to another view

export async function partiqlView(signal) {
  draft ??= `SELECT * FROM "${(await tableNames(signal))[0] ?? 'table'}"`;
  const [errors, report] = errorSlot();
  const pages = pager(report);
  const statement = h('textarea.statement', { 'aria-label': 'Statement', spellcheck: 'false', autofocus: true, oninput: () => { draft = statement.value; } }, draft);
  const parameters = rows('parameter', (_, remove) => {
    const { element, read } = typedField('Parameter');
    return { element: h('.attribute.element', element, remove), read };
  });

  function read() {
    const values = parameters.read();
    return { Statement: statement.value, Parameters: values.length ? values : undefined };
  }

  function run() {
    const input = read();
    return pages.start(async NextToken => {
      const { Items = [], NextToken: next } = await call('ExecuteStatement', { ...input, Limit: pageSize, NextToken }, signal);
      const content = Items.length ? itemGrid(Items, [], showRow) : empty('The statement ran', next ? 'This page has no items. The next may have some.' : 'It returned no items.');
      return { content, summary: h('span', h('b', count(Items.length)), ' returned'), next };
    });
  }

  function copy() {
    try {
      showCommand('ExecuteStatement', read());
    } catch (error) {
      report(error);
    }
  }

  const actions = h('.actions', h('span.faint', h('kbd', 'Ctrl'), h('kbd', 'Enter')), button('Copy as CLI', copy, { kind: 'quiet' }), button('Run', null, { kind: 'primary' }));
  return h('.view', pageHeader('PartiQL'),
    h('.workspace', form('.builder', run, report, statement, h('.line.tall', parameters.element, actions), errors), pages.element));
}

const showRow = row => openDialog('drawer', 'Result', h('.body', { tabindex: 0 }, h('pre', JSON.stringify(row, null, 2))));
