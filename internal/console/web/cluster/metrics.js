// Throughput and latency, from the difference between two readings of /metrics.
import { get } from '../lib/api.js';

const sampleLine = /^millrace_(requests_total|request_duration_seconds_bucket)\{(.*)\} (\S+)$/gm;
const reads = /^(GetItem|BatchGetItem|TransactGetItems|Query|Scan)$/;
const writes = /^(PutItem|UpdateItem|DeleteItem|BatchWriteItem|TransactWriteItems)$/;
const statements = /^(ExecuteStatement|BatchExecuteStatement|ExecuteTransaction)$/;

/** Totals of the operations on items. The others include the console's own polling. */
export async function readMetrics(signal) {
  const text = await (await get('/metrics', {}, signal)).text();
  const totals = { reads: 0, writes: 0, statements: 0, errors: 0 };
  const buckets = new Map();
  for (const [, name, labelText, figure] of text.matchAll(sampleLine)) {
    const labels = Object.fromEntries(Array.from(labelText.matchAll(/(\w+)="([^"]*)"/g), match => match.slice(1)));
    const [kind] = Object.entries({ reads, writes, statements }).find(([, pattern]) => pattern.test(labels.operation)) ?? [];
    if (!kind) continue;
    if (name === 'requests_total') {
      totals[['failed', 'throttled'].includes(labels.result) ? 'errors' : kind] += Number(figure);
    } else {
      const bound = labels.le === '+Inf' ? Infinity : Number(labels.le);
      buckets.set(bound, (buckets.get(bound) ?? 0) + Number(figure));
    }
  }
  return { time: performance.now(), totals, buckets };
}

/** Rates a second and quantiles in seconds, or nothing if the service restarted in between. */
export function between(before, after) {
  const rates = Object.entries(after.totals).map(([kind, total]) => [kind, (total - before.totals[kind]) * 1000 / (after.time - before.time)]);
  if (rates.some(([, rate]) => rate < 0)) return {};
  const counts = Array.from(after.buckets, ([bound, total]) => [bound, total - before.buckets.get(bound)]);
  return { ...Object.fromEntries(rates), p50: quantile(counts, 0.5), p99: quantile(counts, 0.99) };
}

/** Interpolates within a cumulative histogram's bucket, as Prometheus does. */
function quantile(counts, q) {
  const rank = q * counts.at(-1)[1];
  if (rank === 0) return undefined;
  const i = counts.findIndex(([, count]) => count >= rank);
  const [[low, below], [high, through]] = [counts[i - 1] ?? [0, 0], counts[i]];
  return high === Infinity ? low : low + (high - low) * (rank - below) / (through - below);
}
