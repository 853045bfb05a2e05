package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/history"
)

// Restore creates the tables of a backup, or only those named, and returns the number of their items.
// The server remembers which parts it has had, so a second run sends only the rest.
func (j Job) Restore(ctx context.Context, a Archive, only []string) (count int64, err error) {
	m, err := a.open(ctx, manifestKey)
	if err != nil {
		return 0, err
	} else if m == nil {
		return 0, errors.New("the location holds no whole backup: it has no " + manifestKey)
	}
	for _, name := range only {
		if m.Files[name] == nil {
			return 0, fmt.Errorf("the backup has no table named %q", name)
		}
	}
	m.Tables = slices.DeleteFunc(m.Tables, func(table backup.ArchivedTable) bool { return len(only) > 0 && !slices.Contains(only, table.Name) })
	var states []backup.LoadState
	if err := postJSON(ctx, a.once, "restore/begin", m.Archive, &states); err != nil {
		return 0, err
	}
	if len(states) != len(m.Tables) {
		return 0, errors.New("the server's reply does not match the backup")
	}
	j.note("Restoring %s as of %s.", english.Plural(len(m.Tables), "table", ""), history.Format(m.At))
	for _, table := range m.Tables {
		count += m.items(table.Name)
	}
	bar := j.bar("Restoring", count, false)
	defer finish(bar)
	for i, table := range m.Tables {
		if states[i].Job == "" {
			finish(bar)
			j.note("Table %s has been restored from this backup before, and is left as it is.", table.Name)
		}
		for n, file := range m.Files[table.Name] {
			if states[i].Job != "" && n >= states[i].Parts {
				request := backup.LoadRequest{Job: states[i].Job, Parts: n}
				if file.Next == nil {
					request.Total = new(m.items(table.Name))
				}
				if err := a.send(ctx, file, request); err != nil {
					return 0, fmt.Errorf("restore table %s: %w; it stays CREATING until a restore completes it, or it is deleted", table.Name, err)
				}
			}
			_ = bar.Add64(file.Items)
		}
	}
	for _, table := range m.Tables {
		if _, err := a.Server.AwaitActive(ctx, table.Name); err != nil {
			return 0, fmt.Errorf("wait for the indexes of table %s: %w", table.Name, a.Server.Explain(err))
		}
	}
	return count, nil
}

func (a Archive) send(ctx context.Context, file archivedFile, request backup.LoadRequest) (err error) {
	if request.Data, err = a.Store.ReadAll(ctx, file.Key); err != nil {
		return err
	}
	if checksum(request.Data) != file.SHA256 {
		return fmt.Errorf("%s is damaged: it does not match its checksum", file.Key)
	}
	_, err = a.insist(ctx, "restore/part", request.Encode())
	return err
}
