package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
)

// finishDescriptions writes the checksum of each stream's description where a crash kept JetStream from
// doing so. JetStream skips such a stream at every start. If it is created again meanwhile, it takes
// writes but gets no checksum.
func finishDescriptions(dir string) error {
	descriptions, err := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/*/"+server.JetStreamMetaFile)
	for _, description := range descriptions {
		if stream := filepath.Join(dir, filepath.Dir(description)); unfinished(stream) {
			err = errors.Join(err, writeChecksum(stream))
		}
	}
	return err
}

// unfinished reports whether a stream's checksum is missing or, for a change stream, whose description
// is updated as it ends, older than that. Damage changes no file's time.
func unfinished(stream string) bool {
	sum, err := os.Stat(filepath.Join(stream, server.JetStreamMetaFileSum))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	description, err := os.Stat(filepath.Join(stream, server.JetStreamMetaFile))
	account := filepath.Base(filepath.Dir(filepath.Dir(stream)))
	return err == nil && account == "CHANGES" && sum.ModTime().Before(description.ModTime())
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
