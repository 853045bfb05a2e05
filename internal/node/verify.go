package node

import "context"

func (n *Node) addVerify(context.Context) error { return nil }
