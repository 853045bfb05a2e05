// Package node assembles a process's roles from the parts below it, for commands and tests alike.
//
// Invariants:
//  1. The whole process is one run group. If any part fails, all stop.
//  2. It stops from the outside in: hand over, drain requests, stop the roles, close the stores, and
//     last of all the log.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/oklog/run"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/items"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/peer"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/partition"
	"github.com/millrace-db/millrace/streams"
)

// drainLimit outlasts the longest that a request is held.
const drainLimit = 25 * time.Second

// Node is one process of a database.
type Node struct {
	config Config
	id     catalog.ServiceID
	front  *front

	logs    *log.Store
	changes *log.Store // for change streams; subscribers can read all that it holds
	catalog *catalog.Catalog
	mux     *peer.Mux
	members *cluster.Members
	router  *cluster.Router
	host    *partition.Host // nil in a role without tables
	indexer *gsi.Indexer    // nil in a role without indexes
	metrics *prometheus.Registry

	// What the parts have added.
	streams     *streams.Store
	jobs        *backup.Service
	itemOptions items.Options
	operations  []api.Operation
	routes      []api.Route
	actors      []func(context.Context) error // stopped last to first
	closers     []func() error                // run last to first, after the actors have stopped

	stopping atomic.Bool
}

// Open assembles a node. It listens at once, but outside `serve` it then waits for the log.
// Run must follow.
func Open(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config, mux: peer.NewMux(), metrics: prometheus.NewRegistry()}
	n.itemOptions.StrongIndexReads = config.StrongIndexReads
	for _, step := range []func(context.Context) error{
		n.listen, n.openLog, n.openCatalog, n.openRoles,
		n.addStatus, n.addMetrics, n.addStreams, n.addElasticity, n.addHistory, n.addArchive, n.addVerify, n.addGuards,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, n.close())
		}
	}
	return n, nil
}

func (n *Node) openCatalog(ctx context.Context) error {
	config := catalog.Config{Logs: n.logs, Partitions: n.config.Partitions, Exclusive: n.alone(), Logger: n.config.Logger}
	open := func() (err error) {
		n.catalog, err = catalog.Open(ctx, config)
		return err
	}
	n.actors = append(n.actors, func(ctx context.Context) error { return n.catalog.Run(ctx) })
	if n.alone() {
		return open()
	}
	return watch.Retry(ctx, n.config.Logger, "read the catalog", open)
}

// alone reports whether this process is the whole database.
func (n *Node) alone() bool { return n.config.Role == placement.All }

func (n *Node) openRoles(context.Context) error {
	config, role := &n.config, n.config.Role
	cache := pebble.NewCache(CacheBytes(config.Memory))
	defer cache.Unref()
	n.id = catalog.ServiceID(role)
	if !n.alone() {
		n.id += catalog.ServiceID("-" + strings.ToLower(rand.Text()[:6]))
	}
	var tableStore, indexStore *store.DB
	var err error
	if role.Does(placement.Writer) || role == placement.Reader {
		if tableStore, err = n.openStore("tables", cache); err != nil {
			return err
		}
	}
	if role.Does(placement.Indexer) {
		if indexStore, err = n.openStore("indexes", cache); err != nil {
			return err
		}
	}
	n.join()

	if tableStore != nil {
		n.host = partition.NewHost(partition.Config{
			Service: n.id, Catalog: n.catalog, DB: tableStore, FollowAll: role == placement.Reader,
			QueueBytes: config.queueBytes(), RecentBytes: config.recentBytes(), Recovery: n.router, Logger: config.Logger,
			Retention: partition.Retention{History: config.History, HistoryBytes: config.HistoryBytes},
		})
		n.actors = append(n.actors, n.host.Run)
		n.closeWith(n.host.Close)
	}
	if indexStore != nil {
		if n.indexer, err = gsi.New(gsi.Config{
			Service: n.id, Catalog: n.catalog, DB: indexStore, Source: n.router, Lag: config.IndexLag, Logger: config.Logger,
		}); err != nil {
			return err
		}
		n.actors = append(n.actors, n.indexer.Run)
	}
	n.closeWith(n.router.Close)
	cluster.Serve(n.mux, n.catalog, n.host, n.indexer)
	return nil
}

