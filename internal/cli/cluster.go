package cli

import "github.com/millrace-db/millrace/internal/node"

// ClusterCommands is a group of commands.
type ClusterCommands struct{}

// ElasticFlags is a group of flags.
type ElasticFlags struct{}

func (f *ElasticFlags) config() node.Elastic { return node.Elastic{} }
