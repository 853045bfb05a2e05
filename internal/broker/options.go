package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	// maxPayload lets a large group commit, or the two images of a large item, go as one message.
	maxPayload = 4 << 20
	// maxPending is what may wait for one connection, over which a service catches up on all its partitions.
	maxPending = 256 << 20
	// maxConsumers of one stream leaves room for a reader per service and index, and those that they abandon.
	maxConsumers = 10_000
	// clusterReplicas is the number of copies of each stream in a cluster.
	clusterReplicas = 3
	// nameSuffix tells a service that it has reached `millrace log`, and so which users exist.
	nameSuffix = "@millrace"
	// handshakeSeconds allows for a busy machine. NATS's default is two.
	handshakeSeconds = 10
)

func (config ServerConfig) check() error {
	switch {
	case config.Cluster != "" && len(slices.Compact(slices.Sorted(slices.Values(config.Routes)))) < clusterReplicas:
		return fmt.Errorf("--routes must name every node, this one too, and a cluster has at least %d", clusterReplicas)
	case config.SubscriberPassword == "" || config.SubscribersOnly:
		return nil
	case config.Password == "":
		return errors.New("a subscriber password protects nothing while services need none: add --nats-password-file")
	case config.Password == config.SubscriberPassword:
		return errors.New("the subscriber's password must differ from the services'")
	}
	return nil
}

func (config ServerConfig) options() (*server.Options, error) {
	limit, err := storeLimit(config.Dir)
	if err != nil {
		return nil, err
	}
	options := &server.Options{
		JetStream:              true,
		StoreDir:               config.Dir,
		SyncAlways:             true,
		JetStreamMaxStore:      limit,
		JetStreamLimits:        server.JSLimitOpts{DefaultMaxConsumers: maxConsumers},
		MaxPayload:             maxPayload,
		MaxPending:             maxPending,
		DontListen:             config.Listen == "",
		TLSConfig:              config.TLS,
		TLSTimeout:             handshakeSeconds,
		AuthTimeout:            handshakeSeconds,
		NoSigs:                 true,
		DisableJetStreamBanner: true,
	}
	if !config.SubscribersOnly {
		options.ServerName = cmp.Or(config.Name, "log") + nameSuffix
	}
	if err := config.addAccounts(options); err != nil {
		return nil, err
	}
	if config.Listen != "" {
		if options.Host, options.Port, err = config.bind(config.Listen); err != nil {
			return nil, err
		}
	}
	if config.Cluster != "" {
		err = config.addCluster(options)
	}
	return options, err
}

func (config ServerConfig) addCluster(options *server.Options) (err error) {
	options.Cluster = server.ClusterOpts{
		Name:        "millrace",
		NoAdvertise: true, // clients keep to the addresses that they were given, which certificates name
		TLSConfig:   config.TLS,
		TLSTimeout:  handshakeSeconds,
		AuthTimeout: handshakeSeconds,
	}
	var login *url.Userinfo
	if config.Password != "" {
		options.Cluster.Username, options.Cluster.Password = routeUser, config.Password
		login = url.UserPassword(routeUser, config.Password)
	}
	for _, route := range config.Routes {
		if _, _, err := net.SplitHostPort(route); err != nil {
			return fmt.Errorf("--routes: %w", err)
		}
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats", User: login, Host: route})
	}
	options.Cluster.Host, options.Cluster.Port, err = config.bind(config.Cluster)
	return err
}

// bind returns an address in the server's terms, if the node may listen there.
func (config ServerConfig) bind(address string) (host string, port int, err error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", 0, err
	}
	password, flag := config.Password, "--nats-password-file"
	if config.SubscribersOnly {
		password, flag = config.SubscriberPassword, "--subscriber-password-file"
	}
	if password == "" && !resolved.IP.IsLoopback() {
		return "", 0, fmt.Errorf("refusing to listen on %s, beyond loopback, without credentials: add %s", address, flag)
	}
	if resolved.IP != nil {
		host = resolved.IP.String()
	}
	return host, cmp.Or(resolved.Port, server.RANDOM_PORT), nil
}

// storeLimit is nearly the whole disk. JetStream's default follows what is free at the start, so a
// node that restarted on a crowded disk would refuse even the snapshot that lets it trim, and go on
// refusing after room was made. The rest lets a log with a disk to itself refuse writes in good order.
func storeLimit(dir string) (int64, error) {
	disk, err := vfs.Default.GetDiskUsage(dir)
	if err != nil {
		return 0, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	return int64(disk.TotalBytes / 10 * 9), nil
}
