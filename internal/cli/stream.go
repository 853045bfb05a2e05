package cli

// StreamCommands is a group of commands.
type StreamCommands struct{}
