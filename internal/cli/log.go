package cli

import (
	"context"

	"github.com/millrace-db/millrace/internal/broker"
)

// Log runs one JetStream node.
type Log struct {
	Data    string   `default:"./millrace-log" placeholder:"DIR" help:"Directory for the log (default: ${default})."`
	Listen  string   `default:"127.0.0.1:4222" placeholder:"ADDR" help:"Address for services to connect to (default: ${default})."`
	Name    string   `and:"cluster" help:"This node's name in a cluster."`
	Cluster string   `and:"cluster" placeholder:"ADDR" help:"Address for the other nodes to connect to."`
	Routes  []string `and:"cluster" placeholder:"ADDR" help:"The --cluster addresses of all nodes."`
	LogFlags
}

// Run serves until the context ends.
func (c *Log) Run(ctx context.Context) error {
	logger := c.logger()
	server, err := broker.Start(broker.ServerConfig{
		Dir: c.Data, Listen: c.Listen, Name: c.Name, Cluster: c.Cluster, Routes: c.Routes, Logger: logger,
	})
	if err != nil {
		return err
	}
	logger.Info("listening", "address", server.Address().String(), "role", "log")
	<-ctx.Done()
	return server.Close()
}
