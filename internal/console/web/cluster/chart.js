import { h, svg } from '../lib/dom.js';

/** How much of the past a chart shows, in milliseconds. */
export const chartSpan = 120_000;

/** A line is broken where samples lie further apart than this. */
const longestGap = 6000;

/** The least of 1, 2 or 5 times a power of ten that is no less than n. */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * [1, 2, 5, 10].find(step => step * power >= n);
}

/** Lines over time. series maps a sample's field to its label; least is the lowest top of the scale. */
export function chart({ title, source, series, format, least }, samples) {
  const fields = Object.keys(series);
  const last = samples.at(-1);
  const top = ceiling(Math.max(least, ...samples.flatMap(sample => fields.map(field => sample[field] ?? 0))));
  const point = (sample, field) => `${(100 - 100 * (last.time - sample.time) / chartSpan).toFixed(2)} ${(100 - 100 * sample[field] / top).toFixed(2)}`;
  const line = field => samples.map((sample, i) => {
    if (sample[field] === undefined) return '';
    const joined = samples[i - 1]?.[field] !== undefined && sample.time - samples[i - 1].time < longestGap;
    return joined ? `L${point(sample, field)}` : `M${point(sample, field)}h0`;
  }).join('');
  return h('figure.card.chart', { 'aria-label': title },
    h('figcaption', h('h2', title), h('small', source)),
    h('.plot',
      h('.scale', [top, top / 2, 0].map(mark => h('span', format(mark)))),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
        svg('path.rule', { d: 'M0 0h100M0 50h100M0 100h100' }),
        fields.map((field, i) => svg(`path.series-${i}`, { d: line(field) })).reverse()),
      h('.times', h('span', `${chartSpan / 60_000} min ago`), h('span', 'now'))),
    h('.legend', fields.map((field, i) => h(`span.series-${i}`, series[field], h('b', last[field] === undefined ? '—' : format(last[field]))))));
}
