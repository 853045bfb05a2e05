// Command indexer is the service that builds global indexes and change streams.
package main

import "github.com/millrace-db/millrace/internal/cli"

func main() {
	cli.Main[cli.Indexer]("indexer", "A Millrace service that builds global indexes and change streams from the log.")
}
