import { svg } from '../lib/dom.js';

const paths = {
  table: 'M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13',
  tables: 'M3 4c0-2.4 10-2.4 10 0s-10 2.4-10 0v8c0 2.4 10 2.4 10 0V4M3 8c0 2.4 10 2.4 10 0',
  prompt: 'M3 4.5 6.5 8 3 11.5M8.5 12H13',
  cluster: 'M2.5 2.5h4.5v4.5H2.5zM9 2.5h4.5v4.5H9zM2.5 9H7v4.5H2.5zM9 9h4.5v4.5H9z',
  archive: 'M2 3h12v3H2zM3 6v7h10V6M6.5 8.5h3',
  plus: 'M8 3.5v9M3.5 8h9',
  close: 'M4.5 4.5l7 7M11.5 4.5l-7 7',
  theme: 'M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11v11M8 5.5l3.5-1.5M8 8.5l5-2M8 11.5l5-2',
  keyboard: 'M1.5 4h13v8h-13zM4.5 6.7h.01M7 6.7h.01M9.3 6.7h.01M11.7 6.7h.01M5.5 9.5h5',
  leave: 'M6.5 3H3v10h3.5M7 8h6.5M11 5.5 13.5 8 11 10.5',
};

export const icon = name => svg('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: paths[name] }));
