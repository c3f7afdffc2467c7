package result

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"
)

// A flawError is a well-formed value that a result cannot hold.
type flawError struct {
	at    string // a JSON pointer
	cause string
}

func (f *flawError) Error() string { return f.cause }

func checkStatus(at, status string) error {
	switch {
	case status == "":
		return &flawError{at, at + " is missing"}
	case OutcomeOf(status) == "":
		return &flawError{at, fmt.Sprintf("unknown status word %.60q: it must start with PASS, PARTIAL, BLOCKED, DEFERRED or FAIL", status)}
	}
	return nil
}

func checkGates(at string, gates []Gate) error {
	verdicts := []Verdict{Passed, Failed, CouldNotTell, Unchecked}
	for i, gate := range gates {
		if !slices.Contains(verdicts, gate.Verdict) {
			return &flawError{fmt.Sprintf("%s/%d/verdict", at, i), fmt.Sprintf("unknown verdict %.60q: it must be one of %v", gate.Verdict, verdicts)}
		}
	}
	return nil
}

// explain puts an error from decode in the terms of the file.
func explain(text []byte, err error) (line int, cause string) {
	offset, cause := int64(0), err.Error()
	if f, ok := errors.AsType[*flawError](err); ok {
		offset = offsetOf(text, jsontext.Pointer(f.at))
	} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = offsetOf(text, e.JSONPointer)
		cause = fmt.Sprintf("wrong type: %.100s must be %s", e.JSONPointer, describeType(e.GoType))
	} else if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, cause = min(e.ByteOffset, int64(len(text))), fmt.Sprintf("%.200v", e.Err)
		switch {
		case errors.Is(e, io.ErrUnexpectedEOF):
			offset, cause = int64(len(bytes.TrimRight(text, " \t\r\n"))), "the file is cut short"
		case errors.Is(e, jsontext.ErrDuplicateName):
			cause = fmt.Sprintf("duplicate key %.60q", e.JSONPointer.LastToken())
		}
	}
	return 1 + bytes.Count(text[:offset], []byte("\n")), cause
}

// offsetOf finds a value or, if that is missing, the innermost one that should hold it.
func offsetOf(text []byte, target jsontext.Pointer) (offset int64) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	deepest := -1
	for deepest < len(target) {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
		switch at := decoder.StackPointer(); {
		case !at.Contains(target):
			if _, read := decoder.StackIndex(decoder.StackDepth()); read%2 == 1 && inObject(decoder) {
				_ = decoder.SkipValue() // An error comes again from ReadToken.
			}
		case len(at) > deepest:
			deepest, offset = len(at), decoder.InputOffset()
		}
	}
	return offset
}

func inObject(decoder *jsontext.Decoder) bool {
	kind, _ := decoder.StackIndex(decoder.StackDepth())
	return kind == jsontext.KindBeginObject
}

func describeType(t reflect.Type) string {
	switch {
	case t == nil:
		return "something else"
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 time"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Int, reflect.Int64:
		return "a whole number that fits 64 bits"
	case reflect.Uint64:
		return "a whole number from 0 that fits 64 bits"
	default:
		return "a number that fits 64 bits"
	}
}
