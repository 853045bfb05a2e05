package harness

import (
	"fmt"
	"regexp"
	"strconv"
)

var owningRecord = regexp.MustCompile(`owning the partition.* partition=(\d+) epoch=(\d+)`)

// WaitSpread waits until the writers own equal shares of the partitions.
func (c *Cluster) WaitSpread() {
	Eventually(c.Writers[0].t, func() error {
		epochs, owners := map[string]int{}, map[string]*Process{}
		for _, w := range c.Writers {
			for _, m := range owningRecord.FindAllStringSubmatch(w.Log(), -1) {
				if epoch, _ := strconv.Atoi(m[2]); epoch > epochs[m[1]] {
					epochs[m[1]], owners[m[1]] = epoch, w
				}
			}
		}
		n := map[*Process]int{}
		for _, w := range owners {
			n[w]++
		}
		for _, w := range c.Writers {
			if n[w] == 0 || n[w] < len(owners)/len(c.Writers) {
				return fmt.Errorf("%s owns %d", w.Name, n[w])
			}
		}
		return nil
	})
}
