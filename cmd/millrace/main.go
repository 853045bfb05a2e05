// Command millrace runs the database in one process, and operates it.
package main

import "github.com/millrace-db/millrace/internal/cli"

func main() {
	cli.Main[cli.Millrace]("millrace", "A self-hosted database that speaks DynamoDB's protocol.")
}
