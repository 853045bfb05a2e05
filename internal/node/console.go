package node

import (
	"context"

	"github.com/millrace-db/millrace/internal/console"
)

func (n *Node) addConsole(context.Context) error {
	n.routes = append(n.routes, console.Routes()...)
	return nil
}
