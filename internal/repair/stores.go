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

func (j *job) setAside(kind verify.Subject) error {
	dir := filepath.Join(j.Data, string(kind))
	aside := dir + ".aside-" + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(dir, aside); err != nil {
		return err
	}
	j.did("%s is now %s, which you may delete. The service rebuilds its %s from the log when it starts.", dir, aside, kind)
	return nil
}