// openStore opens a role's store. A separate service takes its name from there, and so keeps it.
func (n *Node) openStore(name string, cache *pebble.Cache) (*store.DB, error) {
	db, err := store.Open(store.Config{
		Dir: filepath.Join(n.config.Data, name), Cache: cache, MemTable: n.config.memTableBytes(), Logger: n.config.Logger,
	})
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, db.Close)
	if err := db.BelongTo(n.catalog.Get().ID); err != nil || n.alone() {
		return db, err
	}
	id, err := db.Remember("service/"+string(n.config.Role), string(n.id))
	n.id = catalog.ServiceID(id)
	return db, errors.Join(err, db.Flush())
}

// join makes the node a member of the cluster.
func (n *Node) join() {
	secret := n.catalog.Get().Secret
	self := placement.Member{ID: n.id, Role: n.config.Role, URL: n.URL(), Weight: n.config.Weight, Ready: n.alone(), Settled: n.alone()}
	n.members = cluster.NewMembers(self, n.mux, secret, n.front.peerTLS)
	n.router = cluster.NewRouter(n.catalog, n.members, n.config.Logger)
	if !n.alone() {
		n.routes = append(n.routes, api.Route{Prefix: peer.Path, Access: api.Open, Serve: n.mux.Accept(peer.Token(secret, string(n.id)))})
		n.actors = append(n.actors, func(ctx context.Context) error { return n.members.Run(ctx, n.logs.JetStream.Conn(), n.Ready) })
	}
}

func (n *Node) closeWith(closer func()) {
	n.closers = append(n.closers, func() error {
		closer()
		return nil
	})
}

// Ready returns why the node should get no requests, or nil.
func (n *Node) Ready() error {
	state := n.catalog.Get()
	switch {
	case n.stopping.Load():
		return errors.New("stopping")
	case !n.members.Settled():
		return errors.New("looking for the other services")
	case len(state.Active()) == 0 || n.config.Role.Does(placement.Writer) && state.Active()[0].Owner == "":
		return errors.New("the partitions have not been placed yet")
	}
	var err error
	if n.host != nil {
		err = n.host.Ready()
	}
	if err == nil && n.indexer != nil {
		err = n.indexer.Ready()
	}
	return err
}

// Run serves until the context ends or a part fails, and then closes the node.
func (n *Node) Run(ctx context.Context) error {
	server := api.New(api.Config{
		Operations: slices.Concat(n.operations, items.Operations(n.router, n.itemOptions), tables.Operations(n.router)),
		Routes:     n.routes,
		Keys:       n.front.keys,
		Ready:      n.Ready,
		Memory:     n.config.requestBytes(),
		Metrics:    n.metrics,
		Logger:     n.config.Logger,
	})
	// The group interrupts its actors in order, and each interrupt here waits for its actor to end.
	var group run.Group
	var drainErr error
	group.Add(run.ContextHandler(ctx))
	group.Add(func() error { return server.Serve(n.front.open()) }, func(error) { drainErr = n.drain(server) })
	for _, actor := range slices.Backward(append(n.actors, n.router.Place)) {
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		ended := make(chan struct{})
		group.Add(func() error {
			defer close(ended)
			return actor(running)
		}, func(error) {
			stop()
			<-ended
		})
	}
	err := group.Run()
	if errors.Is(err, ctx.Err()) { // a signal that comes later must not hide why the node was stopping
		err = nil
	}
	if drainErr != nil {
		return errors.Join(err, drainErr) // requests may still be using the stores
	}
	return errors.Join(err, n.close())
}

func (n *Node) drain(server *api.Server) error {
	n.config.Logger.Info("stopping")
	n.stopping.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	n.router.HandOver(ctx)
	if err := server.Shutdown(ctx); err != nil {
		return fmt.Errorf("drain requests: %w", err)
	}
	n.mux.Close()
	return nil
}

func (n *Node) close() (err error) {
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
