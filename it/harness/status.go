package harness

import (
	"encoding/json"
	"fmt"
)

// Status is the part of /millrace/status that tests wait on.
type Status struct {
	Services   []struct{ ID, URL, State string }
	Partitions []struct {
		State, Owner string
		Standbys     []string
	}
}

// Status asks the process for its view of the database.
func (p *Process) Status() (status Status, err error) {
	reply, err := fetch(p.URL() + "/millrace/status")
	if err != nil {
		return status, err
	}
	if err := json.Unmarshal([]byte(reply.Body), &status); err != nil {
		return status, fmt.Errorf("status %d %s: %w", reply.Status, reply.Body, err)
	}
	return status, nil
}

// WaitSpread waits until every service sees every other ready, and each writer serving its share of the
// partitions with another as standby. All must be running.
func (c *Cluster) WaitSpread() {
	for _, service := range c.Services() {
		service.t.Helper()
		service.await(func() error {
			status, err := service.Status()
			if err != nil {
				return err
			}
			return c.checkSpread(status)
		})
	}
}

func (c *Cluster) checkSpread(status Status) error {
	readyAt := map[string]string{}
	for _, service := range status.Services {
		if service.State == "ready" {
			readyAt[service.URL] = service.ID
		}
	}
	for _, service := range c.Services() {
		if readyAt[service.URL()] == "" {
			return fmt.Errorf("%s is not ready in %+v", service.Name, status)
		}
	}
	owned := map[string]int{}
	for _, partition := range status.Partitions {
		if partition.State != "serving" || len(c.Writers) > 1 && len(partition.Standbys) == 0 {
			return fmt.Errorf("a partition is not settled in %+v", status)
		}
		owned[partition.Owner]++
	}
	for _, writer := range c.Writers {
		if owned[readyAt[writer.URL()]] < len(status.Partitions)/len(c.Writers) {
			return fmt.Errorf("%s lacks its share in %+v", writer.Name, status)
		}
	}
	return nil
}
