package cli

import "github.com/millrace-db/millrace/internal/node"

// ArchiveCommands is a group of commands.
type ArchiveCommands struct{}

// ArchiveFlags is a group of flags.
type ArchiveFlags struct{}

func (f *ArchiveFlags) config() node.Archive { return node.Archive{} }
