package transfer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/schema"
)

// Archive is a database, and the store that holds its backup.
type Archive struct {
	Server *client.Client
	Store  *blob.Bucket
}

// A backup is whole once it has its manifest. Until then the same text is its progress.
const (
	manifestKey    = "manifest.json"
	progressKey    = "progress.json"
	manifestFormat = 1
)

type manifest struct {
	backup.Archive
	Files map[string][]archivedFile // by table
}

type archivedFile struct {
	Key    string
	Items  int64
	SHA256 string
	Next   schema.Key `json:",omitempty"` // absent on a table's last
}

func (m *manifest) items(table string) (count int64) {
	for _, file := range m.Files[table] {
		count += file.Items
	}
	return count
}

// sealed is a manifest as it is stored.
type sealed struct {
	Format int
	SHA256 string
	Backup json.RawMessage
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (a Archive) save(ctx context.Context, key string, m *manifest) error {
	text, err := json.Marshal(m)
	if err == nil {
		text, err = json.Marshal(sealed{manifestFormat, checksum(text), text})
	}
	if err != nil {
		return err
	}
	return backup.Put(ctx, a.Store, key, text)
}

// open returns a manifest, or nil if there is none.
func (a Archive) open(ctx context.Context, key string) (*manifest, error) {
	text, err := a.Store.ReadAll(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	var s sealed
	err = json.Unmarshal(text, &s)
	if s.Format > manifestFormat {
		return nil, fmt.Errorf("%s has format %d and this Millrace reads %d: run a newer one", key, s.Format, manifestFormat)
	}
	if err != nil || s.SHA256 != checksum(s.Backup) {
		return nil, fmt.Errorf("%s is damaged, or is not Millrace's: it does not match its checksum", key)
	}
	m := new(manifest)
	return m, json.Unmarshal(s.Backup, m)
}

// partLimit is how long one request may take. It lets a part cross a slow link, and outlasts the
// time for which a server waits out a failover.
const partLimit = 5 * time.Minute

// sender makes a request under /millrace/.
type sender func(ctx context.Context, path string, body []byte) ([]byte, error)

// once is a sender that makes one attempt.
func (a Archive) once(ctx context.Context, path string, body []byte) ([]byte, error) {
	reply, err := a.Server.Post(ctx, path, body)
	return reply, a.Server.Explain(err)
}

// insist is a sender of requests that are safe to repeat.
func (a Archive) insist(ctx context.Context, path string, body []byte) ([]byte, error) {
	return insist(ctx, a.Server, partLimit, func(ctx context.Context) ([]byte, error) { return a.Server.Post(ctx, path, body) })
}

func postJSON(ctx context.Context, send sender, path string, request, reply any) error {
	text, err := json.Marshal(request)
	if err == nil {
		text, err = send(ctx, path, text)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(text, reply)
}
