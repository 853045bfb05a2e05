package harness

// Mirror is the former name of Follower.
type Mirror = Follower

// BothImages is Stream(NewAndOld).
var BothImages = Stream(NewAndOld)

// NewMirror is Follow.
func (tb *Table) NewMirror() *Follower { return tb.Follow() }

// Follow is Staff.
func (f *Follower) Follow(crew *Crew, clients []*Client) { f.Staff(crew, clients) }
