package node

import "context"

func (n *Node) addStreams(context.Context) error { return nil }
