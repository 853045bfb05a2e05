//go:build !race

package api

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The race detector makes pools drop what they are given, hence the build constraint.
func TestRequestsAllocateNothing(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(200, roundTripper(t)))
}
