package node

import "context"

// Elastic is how partitions are rebalanced.
type Elastic struct{}

func (n *Node) addElasticity(context.Context) error { return nil }
