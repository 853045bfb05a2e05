package broker

import (
	"context"
	"log/slog"

	"github.com/millrace-db/millrace/internal/room"
)

// AnnounceRoom tells the writers whenever the disk of dir is nearly full, until stop is called.
func (s *Server) AnnounceRoom(ctx context.Context, dir string, logger *slog.Logger) (stop func(), err error) {
	conn, err := s.dial(logUser, logger)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, conn.Close)
	go room.Announce(ctx, conn, "a log node", dir) //nolint:errcheck // it ends only with the context
	return cancel, nil
}
