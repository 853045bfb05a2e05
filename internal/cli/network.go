package cli

import "github.com/millrace-db/millrace/internal/node"

// NetworkFlags is how any service is reached.
type NetworkFlags struct {
	Listen      string `default:"127.0.0.1:8000" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	Credentials string `placeholder:"FILE" help:"Accept only requests signed with a key in this AWS shared-credentials file."`
}

func (f *NetworkFlags) network() node.Network {
	return node.Network{Listen: f.Listen, Credentials: f.Credentials}
}

// EmbeddedLogFlags is how the log inside `serve` is reached.
type EmbeddedLogFlags struct {
	NATSListen string `name:"nats-listen" placeholder:"ADDR" help:"Open a NATS port for subscribers to change streams."`
}

func (f *EmbeddedLogFlags) addTo(network *node.Network) { network.NATSListen = f.NATSListen }

// MemberFlags is how a separate service finds the log and is found by the others.
type MemberFlags struct {
	NATS      string `name:"nats" required:"" placeholder:"URL" help:"The log's nodes, separated by commas."`
	Advertise string `placeholder:"ADDR" help:"Address at which other services reach this one (default: --listen)."`
}

func (f *MemberFlags) addTo(network *node.Network) {
	network.NATS, network.Advertise = f.NATS, f.Advertise
}
