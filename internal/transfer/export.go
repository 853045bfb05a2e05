package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
)

// Export writes a table's items to a file and returns their number. The path "-" is standard output.
func (j Job) Export(ctx context.Context, table Table, path string, format itemfile.Format, gzipped bool) (count int64, err error) {
	if err := j.check(); err != nil {
		return 0, err
	}
	description, err := table.describe(ctx)
	if err != nil {
		return 0, err
	}
	bar := j.bar("exporting", aws.ToInt64(description.ItemCount), false)
	defer finish(bar)
	err = writeFile(path, func(out io.Writer) error {
		file, err := itemfile.NewWriter(out, format, gzipped)
		if err != nil {
			return err
		}
		err = table.scan(ctx, j.Parallel, func(page []item.Item) error {
			for _, it := range page {
				if err := file.Write(it); err != nil {
					return err
				}
			}
			count += int64(len(page))
			advance(bar, len(page))
			return nil
		})
		if err != nil {
			return err
		}
		return file.Close()
	})
	return count, err
}

// writeFile replaces a file only once write has succeeded. Pipes and devices are written directly.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	mode := os.FileMode(0o600)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	} else if err == nil {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(device), device.Close())
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return fmt.Errorf("create %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
