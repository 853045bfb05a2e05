package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "LOCK"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is locked by another process (%w): stop that one, or choose another --data", dir, syscall.EBUSY)
	}
	return lock, nil
}

// claimDir ties a directory to a node's name, which is empty outside a cluster. A node that joins a
// cluster deletes the streams that the cluster does not know, and one that leaves takes writes alone.
func claimDir(dir, name string) error {
	path := filepath.Join(dir, "NODE")
	if _, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir)); errors.Is(err, fs.ErrNotExist) {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = file.WriteString(name)
		return errors.Join(err, file.Sync(), file.Close())
	}
	switch owner, err := os.ReadFile(path); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case string(owner) == name:
		return nil
	case len(owner) == 0:
		return fmt.Errorf("%s belongs to a node that runs alone, and joining a cluster would delete its log: choose an empty --data", dir)
	default:
		return fmt.Errorf("%s belongs to a cluster: start it with `millrace log --name %s` and that node's --cluster and --routes", dir, owner)
	}
}
