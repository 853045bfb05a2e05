package cli

import "github.com/millrace-db/millrace/internal/node"

// ClusterCommands is a group of commands.
type ClusterCommands struct {
	Status Status `cmd:"" help:"Show services, partitions, index lag and hot keys."`
}

// ElasticFlags is a group of flags.
type ElasticFlags struct{}

func (f *ElasticFlags) config() node.Elastic { return node.Elastic{} }
