// The cluster as /millrace/status describes it, and the load on the service that served the page.
import { status } from '../lib/api.js';
import { fill, h, redrawer } from '../lib/dom.js';
import { bytes, count, duration, rounded, visible } from '../lib/format.js';
import { poll } from '../lib/poll.js';
import { card, empty, errorSlot, pageHeader, stateBadge, tiles } from '../ui/controls.js';
import { grid } from '../ui/grid.js';
import { chart, chartSpan } from './chart.js';
import { partitionMap } from './map.js';
import { between, readMetrics } from './metrics.js';

const ownFigures = `${location.host} only`;

const charts = [
  { title: 'Requests a second', source: ownFigures, series: { reads: 'Reads', writes: 'Writes', statements: 'PartiQL', errors: 'Errors' }, format: rounded, least: 10 },
  { title: 'Latency', source: ownFigures, series: { p50: 'Median', p99: '99th percentile' }, format: duration, least: 0.001 },
  { title: 'Index lag', source: 'whole cluster', series: { lag: 'Slowest index' }, format: duration, least: 0.01 },
];

const sum = (list, field) => list.reduce((total, entry) => total + entry[field], 0);

let samples = []; // outlive a visit to another view

export async function clusterView(signal) {
  const [errors, report] = errorSlot();
  const summary = h('div'), plots = h('.charts'), details = h('.stack');
  const drawDetails = redrawer(details, cluster => [
    card('Partitions', h('small', 'Owners are shaded by load'), partitionMap(cluster)),
    h('.pair', hotKeys(cluster.HotKeys), services(cluster.Services)),
    indexRanges(cluster.IndexRanges),
  ]);
  let previous;

  async function refresh() {
    const cluster = await status(signal);
    fill(summary, overview(cluster));
    drawDetails(cluster);

    const reading = await readMetrics(signal);
    const lags = cluster.IndexRanges.flatMap(range => range.Holders).filter(holder => holder.State === 'live').map(holder => holder.LagSeconds);
    samples = samples.filter(sample => reading.time - sample.time < chartSpan);
    samples.push({ time: reading.time, lag: lags.length ? Math.max(...lags) : undefined, ...(previous && between(previous, reading)) });
    previous = reading;
    fill(plots, charts.map(description => chart(description, samples)));
  }

  await poll(signal, 2000, refresh, report);
  return h('.view', pageHeader('Cluster'), h('.page', { tabindex: 0 }, errors, h('.stack', summary, plots, details)));
}

const overview = ({ Services, Partitions, IndexRanges }) => tiles([
  ['Services ready', `${Services.filter(service => service.State === 'ready').length} of ${Services.length}`],
  ['Partitions', count(Partitions.length)],
  ['Table data', bytes(sum(Partitions, 'Bytes'))],
  ['Index data', bytes(sum(IndexRanges, 'Bytes'))],
  ['Items and pages a second', rounded(sum(Partitions, 'Rate'))],
]);

const hotKeys = keys => card('Hot keys', null, keys.length ? grid('Hot keys', [
  { title: 'Table', cell: key => key.Table },
  { title: 'Partition key', cell: key => h('span.value', visible(key.Key)) },
  { title: 'Load', numeric: true, cell: key => [`${rounded(key.Rate)}/s`, h('progress', { value: key.Rate, max: keys[0].Rate, 'aria-hidden': 'true' })] },
], keys) : empty('No hot keys', 'No key takes a noticeable share of the load.'));

const services = list => card('Services', null, grid('Services', [
  { title: 'Service', cell: service => h('b', service.ID) },
  { title: 'Role', cell: service => service.Role },
  { title: 'Address', cell: service => service.URL },
  { title: 'State', cell: service => [stateBadge(service.State), service.Fault && h('p.fault', service.Fault)] },
], list));

function holder({ Service, State, Backfilled, LagSeconds }) {
  const progress = { building: `${count(Backfilled)} items read`, live: `${duration(LagSeconds)} behind` }[State];
  return h('.backfill', stateBadge(State), Service, h('span.faint', progress));
}

const indexRanges = ranges => ranges.length > 0 && card('Index ranges', null, grid('Index ranges', [
  { title: 'Range', cell: range => h('b', range.ID) },
  { title: 'Table', cell: range => range.Table },
  { title: 'Index', cell: range => range.Index },
  { title: 'Keys', cell: range => h('span.value', visible(`${range.Start} to ${range.End}`)) },
  { title: 'Held by', cell: range => range.Holders.map(holder) },
  { title: 'Size', numeric: true, cell: range => bytes(range.Bytes) },
], ranges));
