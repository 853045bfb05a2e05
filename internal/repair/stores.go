package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/verify"
)

// countStores opens and reads the stores that the directory has.
func (j *job) countStores(ctx context.Context) (tallies []verify.Tally, err error) {
	for _, kind := range []verify.Subject{verify.Tables, verify.Indexes} {
		dir := filepath.Join(j.Data, string(kind))
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		db, err := j.openStore(dir)
		if err != nil && !isDamage(err) {
			return nil, fmt.Errorf("%w (is its service still running?)", err)
		} else if err != nil {
			tallies = append(tallies, verify.Tally{Service: catalog.ServiceID(j.Data), Store: kind, Fault: err.Error()})
			continue
		}
		j.stores[kind] = db
		if err := db.BelongTo(j.catalog.Get().ID); err != nil && !op.Is(err, op.Damaged) {
			return nil, err
		}
		tally, err := verify.Count(ctx, j.catalog, catalog.ServiceID(j.Data), kind, db)
		if err != nil {
			return nil, err
		}
		tallies = append(tallies, tally)
	}
	return tallies, nil
}

func (j *job) openStore(dir string) (*store.DB, error) {
	return store.Open(store.Config{Dir: dir, Cache: j.cache, MemTable: memTableBytes, Logger: j.Logger})
}

// isDamage tells a store that is broken from one that is locked, forbidden, out of room or too new.
func isDamage(openErr error) bool {
	errno, ok := errors.AsType[syscall.Errno](openErr)
	return !errors.Is(openErr, store.ErrNewer) && (!ok || errno == syscall.ENOENT || errno == syscall.EIO)
}

// condemnedName is a file in a store that is to be set aside. Once the log has been mended, nothing else
// tells the next run of an interrupted repair that the store may have writes which the log lacks.
const condemnedName = "CONDEMNED"

func (j *job) condemn(kind verify.Subject) error {
	dir := filepath.Join(j.Data, string(kind))
	if err := os.WriteFile(filepath.Join(dir, condemnedName), nil, 0o600); err != nil {
		return err
	}
	return syncDir(dir)
}

func (j *job) condemned(kind verify.Subject) bool {
	_, err := os.Stat(filepath.Join(j.Data, string(kind), condemnedName))
	return err == nil
}

func (j *job) setAside(kind verify.Subject) error {
	dir := filepath.Join(j.Data, string(kind))
	aside := dir + ".aside-" + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(dir, aside); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(aside, condemnedName)) // it matters only if the store is moved back
	j.did("%s is now %s, which you may delete. The service rebuilds its %s from the log when it starts.", dir, aside, kind)
	return nil
}
