package repair

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// Rows mean nothing without the catalog, so every service keeps a copy of it beside its stores. The
// copy also reveals a catalog that has lost its end. It is compressed for the checksum's sake.
const (
	copyName  = "catalog.json.gz"
	copyEvery = time.Second
)

// parallelReads keeps the timeouts of logs that do not answer from adding up.
const parallelReads = 16

// KeepCopy keeps the directory's copy of the catalog current, until the context ends.
func KeepCopy(ctx context.Context, cat *catalog.Catalog, dir string, logger *slog.Logger) error {
	var saved *catalog.State
	for more := true; more; watch.Sleep(ctx, copyEvery) {
		_, _ = cat.Await(ctx, func(s *catalog.State) bool { return s != saved }) // at the end there is one last look
		more = ctx.Err() == nil
		if state := cat.Get(); state != saved {
			if err := writeCopy(dir, state); err != nil {
				logger.Warn("cannot keep a copy of the catalog", "error", err)
			} else {
				saved = state
			}
		}
	}
	return ctx.Err()
}

// CheckCatalog fails if the catalog is older than the directory's copy or the partitions' logs know it to have been.
func CheckCatalog(ctx context.Context, cat *catalog.Catalog, dir string, logger *slog.Logger) error {
	kept, err := readCopy(dir)
	if err != nil {
		logger.Warn("ignoring the copy of the catalog", "error", err)
	}
	if kept.ID != "" && kept.ID != cat.Get().ID {
		return fmt.Errorf("%s is the catalog of another log than this one. If the log was lost, see millrace repair; if not, delete the file",
			filepath.Join(dir, copyName))
	}
	inUse, err := versionInUse(ctx, cat.Logs, cat.Get(), lastFrame)
	if err != nil { // a log that does not answer must not keep the other partitions from being served
		logger.Warn("cannot check the catalog against every partition", "error", err)
	}
	known := max(kept.Version, inUse)
	if known <= cat.Get().Version {
		return nil
	}
	// Only a fresh reading is current, since nothing follows the catalog yet.
	return watch.Retry(ctx, logger, "check the catalog", func() error {
		err := cat.Logs.Open(catalog.LogName).Confirm(ctx, func() error { return checkVersion(ctx, cat, known) })
		if errors.Is(err, log.ErrDamaged) {
			return backoff.Permanent(err)
		}
		return err
	})
}

func checkVersion(ctx context.Context, cat *catalog.Catalog, known uint64) error {
	found, err := catalog.Salvage(ctx, cat.Logs, cat.Get())
	if err != nil || found.State.Version >= known {
		return err
	}
	return fmt.Errorf("%w: the catalog ends at version %d, but had reached %d: see millrace repair", log.ErrDamaged, found.State.Version, known)
}

// versionInUse returns the highest version of the catalog that the partitions' last frames name. With an
// error, that is of the logs that did answer. Planned partitions count: the catalog may have lost their activation.
func versionInUse(ctx context.Context, logs *log.Store, state *catalog.State,
	last func(context.Context, *log.Log, *catalog.Partition) (log.Head, error),
) (version uint64, err error) {
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for id, p := range state.Partitions {
		reads.Go(func() error {
			head, err := last(ctx, logs.Open(id.LogName()), p)
			if err != nil && !log.Unreadable(err) {
				return fmt.Errorf("read partition %d: %w", id, err)
			}
			mu.Lock()
			defer mu.Unlock()
			version = max(version, head.Catalog)
			return nil
		})
	}
	err = reads.Wait()
	return version, err
}

func lastFrame(ctx context.Context, l *log.Log, _ *catalog.Partition) (log.Head, error) {
	return l.Last(ctx)
}

// lastReadableFrame reads the whole log if its last frame is damaged.
func lastReadableFrame(ctx context.Context, l *log.Log, p *catalog.Partition) (log.Head, error) {
	head, err := l.Last(ctx)
	if log.Unreadable(err) {
		head, _, err = l.Salvage(ctx, p.Kept(), func(log.Frame) error { return nil })
	}
	return head, err
}

// readCopy returns an empty state if there is no copy, or with the reason why it cannot be used.
func readCopy(dir string) (*catalog.State, error) {
	path := filepath.Join(dir, copyName)
	packed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return catalog.NewState(), nil
	}
	var state *catalog.State
	if err == nil {
		state, err = unpack(packed)
	}
	if err != nil {
		return catalog.NewState(), fmt.Errorf("read %s: %w", path, err)
	}
	return state, nil
}

func unpack(packed []byte) (*catalog.State, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	encoded, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	return catalog.Decode(encoded)
}

func writeCopy(dir string, state *catalog.State) error {
	encoded, err := state.Encode()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, copyName)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // it holds the services' secret
	if err != nil {
		return err
	}
	packer := gzip.NewWriter(file)
	_, err = packer.Write(encoded)
	if err := errors.Join(err, packer.Close(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDir(dir) // a repair deletes the catalog's log on the strength of this copy
}

func syncDir(dir string) error {
	directory, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
