package watch_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/watch"
)

func TestRoundsAreSharedButNeverBeginBeforeTheQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := 0
		clock := watch.NewRounds(func() (time.Time, error) {
			rounds++
			defer time.Sleep(time.Second)
			return time.Now(), nil
		})
		var askers sync.WaitGroup
		for range 50 {
			askers.Go(func() {
				asked := time.Now()
				began, err := clock.Ask(t.Context())
				assert.NoError(t, err)
				assert.False(t, began.Before(asked))
			})
			time.Sleep(10 * time.Millisecond)
		}
		askers.Wait()
		require.Equal(t, 2, rounds)
	})
}
