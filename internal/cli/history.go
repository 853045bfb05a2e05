package cli

// HistoryCommands is a group of commands.
type HistoryCommands struct{}
