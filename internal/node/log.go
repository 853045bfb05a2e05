package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"syscall"

	"github.com/millrace-db/millrace/internal/broker"
	"github.com/millrace-db/millrace/log"
)

func (n *Node) openLog(ctx context.Context) error {
	if n.alone() {
		return n.embedLog()
	}
	network := n.config.Network
	config := broker.ClientConfig{URL: network.NATS, TLS: n.front.peerTLS, TrustSync: network.TrustSync, Logger: n.config.Logger}
	if err := errors.Join(
		network.NATSLogin.load(&config.Login), network.ChangesLogin.load(&config.Changes), network.SystemLogin.load(&config.System),
	); err != nil {
		return err
	}
	client, err := broker.Connect(ctx, config)
	if err != nil {
		return err
	}
	n.logs, n.changes = client.Logs, client.Changes
	n.actors = append(n.actors, client.Run)
	n.closeWith(client.Close)
	if n.front.nameless() { // the interface that reaches the log is the one most likely to reach its other clients
		host, _, _ := net.SplitHostPort(n.logs.JetStream.Conn().LocalAddr()) // advertise refuses an empty one
		if err := n.front.advertise(net.JoinHostPort(host, n.front.url.Port())); err != nil {
			return err
		}
		n.config.Logger.Info("advertising the interface that reaches the log; --advertise overrides it", "url", n.URL())
	}
	return nil
}

func (n *Node) embedLog() error {
	network, logger := n.config.Network, n.config.Logger
	password, err := network.SubscriberPassword.Read()
	if err != nil {
		return err
	}
	server, err := broker.Start(broker.ServerConfig{
		Dir: filepath.Join(n.config.Data, "log"), Listen: network.NATSListen, SubscribersOnly: true,
		SubscriberPassword: password, TLS: n.front.ownTLS, Logger: logger,
	})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w: stop whatever listens there, or choose another --nats-listen", err)
	} else if err != nil {
		return err
	}
	n.closers = append(n.closers, server.Close)
	if network.NATSListen != "" {
		logger.Info("accepting subscribers", "nats", server.Address().String())
	}
	if n.logs, err = server.Connect(logger); err != nil {
		return err
	}
	n.closeWith(n.logs.JetStream.Conn().Close)
	n.logs.Handoff = new(log.Handoff)
	if n.changes, err = server.ConnectChanges(logger); err != nil {
		return err
	}
	n.closeWith(n.changes.JetStream.Conn().Close)
	return nil
}
