package node

import "context"

// Archive is where tables are exported to and imported from.
type Archive struct{}

func (n *Node) addArchive(context.Context) error { return nil }
