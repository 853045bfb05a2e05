package node

import "context"

func (n *Node) addHistory(context.Context) error { return nil }
