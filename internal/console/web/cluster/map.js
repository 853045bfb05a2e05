// Partitions over services: a column for each partition in key order, and a lane for each service that holds any.
import { h } from '../lib/dom.js';
import { bytes, duration, rounded, visible } from '../lib/format.js';
import { stateBadge } from '../ui/controls.js';

/** Below this many requests a second, no partition is drawn as hot. */
const calmRate = 100;

// A partition that holds only range-partitioned tables has no share of the hash space.
const share = p => (p.To > p.From ? `${rounded(100 * (p.To - p.From))}% of hashes` : visible(`from ${p.Start}`));

export function partitionMap({ Services, Partitions }) {
  const hottest = Math.max(calmRate, ...Partitions.map(p => p.Rate));
  const holds = (service, p) => p.Owner === service.ID || p.Standbys.includes(service.ID) || p.Replicas.some(r => r.Service === service.ID);

  function cell(service, p) {
    if (!holds(service, p)) return h('td');
    const replica = p.Replicas.find(r => r.Service === service.ID);
    if (p.Owner !== service.ID) {
      const role = p.Standbys.includes(service.ID) ? 'Standby' : 'Replica';
      return h('td', h('.copy', role, h('small', replica ? replica.Fault ?? `${duration(replica.LagSeconds)} behind` : 'no answer')));
    }
    return h('td', h('.owner', { '--heat': p.Rate / hottest },
      h('b', `${rounded(p.Rate)}/s`), h('small', replica?.Fault ?? bytes(p.Bytes)), p.State !== 'serving' && stateBadge(p.State)));
  }

  return h('.scroll', h('table.map', { 'aria-label': 'Partition map', '--partitions': Partitions.length },
    h('thead', h('tr', h('td'), Partitions.map(p => h('th', { scope: 'col', title: `${p.Start} to ${p.End}` }, `p${p.ID}`, h('small', share(p)))))),
    h('tbody', Services.filter(service => Partitions.some(p => holds(service, p))).map(service =>
      h('tr', h('th', { scope: 'row', title: service.ID }, service.ID, h('small', service.Role)), Partitions.map(p => cell(service, p)))))));
}
