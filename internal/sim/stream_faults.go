package sim

// StreamFaults are the ways in which a stream goes wrong.
type StreamFaults struct {
	// These count the events of each stream that starts while they are set.
	CutAfter   int `json:"cut_after"`   // then the connection is reset
	ErrorAfter int `json:"error_after"` // then the stream fails as this engine's streams do
	StallAfter int `json:"stall_after"` // then nothing comes until this is cleared or the client leaves
}

func (f StreamFaults) check() error {
	if min(f.CutAfter, f.ErrorAfter, f.StallAfter) < 0 {
		return badRequest("", "Invalid faults: a number of events is negative.")
	}
	return nil
}
