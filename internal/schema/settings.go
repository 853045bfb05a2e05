package schema

// TableSettings is the part of a definition that only the API reads.
type TableSettings struct{}

// IndexSettings is the part of an index's definition that only the API reads.
type IndexSettings struct{}
