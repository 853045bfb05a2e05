package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/schema"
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
	to := table.approach(ctx)
	options.Table = keysOf(description)
	options.Table.Ranged = to.ranged
	checked := &spool{runBytes: runBytes, mergeWidth: mergeWidth}
	defer checked.close()
	count, err := j.checkFiles(ctx, paths, options, func(it item.Item) error { return checked.add(to.rank(options.Table.ItemKey(it)), it) })
	if err != nil {
		return 0, fmt.Errorf("nothing was imported:\n%w", err)
	}
	bar := j.bar("importing", count, false)
	defer finish(bar)
	for _, pass := range checked.passes() {
		if err := to.load(ctx, j.Parallel, bar, pass); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// rank returns the bytes by which a key's item is sorted. Millrace takes items fastest in its own order.
// DynamoDB limits the rate of each partition key, so for any other server they are shuffled.
func (d *destination) rank(key schema.Key) []byte {
	if d.bulk {
		return key
	}
	return schema.HashedKey(key)
}

// checkFiles counts the rows of the files, and passes them to keep for as long as all are good.
func (j Job) checkFiles(ctx context.Context, paths []string, options itemfile.Options, keep func(item.Item) error) (count int64, _ error) {
	size, err := measure(paths)
	if err != nil {
		return 0, err
	}
	bar := j.bar("checking", size, true)
	defer finish(bar)
	var faults []error
	for _, path := range paths {
		name := path
		if path == "-" {
			name = "standard input"
		}
		options.Note = func(note string) {
			finish(bar)
			j.note("%s: %s", name, note)
		}
		var stop error // ends the whole check
		report := func(err error) {
			if len(faults) == maxFaults {
				stop = errors.New("and more")
			} else {
				faults = append(faults, fmt.Errorf("%s: %w", name, err))
			}
		}
		err := readFile(ctx, path, bar, options, func(row itemfile.Row) error {
			if count++; row.Err != nil {
				report(&itemfile.LineError{Line: row.Line, Err: row.Err})
			} else if faults == nil {
				stop = keep(row.Item)
			}
			return stop
		})
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err != nil && stop == nil {
			report(err)
		}
		if stop != nil {
			return 0, errors.Join(append(faults, stop)...)
		}
	}
	return count, errors.Join(faults...)
}

// measure returns the size of the files, or zero if one is a pipe.
func measure(paths []string) (size int64, _ error) {
	known := !slices.Contains(paths, "-")
	for _, path := range paths {
		if path == "-" {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		} else if info.IsDir() {
			return 0, fmt.Errorf("%s is a directory; name the files in it, which in an export from AWS are data/*.json.gz", path)
		}
		size, known = size+info.Size(), known && info.Mode().IsRegular()
	}
	if !known {
		return 0, nil
	}
	return size, nil
}

// readFile reads on a goroutine of its own, because waiting for a pipe cannot be interrupted, only abandoned.
func readFile(ctx context.Context, path string, progress io.Writer, options itemfile.Options, yield func(itemfile.Row) error) error {
	text, feed := io.Pipe()
	defer text.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() { feed.CloseWithError(copyFile(feed, path)) }()
	return itemfile.Read(io.TeeReader(text, progress), options, yield)
}

func copyFile(out io.Writer, path string) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	_, err = bufio.NewReaderSize(struct{ io.Reader }{file}, 256<<10).WriteTo(out)
	return err
}
