package cli

// VerifyCommands is the commands that find and mend damage.
type VerifyCommands struct{}
