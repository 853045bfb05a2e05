package cli

import "github.com/millrace-db/millrace/internal/node"

// NetworkFlags is how any service is reached.
type NetworkFlags struct {
	Listen      string `default:"127.0.0.1:8000" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	Credentials string `placeholder:"FILE" help:"Accept only requests signed with a key in this AWS shared-credentials file."`
	TLSFlags
}

func (f *NetworkFlags) network() node.Network {
	return node.Network{Listen: f.Listen, Credentials: f.Credentials, TLS: f.files()}
}

// TLSFlags is how a process encrypts its ports, and checks those of others.
type TLSFlags struct {
	TLSCert string `name:"tls-cert" and:"tls" group:"TLS" placeholder:"FILE" help:"Speak only TLS, with this PEM certificate chain."`
	TLSKey  string `name:"tls-key" and:"tls" group:"TLS" placeholder:"FILE" help:"The certificate's private key."`
	TLSCA   string `name:"tls-ca" group:"TLS" placeholder:"FILE" help:"Authorities that sign the certificates of other services and of NATS (default: the system's)."`
}

func (f *TLSFlags) files() node.TLSFiles {
	return node.TLSFiles{Cert: f.TLSCert, Key: f.TLSKey, CA: f.TLSCA}
}

// PasswordFlags is one password, named by the prefix under which it is embedded.
type PasswordFlags struct {
	PasswordFile string `placeholder:"FILE" help:"File that holds ${whose} password. Or put the password itself in this flag's variable, less _FILE."`
	Password     string `hidden:""` // for its variable: others can read a command line
}

func (f *PasswordFlags) secret() node.Secret {
	return node.Secret{Text: f.Password, File: f.PasswordFile}
}

// LoginFlags is one NATS user, named by the prefix under which it is embedded.
type LoginFlags struct {
	PasswordFlags
	User  string `placeholder:"NAME" help:"With your own NATS: ${whose} user."`
	Creds string `placeholder:"FILE" help:"With your own NATS: ${whose} credentials file, in place of a password."`
}

func (f *LoginFlags) login() node.Login {
	return node.Login{User: f.User, Password: f.secret(), CredsFile: f.Creds}
}

// EmbeddedLogFlags is how the log inside `serve` is reached.
type EmbeddedLogFlags struct {
	NATSListen string        `name:"nats-listen" placeholder:"ADDR" help:"Open a NATS port for subscribers to change streams."`
	Subscriber PasswordFlags `embed:"" prefix:"subscriber-" set:"whose=the subscribers'"`
}

func (f *EmbeddedLogFlags) addTo(network *node.Network) {
	network.NATSListen, network.SubscriberPassword = f.NATSListen, f.Subscriber.secret()
}

// MemberFlags is how a separate service finds the log and is found by the others.
type MemberFlags struct {
	NATS      string `name:"nats" required:"" placeholder:"URL" help:"The log's nodes, as nats:// or tls:// URLs separated by commas."`
	Advertise string `placeholder:"HOST[:PORT]" help:"Where other services reach this one (default: --listen, or for 0.0.0.0 the interface that reaches the log)."`

	LogLogin     LoginFlags `embed:"" group:"NATS" prefix:"nats-" set:"whose=the log's"`
	ChangesLogin LoginFlags `embed:"" group:"NATS" prefix:"nats-changes-" set:"whose=the change stream account's"`
	SystemLogin  LoginFlags `embed:"" group:"NATS" prefix:"nats-system-" set:"whose=the system account's"`
	TrustSync    bool       `name:"nats-trust-sync" group:"NATS" help:"With your own NATS and no system login: vouch that every node has sync_interval: always. If one does not, acknowledged writes can be lost."`
}

func (f *MemberFlags) addTo(network *node.Network) {
	network.NATS, network.Advertise, network.TrustSync = f.NATS, f.Advertise, f.TrustSync
	network.NATSLogin, network.ChangesLogin, network.SystemLogin = f.LogLogin.login(), f.ChangesLogin.login(), f.SystemLogin.login()
}
