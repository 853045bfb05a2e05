package console_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const (
	secret = "s3cret/of+the-admin"
	keys   = "[admin]\naws_access_key_id = admin\naws_secret_access_key = " + secret + "\n" +
		"[guest]\naws_access_key_id = guest\naws_secret_access_key = look\nmillrace_read_only = true\n"
)

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func (p *page) signIn(id, secret string) {
	p.t.Helper()
	p.fill("Access key ID", id)
	p.fill("Secret access key", secret)
	p.click("Sign in")
}

func TestLogin(t *testing.T) {
	browser(t)
	guarded := harness.Serve(t, "--credentials", writeFile(t, []byte(keys)))
	tb := harness.Connect(t, guarded.URL(), harness.WithCredentials("admin", secret)).NewTable("pk:S", harness.Stream(harness.NewAndOld))
	item := Item{"pk": S("a key (with) 'marks' + é!"), "note": S("private")}
	tb.Put(item)

	t.Run("a full key", func(t *testing.T) {
		front := relay(t, guarded.URL(), func(r *http.Request) {
			sent, err := httputil.DumpRequest(r, true)
			assert.NoError(t, err)
			assert.NotContains(t, string(sent), "s3cret")
		})
		p := open(t, front, "tables/"+*tb.Name)
		p.signIn("admin", "wrong")
		p.see("The server does not know this key and secret")
		p.signIn("admin", secret)
		p.openRow("private")
		p.fill("note", "private ✓")
		p.submit("Save")
		harness.RequireItems(t, []Item{with(item, Item{"note": S("private ✓")})}, tb.Items())

		require.Equal(t, front+"/millrace/console#/tables/"+*tb.Name, evaluate[string](p, "location.href"))
		require.Zero(t, evaluate[int](p, `indexedDB.databases().then(all => all.length + localStorage.length + sessionStorage.length + document.cookie.length)`))
	})

	t.Run("a read-only key", func(t *testing.T) {
		p := open(t, guarded.URL(), "tables/"+*tb.Name+"/tail")
		p.signIn("guest", "look")
		p.see("Read-only", "Live 0 seen")
		p.click("Items")
		require.True(t, p.disabled("New item"))
		p.openRow("private")
		require.True(t, p.disabled("Save"))
		require.True(t, p.disabled("Delete"))
		p.click("History")
		p.see("Created")
		p.submit("Cancel")
		p.click("Indexes and settings")
		require.True(t, p.disabled("Delete table"))
		p.click("Cluster")
		p.see("Requests a second")

		p.click("PartiQL")
		p.fill("Statement", `INSERT INTO "`+*tb.Name+`" VALUE {'pk': 'b'}`)
		p.click("Run")
		p.see("AccessDeniedException")
		require.Len(t, tb.Items(), 1)
	})

	t.Run("plain HTTP from afar", func(t *testing.T) {
		p := open(t, strings.Replace(guarded.URL(), "127.0.0.1", remoteName, 1), "")
		p.see("Signing in needs a secure connection")
		require.Zero(t, evaluate[int](p, `document.querySelectorAll('input').length`))
	})
}

func TestLoginOverTLS(t *testing.T) {
	browser(t)
	lender := httptest.NewTLSServer(nil) // of its certificate
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	guarded := harness.NewProcess(t, "serve", "millrace", "serve", "--credentials", writeFile(t, []byte(keys)),
		"--tls-cert", writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"--tls-key", writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	guarded.Start()

	p := open(t, "https://"+strings.Replace(guarded.Address, "127.0.0.1", remoteName, 1), "")
	p.signIn("admin", secret)
	p.click("Create table")
	p.fill("Table name", "secured")
	p.fill("Partition key", "pk")
	p.submit("Create table")
	p.see("0 returned")
}
