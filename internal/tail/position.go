package tail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gofrs/flock"
)

// positionSize is above any event's ID. The file is always this long and within one sector, so it
// can be overwritten in place.
const positionSize = 128

// position is the ID of the last event delivered, kept in a locked file if there is one.
type position struct {
	id   string
	file *os.File
	lock *flock.Flock
}

func openPosition(path string) (p *position, err error) {
	if p = new(position); path == "" {
		return p, nil
	}
	p.lock = flock.New(path)
	if locked, err := p.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	} else if !locked {
		return nil, fmt.Errorf("another tail is using %s: stop that one, or choose another --position", path)
	}
	var text []byte
	if p.file, err = os.OpenFile(path, os.O_RDWR, 0); err == nil {
		text, err = io.ReadAll(io.LimitReader(p.file, positionSize+1))
	}
	if err == nil && len(text) != 0 && len(text) != positionSize {
		err = fmt.Errorf("%s does not hold a position: choose another --position", path)
	}
	if p.id = strings.TrimSpace(string(text)); err != nil {
		p.close()
	}
	return p, err
}

func (p *position) move(id string) error {
	if p.file == nil || id == p.id {
		return nil
	}
	p.id = id
	_, err := p.file.WriteAt(fmt.Appendf(nil, "%-*s\n", positionSize-1, id), 0)
	return errors.Join(err, p.file.Sync())
}

func (p *position) close() {
	if p.lock != nil {
		_ = errors.Join(p.file.Close(), p.lock.Unlock()) // every write has been synced
	}
}
