package node

import "context"

func (n *Node) addStatus(context.Context) error { return nil }
