// Turns the builder's conditions into expressions. Every name and value goes by placeholder.

const comparison = sign => ({ takes: 'value', write: (name, value) => `${name} ${sign} ${value}` });
const sizeComparison = sign => ({ takes: 'size', write: (name, value) => `size(${name}) ${sign} ${value}` });
const signs = [['=', '='], ['≠', '<>'], ['<', '<'], ['≤', '<='], ['>', '>'], ['≥', '>=']];

/** By label. takes says which operands the builder must ask for. */
export const operators = new Map([
  ...signs.map(([label, sign]) => [label, comparison(sign)]),
  ['between', { takes: 'pair', write: (name, low, high) => `${name} BETWEEN ${low} AND ${high}` }],
  ['begins with', { takes: 'value', write: (name, value) => `begins_with(${name}, ${value})` }],
  ['in', { takes: 'list', write: (name, ...values) => `${name} IN (${values.join(', ')})` }],
  ['contains', { takes: 'value', write: (name, value) => `contains(${name}, ${value})` }],
  ['does not contain', { takes: 'value', write: (name, value) => `NOT contains(${name}, ${value})` }],
  ['exists', { takes: 'nothing', write: name => `attribute_exists(${name})` }],
  ['does not exist', { takes: 'nothing', write: name => `attribute_not_exists(${name})` }],
  ['has type', { takes: 'type', write: (name, type) => `attribute_type(${name}, ${type})` }],
  ...signs.map(([label, sign]) => [`size ${label}`, sizeComparison(sign)]),
]);

export const sortOperators = type => ['=', '<', '≤', '>', '≥', 'between', ...(type === 'N' ? [] : ['begins with'])];

/** The expression members of a Query or Scan. A condition is {name, operator, values}; joiner is AND or OR. */
export function expressions(keyConditions, filters, joiner) {
  const names = [], values = [];
  const bind = (bound, mark, thing) => `${mark}${bound.push([`${mark}${bound.length}`, thing]) - 1}`;
  const write = c => operators.get(c.operator).write(bind(names, '#n', c.name), ...c.values.map(value => bind(values, ':v', value)));
  const unlessEmpty = bound => (bound.length ? Object.fromEntries(bound) : undefined);
  return {
    KeyConditionExpression: keyConditions.map(write).join(' AND ') || undefined,
    FilterExpression: filters.map(write).join(` ${joiner} `) || undefined,
    ExpressionAttributeNames: unlessEmpty(names),
    ExpressionAttributeValues: unlessEmpty(values),
  };
}
