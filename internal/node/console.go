package node

import "context"

func (n *Node) addConsole(context.Context) error { return nil }
