// Command writer is the service that owns partitions.
package main

import "github.com/millrace-db/millrace/internal/cli"

func main() {
	cli.Main[cli.Writer]("writer", "A Millrace service that owns partitions and appends to their logs.")
}
