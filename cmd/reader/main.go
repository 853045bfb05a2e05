// Command reader is the service that answers eventual reads, or only routes.
package main

import "github.com/millrace-db/millrace/internal/cli"

func main() {
	cli.Main[cli.Reader]("reader", "A Millrace service that answers eventual reads, or only routes.")
}
