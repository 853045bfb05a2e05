import { h } from '../lib/dom.js';

/** A table. Each column is {title, cell(row), numeric}. Given open, rows answer to clicks, arrows and Enter. */
export function grid(label, columns, rows, open) {
  const kind = column => (column.numeric ? '.numeric' : '');
  const line = (row, i) => h('tr', open && { tabindex: i ? -1 : 0, onclick: () => open(row) }, columns.map(column => h(`td${kind(column)}`, column.cell(row))));
  return h('.scroll', h(open ? 'table.openable' : 'table', { 'aria-label': label },
    h('thead', h('tr', columns.map(column => h(`th${kind(column)}`, { scope: 'col' }, column.title)))),
    h('tbody', open && { onkeydown: moveAmongRows }, rows.map(line))));
}

/** Moves the one tab stop of a list of rows. */
export function moveAmongRows(event) {
  const { target: row, currentTarget: list } = event;
  if (row.parentNode !== list) return;
  const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: list.firstChild, End: list.lastChild }[event.key];
  if (next) {
    row.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  } else if (event.key === 'Enter') {
    row.click();
  } else {
    return;
  }
  event.preventDefault();
}
