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

// report is what one router says to another.
type report struct {
	From, To string
	Version  string // of the program
	// Link rises each time that From finds To anew, and Number counts that link's reports from 1.
	Link, Number uint64
	// Missed changes when From has missed reports, and so asks for all that To knows.
	Missed uint64
	// Hears says that To's reports reach From, and Recalled that From has sent all that it knew.
	Hears, Recalled bool

	State    state
	HasEdits bool
	Edits    []wireEdit
	Batches  []batch
}

// state is how a router stands. Each replaces the last.
type state struct {
	Loads []wireLoad
	// Digest is of its edits, and no newer than Loads: a drain that it covers has no request that Loads lacks.
	Digest uint64
	// Of the engines whose events are deleted on read, it could read Following and does read Reading. Both are sorted.
	Following, Reading []uint64
	Leaving            bool
}

// batch is what has happened on a router.
type batch struct {
	News  wireDelta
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
