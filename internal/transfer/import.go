package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

// maxFaults is how many bad rows are reported before the check gives up.
const maxFaults = 20

// Import checks every row of the files, then writes them to the table and returns their number.
// The path "-" is standard input. It fills in the options' Table and Note.
func (j Job) Import(ctx context.Context, table Table, paths []string, options itemfile.Options) (int64, error) {
	if err := j.check(); err != nil {
		return 0, err
	}
	description, err := table.describe(ctx)
	if errors.Is(err, errNoTable) {
		return 0, fmt.Errorf("%w; create it first, since its keys decide how the files are read", err)
	} else if err != nil {
		return 0, err
	}
	options.Table = keysOf(description)
	var sources []source
	var size int64
	for _, path := range paths {
		s, err := openSource(ctx, path)
		if err != nil {
			return 0, err
		}
		defer s.close()
		sources, size = append(sources, s), size+s.size
	}
	if err := j.checkSources(ctx, sources, size, options); err != nil {
		return 0, fmt.Errorf("nothing was imported:\n%w", err)
	}
	bar := j.bar("importing", size, true)
	defer finish(bar)
	return table.load(ctx, options.Table, j.Parallel, func(ctx context.Context, put func(item.Item) error) error {
		for _, s := range sources {
			err := s.read(ctx, bar, options, func(row itemfile.Row) error {
				if row.Err != nil {
					return fmt.Errorf("the file has changed since it was checked: %w", &itemfile.LineError{Line: row.Line, Err: row.Err})
				}
				return put(row.Item)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return nil
	})
}

func (j Job) checkSources(ctx context.Context, sources []source, size int64, options itemfile.Options) error {
	bar := j.bar("checking", size, true)
	defer finish(bar)
	var faults []error
	enough := errors.New("and more")
	for _, s := range sources {
		options.Note = func(note string) {
			finish(bar)
			j.note("%s: %s", s.name, note)
		}
		report := func(err error) error {
			if len(faults) == maxFaults {
				return enough
			}
			faults = append(faults, fmt.Errorf("%s: %w", s.name, err))
			return nil
		}
		err := s.read(ctx, bar, options, func(row itemfile.Row) error {
			if row.Err == nil {
				return nil
			}
			return report(&itemfile.LineError{Line: row.Line, Err: row.Err})
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil && report(err) != nil {
			return errors.Join(append(faults, enough)...)
		}
	}
	return errors.Join(faults...)
}

// source is input that can be read twice.
type source struct {
	name  string
	size  int64
	spool *os.File // a copy, if the input is a pipe
}

func openSource(ctx context.Context, path string) (s source, err error) {
	if path == "-" {
		return spool(ctx, "standard input", func() (*os.File, error) { return os.Stdin, nil })
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return s, err
	case info.IsDir():
		return s, fmt.Errorf("%s is a directory; name the files in it, which in an export from AWS are data/*.json.gz", path)
	case info.Mode().IsRegular():
		return source{name: path, size: info.Size()}, nil
	}
	return spool(ctx, path, func() (*os.File, error) { return os.Open(path) })
}

// spool copies a pipe to a file that has no name, so that not even a crash leaves it behind.
func spool(ctx context.Context, name string, open func() (*os.File, error)) (source, error) {
	file, err := os.CreateTemp("", "millrace-import-")
	if err != nil {
		return source{}, err
	}
	_ = os.Remove(file.Name()) // where an open file cannot be removed, close does it
	s := source{name: name, spool: file}
	var size int64
	copied := make(chan error, 1)
	go func() { // waiting for a pipe cannot be interrupted, only abandoned
		pipe, err := open()
		if err == nil {
			defer pipe.Close()
			size, err = io.Copy(file, pipe)
		}
		copied <- err
	}()
	select {
	case err = <-copied:
		s.size = size
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		s.close()
		return source{}, fmt.Errorf("copy %s to %s: %w", name, os.TempDir(), err)
	}
	return s, nil
}

func (s source) close() {
	if s.spool != nil {
		_ = s.spool.Close()
		_ = os.Remove(s.spool.Name())
	}
}

func (s source) read(ctx context.Context, progress io.Writer, options itemfile.Options, yield func(itemfile.Row) error) error {
	file := s.spool
	if file == nil {
		var err error
		if file, err = os.Open(s.name); err != nil {
			return err
		}
		defer file.Close()
	}
	// What is appended to a file after it was measured has not been checked.
	return itemfile.Read(io.TeeReader(io.NewSectionReader(file, 0, s.size), progress), options, func(row itemfile.Row) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return yield(row)
	})
}
