package transfer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/history"
)

// Backup copies every table as of one moment, and returns the number of items. It carries on with
// an interrupted backup if the server can still give that moment, and otherwise starts over.
func (j Job) Backup(ctx context.Context, a Archive) (int64, error) {
	if exists, err := a.Store.Exists(ctx, manifestKey); err != nil {
		return 0, fmt.Errorf("look for %s: %w", manifestKey, err)
	} else if exists {
		return 0, errors.New("the location holds a backup already; give each backup a directory or prefix of its own")
	}
	m, err := a.open(ctx, progressKey)
	if err != nil {
		return 0, err
	}
	if m != nil {
		j.note("Carrying on with the backup as of %s.", history.Format(m.At))
		count, err := j.complete(ctx, a, m)
		if !refused(err) || client.Code(err) != "" { // one with a code is about the caller, not the moment
			return count, err
		}
		j.note("Starting over: %v.", err)
		if err := a.discard(ctx, m); err != nil {
			return 0, err
		}
	}
	m = &manifest{Files: map[string][]archivedFile{}}
	if err := postJSON(ctx, a.once, "backup/begin", struct{}{}, &m.Archive); err != nil {
		return 0, err
	}
	if err := a.save(ctx, progressKey, m); err != nil {
		a.release(ctx, m)
		return 0, err
	}
	return j.complete(ctx, a, m)
}

// complete fetches the parts that a backup lacks, and seals it.
func (j Job) complete(ctx context.Context, a Archive, m *manifest) (count int64, err error) {
	bar := j.bar("Backing up", j.estimate(ctx, a, m), false)
	defer finish(bar)
	var nextSave time.Time
	for _, table := range m.Tables {
		_ = bar.Add64(m.items(table.Name))
		for files := m.Files[table.Name]; len(files) == 0 || files[len(files)-1].Next != nil; {
			request := backup.PartRequest{Archive: m.ID, At: m.At, Table: table.UUID}
			if len(files) > 0 {
				request.From = files[len(files)-1].Next
			}
			var part backup.Part
			if err := postJSON(ctx, a.insist, "backup/part", request, &part); err != nil {
				return 0, fmt.Errorf("read table %s: %w", table.Name, err)
			}
			// The UUID, because a table can be named "..." and file systems can ignore case.
			file := archivedFile{fmt.Sprintf("%s%s/%08d.json.gz", m.dataPrefix(), table.UUID, len(files)), part.Items, checksum(part.Data), part.Next}
			if err := backup.Put(ctx, a.Store, file.Key, part.Data); err != nil {
				return 0, err
			}
			files = append(files, file)
			m.Files[table.Name] = files
			_ = bar.Add64(part.Items)
			// The progress grows with the backup, so saving it gets a fixed share of the time.
			if start := time.Now(); start.After(nextSave) {
				if err := a.save(ctx, progressKey, m); err != nil {
					return 0, err
				}
				nextSave = time.Now().Add(20 * time.Since(start))
			}
		}
		count += m.items(table.Name)
	}
	if err := a.save(ctx, manifestKey, m); err != nil {
		return 0, err
	}
	a.release(ctx, m)
	finish(bar)
	j.note("The backup holds %s as of %s.", english.Plural(len(m.Tables), "table", ""), history.Format(m.At))
	return count, a.Store.Delete(ctx, progressKey)
}

// estimate counts the items for a progress bar, if there is one.
func (j Job) estimate(ctx context.Context, a Archive, m *manifest) (total int64) {
	if !j.Terminal {
		return 0
	}
	for _, table := range m.Tables {
		if description, err := (Table{a.Server, table.Name}).describe(ctx); err == nil {
			total += *description.ItemCount
		}
	}
	return total
}

func (m *manifest) dataPrefix() string { return "data/" + m.ID + "/" }

// release tells the server that a backup's moment is no longer needed.
func (a Archive) release(ctx context.Context, m *manifest) {
	_ = postJSON(ctx, a.once, "backup/end", m.ID, new(struct{})) // otherwise it lets go by itself
}

// discard deletes the parts of a backup that cannot be completed.
func (a Archive) discard(ctx context.Context, m *manifest) error {
	a.release(ctx, m)
	return backup.DeleteUnder(ctx, a.Store, m.dataPrefix(), func(string) bool { return true })
}
