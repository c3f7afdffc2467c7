package cluster

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
)

// A message is this version, a report in gob, and the CRC-32 of both. gob goes by the names of fields,
// so one can be added without a new version; none that a report reaches may be renamed.
const wireVersion = 1

var errVersion = errors.New("unknown version")

// report is the message that one router sends another. Its field names are the wire format, and never change.
type report struct {
	From, To string
	Version  string // of the program
	// Link rises each time that To joins From again, and Number counts that link's reports from 1.
	Link, Number uint64
	// Missed changes when From has missed reports, and so asks To for a snapshot.
	Missed uint64
	// Hears says that To's reports reach From. Recalled, an old name that the wire format keeps, says that From has
	// finished sending its snapshot.
	Hears, Recalled bool

	State    state
	HasEdits bool
	Edits    []wireEdit
	Batches  []batch
}

// state is a router's current load and roles. Each state replaces the last, so a lost one does no harm.
type state struct {
	Loads []wireLoad
	Open  []wireOpen // the open requests of tenants
	// Digest hashes the router's fleet edits. It is read before Loads, so Loads counts every request that was sent
	// to a replica before a drain that Digest covers.
	Digest uint64
	// Following lists the engines whose events the router offers to read, and Reading those that it does read.
	// Both are sorted.
	Following, Reading []uint64
	Leaving            bool
}

// batch is what happened on a router during one tick, or one page of a snapshot.
type batch struct {
	News  wireDelta // the wire format keeps this old name for a delta
	Polls []enginePoll
}

type enginePoll struct {
	Engine uint64
	Poll   wirePoll
}

func encode(r *report) []byte {
	message := bytes.NewBuffer([]byte{wireVersion})
	if err := gob.NewEncoder(message).Encode(r); err != nil {
		panic(err) // Only a type that gob cannot encode fails.
	}
	return binary.BigEndian.AppendUint32(message.Bytes(), crc32.ChecksumIEEE(message.Bytes()))
}

func decode(message []byte) (*report, error) {
	end := len(message) - crc32.Size
	switch {
	case len(message) > 0 && message[0] != wireVersion:
		return nil, fmt.Errorf("%w %d", errVersion, message[0])
	case end < 1 || crc32.ChecksumIEEE(message[:end]) != binary.BigEndian.Uint32(message[end:]):
		return nil, errors.New("wrong checksum")
	}
	r := new(report)
	if err := gob.NewDecoder(bytes.NewReader(message[1:end])).Decode(r); err != nil {
		return nil, err
	}
	return r, nil
}
