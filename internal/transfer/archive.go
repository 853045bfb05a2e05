package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/cenkalti/backoff/v5"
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

// post makes one attempt at a request under /millrace/.
func (a Archive) post(ctx context.Context, path string, request, reply any) error {
	var body bytes.Buffer
	if err := json.NewEncoder(&body).Encode(request); err != nil {
		return err
	}
	response, err := a.Server.Admin(ctx, http.MethodPost, path, nil, body.Bytes())
	if err != nil {
		return err
	}
	defer response.Close()
	return json.NewDecoder(response).Decode(reply)
}

// insist is post for a request that is safe to repeat. It rides out a server's restart.
func (a Archive) insist(ctx context.Context, path string, request, reply any) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = a.post(ctx, path, request, reply); refused(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(patience))
	return err
}

// refused reports whether the server has answered, and would answer the same again.
func refused(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && !client.TurnedAway(err)
}
