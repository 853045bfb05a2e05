// What a table's description says about its keys.

/** The ways to read a table: by its own key, then by each index. hash and sort are lists of {name, type}. */
export function sourcesOf(table) {
  const types = new Map(table.AttributeDefinitions.map(a => [a.AttributeName, a.AttributeType]));
  const source = (kind, description) => {
    const part = role => description.KeySchema.filter(k => k.KeyType === role).map(k => ({ name: k.AttributeName, type: types.get(k.AttributeName) }));
    return { kind, description, index: description.IndexName, hash: part('HASH'), sort: part('RANGE') };
  };
  return [
    source('Table', table),
    ...(table.LocalSecondaryIndexes ?? []).map(index => source('LSI', index)),
    ...(table.GlobalSecondaryIndexes ?? []).map(index => source('GSI', index)),
  ];
}

export const keyNames = description => description.KeySchema.map(k => k.AttributeName);

export function keyParts(table) {
  const [{ hash, sort }] = sourcesOf(table);
  return [...hash, ...sort];
}
