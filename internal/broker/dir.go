package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/minio/highwayhash"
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

// finishCreations writes the checksum of each stream's description where a crash kept JetStream from doing so.
// JetStream skips such a stream at every start. If it is created again meanwhile, it takes writes but gets no checksum.
func finishCreations(dir string) error {
	descriptions, err := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/*/"+server.JetStreamMetaFile)
	for _, description := range descriptions {
		stream := filepath.Join(dir, filepath.Dir(description))
		if _, absent := os.Stat(filepath.Join(stream, server.JetStreamMetaFileSum)); errors.Is(absent, fs.ErrNotExist) {
			err = errors.Join(err, writeChecksum(stream))
		}
	}
	return err
}

// writeChecksum may trust the description, which JetStream writes whole or not at all.
func writeChecksum(stream string) error {
	description, err := os.ReadFile(filepath.Join(stream, server.JetStreamMetaFile))
	if err != nil {
		return err
	}
	key := sha256.Sum256([]byte(filepath.Base(stream)))
	sum := binary.LittleEndian.AppendUint64(nil, highwayhash.Sum64(description, key[:]))
	path := filepath.Join(stream, server.JetStreamMetaFileSum)
	draft, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(hex.EncodeToString(sum))
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path) // if a power cut undoes this, the next start does it again
}
