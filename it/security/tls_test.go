package security_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// certificate is self-signed, for 127.0.0.1.
type certificate struct {
	path, keyPath string
	trust         *tls.Config
}

func newCertificate(t *testing.T) certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return certificate{
		path:    file(t, string(text)),
		keyPath: file(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
		trust:   &tls.Config{RootCAs: roots},
	}
}

func (c certificate) flags() []string {
	return []string{"--tls-cert", c.path, "--tls-key", c.keyPath, "--tls-ca", c.path}
}

func (c certificate) waitReady(t *testing.T, url string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if result := harness.Run(t, "probe", url+"/readyz", "--tls-ca", c.path); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

func (c certificate) connect(t *testing.T, p *harness.Process) *harness.Client {
	t.Helper()
	c.waitReady(t, "https://"+p.Address)
	return harness.Connect(t, "https://"+p.Address, harness.WithCredentials(accessKey, secretKey), harness.WithIndexReads("strong"),
		func(config *aws.Config) {
			config.HTTPClient = &http.Client{Transport: &http.Transport{TLSClientConfig: c.trust}}
		})
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t)
	server := harness.NewProcess(t, "serve", "millrace",
		append([]string{"serve", "--credentials", credentials(t), "--nats-listen", "127.0.0.1:0"}, cert.flags()...)...)
	server.Start()
	requireWrites(t, cert.connect(t, server))
	require.Error(t, server.Ready(), "plain HTTP")
	require.Contains(t, harness.Run(t, "probe", "https://"+server.Address+"/readyz").Stderr, "certificate")

	subscriber := login(t, logged(t, server, `nats=(\S+)`), "", "", nats.Secure(cert.trust))
	require.True(t, subscriber.Conn().TLSRequired())

	status := harness.Command(t, "millrace", "status", "--endpoint", "https://"+server.Address)
	status.Env = append(status.Env, "AWS_CA_BUNDLE="+cert.path, "AWS_ACCESS_KEY_ID="+accessKey, "AWS_SECRET_ACCESS_KEY="+secretKey)
	output, err := status.CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestServiceDoesNotTrustAnyNATS(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t)
	requireRefusal(t, "--tls-ca", "writer", "--nats", "tls://"+startLog(t, cert.flags()...).Address, "--tls-ca", newCertificate(t).path)
	requireRefusal(t, "secure connection not available", "writer", "--nats", "tls://"+startLog(t).Address, "--tls-ca", cert.path)
}

// One cluster serves the whole story, because electing its leaders takes seconds.
func TestClusterWithEverythingLocked(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t)
	cluster := harness.NewCluster(t, harness.Shape{Logs: 3, Writers: 1, Indexers: 1, Routers: 1, Partitions: 2})
	var urls []string
	for _, node := range cluster.Logs {
		node.Args = slices.Concat(node.Args, cert.flags(), passwordFlags(t), []string{"--health", "127.0.0.1:0", "--log-level", "debug"})
		urls = append(urls, "tls://"+node.Address)
	}
	for _, service := range cluster.Services() {
		service.Args = slices.Concat([]string{
			"--nats", strings.Join(urls, ","), "--partitions", "2", "--credentials", credentials(t),
			"--nats-password-file", file(t, natsPassword), "--log-level", "debug",
		}, cert.flags())
		service.Start()
	}
	router := cluster.Routers[0]
	require.Zero(t, harness.Run(t, "probe", "https://"+router.Address+"/healthz", "--tls-ca", cert.path).ExitCode, "before any log node")
	for _, node := range cluster.Logs {
		node.Start()
	}
	for _, service := range cluster.Services() {
		cert.waitReady(t, "https://"+service.Address)
	}
	for _, node := range cluster.Logs {
		cert.waitReady(t, "http://"+logged(t, node, `health=(\S+)`))
	}
	requireWrites(t, cert.connect(t, router))

	catalog, err := login(t, urls[0], "millrace", natsPassword, nats.Secure(cert.trust)).Stream(t.Context(), "MILLRACE_CATALOG")
	require.NoError(t, err)
	require.Equal(t, 3, catalog.CachedInfo().Config.Replicas)

	relay := login(t, urls[0], "millrace-changes", natsPassword, nats.Secure(cert.trust))
	for i, url := range urls { // so that some subscriber is on another node than its stream
		name := string(rune('a' + i))
		seed(t, relay, "CHANGES_"+name, "millrace.changes."+name, 3)
		requireConsumes(t, login(t, url, "subscriber", subscriberPassword, nats.Secure(cert.trust)), "CHANGES_"+name, "millrace.changes."+name+".0")
	}

	// Services start, and streams are made, with one node of three down.
	cluster.Logs[0].Stop()
	for _, service := range cluster.Services() {
		service.Kill()
		service.Start()
	}
	for _, service := range cluster.Services() {
		cert.waitReady(t, "https://"+service.Address)
	}
	requireWrites(t, cert.connect(t, router))
	seed(t, login(t, urls[1], "millrace-changes", natsPassword, nats.Secure(cert.trust)), "CHANGES_late", "millrace.changes.late", 3)

	for _, p := range slices.Concat(cluster.Logs, cluster.Services()) {
		requireNoSecrets(t, p.Log())
	}
}
