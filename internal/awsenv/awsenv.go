// Package awsenv reads the user's AWS variables and profile.
//
// Invariant: it never asks a metadata service, and returns no credentials that would.
package awsenv

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// Option changes what is loaded.
type Option = func(*config.LoadOptions) error

// Load returns the SDK's settings. Their Credentials are nil if the user has none.
func Load(ctx context.Context, options ...Option) (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(ctx, append([]Option{
		config.WithDefaultRegion("us-east-1"),
		config.WithEC2IMDSClientEnableState(imds.ClientDisabled),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" asks the metadata service
	}, options...)...)
	if err != nil {
		return settings, fmt.Errorf("read the AWS configuration: %w", err)
	}
	// The SDK's search for credentials ends at a metadata service when it finds no others.
	if aws.IsCredentialsProvider(settings.Credentials, (*ec2rolecreds.Provider)(nil)) ||
		aws.IsCredentialsProvider(settings.Credentials, (*endpointcreds.Provider)(nil)) {
		settings.Credentials = nil
	}
	return settings, nil
}
