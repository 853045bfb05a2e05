package partition

// StallStore keeps frames from being applied, as a busy store would, until resume is called.
func (h *Host) StallStore() (resume func()) {
	h.applying.Lock()
	return h.applying.Unlock
}
