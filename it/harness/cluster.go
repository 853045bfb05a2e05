package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Shape says how many of each part a cluster has.
type Shape struct {
	Logs, Writers, Indexers, Readers int
	Routers                          int // Readers without data.
	Partitions                       int
}

// Cluster is Millrace as separate services.
type Cluster struct {
	Logs, Writers, Indexers, Readers, Routers []*Process
}

// NewCluster describes a cluster, and does not start it.
func NewCluster(t T, shape Shape) *Cluster {
	t.Helper()
	c := &Cluster{Logs: newLogNodes(t, shape.Logs)}
	var urls []string
	for _, node := range c.Logs {
		urls = append(urls, "nats://"+node.Address)
	}
	services := func(name, binary string, n int) []*Process {
		processes := make([]*Process, n)
		for i := range processes {
			processes[i] = NewProcess(t, fmt.Sprint(name, "-", i), binary,
				"--nats", strings.Join(urls, ","), "--partitions", strconv.Itoa(shape.Partitions))
		}
		return processes
	}
	c.Writers = services("writer", "writer", shape.Writers)
	c.Indexers = services("indexer", "indexer", shape.Indexers)
	c.Readers = services("reader", "reader", shape.Readers)
	c.Routers = services("router", "reader", shape.Routers)
	for _, router := range c.Routers {
		router.Dir = ""
	}
	return c
}

func newLogNodes(t T, n int) []*Process {
	nodes, routes := make([]*Process, n), make([]string, n)
	for i := range nodes {
		nodes[i] = NewProcess(t, fmt.Sprint("log-", i), "millrace", "log")
		routes[i] = FreeAddress(t)
	}
	for i, node := range nodes {
		if n > 1 {
			node.Args = append(node.Args, "--name", node.Name, "--cluster", routes[i], "--routes", strings.Join(routes, ","))
		}
	}
	return nodes
}

// StartCluster starts a cluster and waits until every service is ready.
func StartCluster(t T, shape Shape) *Cluster {
	t.Helper()
	c := NewCluster(t, shape)
	c.Start()
	return c
}

// Start starts every process that is not running, and waits until every service is ready.
func (c *Cluster) Start() {
	for _, p := range slices.Concat(c.Logs, c.Services()) {
		if !p.Running() {
			p.Start()
		}
	}
	for _, p := range c.Services() {
		p.WaitReady()
	}
}

// Services returns the processes that speak DynamoDB's protocol, outermost first.
func (c *Cluster) Services() []*Process {
	return slices.Concat(c.Routers, c.Readers, c.Indexers, c.Writers)
}
