//go:build !race

package api

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The one allocation is fasthttp's, when it checks that a streamed body has been read to its end.
// The race detector makes pools drop what they are given, hence the build constraint.
func TestRequestsAllocateOnce(t *testing.T) {
	require.LessOrEqual(t, testing.AllocsPerRun(200, roundTripper(t)), 1.0)
}
