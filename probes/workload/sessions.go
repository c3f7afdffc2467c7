package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
)

// NoParent is the Parent of a turn that shares nothing with an earlier turn.
const NoParent = -1

// maxSessionLine is far above the longest published session.
const maxSessionLine = 256 << 20

// Session is the shape of an agent's conversation, without its text.
type Session struct {
	ID string
	// ToolTokens is the length of the tool definitions with which its prompts start.
	ToolTokens int
	Turns      []Turn
}

// Turn is one request of a session.
type Turn struct {
	// Think is the pause between the last answer and this request.
	Think time.Duration
	// Input and Output are its lengths in tokens.
	Input, Output int
	// The prompt starts with the first Common tokens of the prompt of the earlier turn whose index is Parent.
	Parent, Common int
}

// ReadSessions yields the sessions of a file in its order. An error names its line and ends the sequence.
func ReadSessions(r io.Reader) iter.Seq2[Session, error] {
	return readLines(r, maxSessionLine, parseSession)
}

func parseSession(line []byte) (Session, error) {
	var record struct {
		ID         string  `json:"id"`
		ToolTokens float64 `json:"tool_tokens"`
		Turns      []struct {
			Think  float64  `json:"think_ms"`
			Input  *float64 `json:"input_length"`
			Output *float64 `json:"output_length"`
			Parent *float64 `json:"parent"`
			Common float64  `json:"common"`
		} `json:"turns"`
	}
	if err := json.Unmarshal(line, &record); err != nil {
		return Session{}, err
	}
	s := Session{ID: record.ID, ToolTokens: int(record.ToolTokens)}
	for i, t := range record.Turns {
		if !isLength(t.Input) || !isLength(t.Output) {
			return Session{}, fmt.Errorf("turn %d: want input_length and output_length from 0 to %d", i, maxTokens)
		}
		turn := Turn{Think: time.Duration(t.Think * float64(time.Millisecond)), Input: int(*t.Input), Output: int(*t.Output), Parent: NoParent}
		if t.Parent != nil {
			turn.Parent, turn.Common = int(*t.Parent), int(t.Common)
			if turn.Parent < 0 || turn.Parent >= i {
				return Session{}, fmt.Errorf("turn %d: parent: want the index of an earlier turn", i)
			}
			turn.Common = min(turn.Common, turn.Input, s.Turns[turn.Parent].Input)
		}
		s.Turns = append(s.Turns, turn)
	}
	if len(s.Turns) == 0 {
		return Session{}, errors.New("turns: want a list of one or more")
	}
	return s, nil
}
