package pd

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errPrefill   = errors.New("the prefill failed")
	errDecode    = errors.New("the decoder failed")
	errCancelled = errors.New("cancelled")
)

// scriptedLeg ends after its delay with its error, unless it is cancelled first.
type scriptedLeg struct {
	delay  time.Duration
	err    error
	cancel chan struct{}
	sent   []Leg
}

func (l *scriptedLeg) run() error {
	select {
	case <-time.After(l.delay):
		return l.err
	case <-l.cancel:
		return errCancelled
	}
}

type scriptedSender struct {
	prefill, decode scriptedLeg
	reply           string
	confirms        bool
}

func newSender(prefill, decode scriptedLeg) *scriptedSender {
	prefill.cancel, decode.cancel = make(chan struct{}), make(chan struct{})
	return &scriptedSender{prefill: prefill, decode: decode}
}

func (s *scriptedSender) SendPrefill(_ context.Context, leg Leg) error {
	s.prefill.sent = append(s.prefill.sent, leg)
	return nil
}

func (s *scriptedSender) ReadPrefill(context.Context) ([]byte, error) {
	return []byte(s.reply), s.prefill.run()
}

func (s *scriptedSender) SendDecode(_ context.Context, handoff Handoff) (bool, error) {
	s.decode.sent = append(s.decode.sent, handoff.Leg)
	return s.confirms, s.decode.run()
}

func (s *scriptedSender) CancelPrefill() { close(s.prefill.cancel) }
func (s *scriptedSender) CancelDecode()  { close(s.decode.cancel) }

func (l *scriptedLeg) cancelled() bool {
	select {
	case <-l.cancel:
		return true
	default:
		return false
	}
}

func runChat(t *testing.T, engine string, s *scriptedSender) (*Attempt, error) {
	return Run(t.Context(), For(engine), &Request{API: Chat, Body: []byte(`{"messages":[]}`)}, s)
}

func TestConcurrentLegThatFailsFirstCancelsTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSender(scriptedLeg{delay: time.Second, err: errPrefill}, scriptedLeg{delay: time.Hour})
		if _, err := runChat(t, "sglang", s); !errors.Is(err, errPrefill) || !s.decode.cancelled() || s.prefill.cancelled() {
			t.Errorf("after the prefill's failure: %v", err)
		}
		s = newSender(scriptedLeg{delay: time.Hour}, scriptedLeg{delay: time.Second, err: errDecode})
		if _, err := runChat(t, "sglang", s); !errors.Is(err, errDecode) || !s.prefill.cancelled() || s.decode.cancelled() {
			t.Errorf("after the decoder's failure: %v", err)
		}
	})
}

func TestLateFailureOfThePrefillCancelsOnlyAnUnconfirmedDecoder(t *testing.T) {
	for _, confirms := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newSender(scriptedLeg{delay: time.Minute, err: errPrefill}, scriptedLeg{delay: time.Second})
			s.confirms = confirms
			attempt, err := runChat(t, "sglang", s)
			if err != nil {
				t.Fatal(err)
			}
			<-time.After(time.Hour) // The clock is virtual.
			if err := attempt.Wait(0); !errors.Is(err, errPrefill) || s.decode.cancelled() == confirms {
				t.Errorf("confirms %t: got %v, and cancelled is %t", confirms, err, s.decode.cancelled())
			}
		})
	}
}

func TestTrailingPrefillGetsItsGracePeriod(t *testing.T) {
	for grace, want := range map[time.Duration]error{time.Second: errCancelled, time.Hour: nil} {
		synctest.Test(t, func(t *testing.T) {
			attempt, err := runChat(t, "sglang", newSender(scriptedLeg{delay: time.Minute}, scriptedLeg{}))
			if err != nil {
				t.Fatal(err)
			}
			if err := attempt.Wait(grace); !errors.Is(err, want) {
				t.Errorf("with %v of grace: got %v, want %v", grace, err, want)
			}
		})
	}
}

func TestDecoderIsSentTheHandoffOnlyAfterAGoodPrefill(t *testing.T) {
	s := newSender(scriptedLeg{}, scriptedLeg{})
	s.reply = `{"kv_transfer_params":{"do_remote_prefill":true}}`
	if _, err := runChat(t, "vllm", s); err != nil || !bytes.Contains(bytes.Join(s.decode.sent[0].Body, nil), []byte(`"do_remote_prefill":true`)) {
		t.Errorf("got %v, and the decoder %q", err, s.decode.sent)
	}
	s = newSender(scriptedLeg{err: errPrefill}, scriptedLeg{})
	if _, err := runChat(t, "vllm", s); !errors.Is(err, errPrefill) || len(s.decode.sent) > 0 {
		t.Errorf("got %v, and the decoder %q", err, s.decode.sent)
	}
}

func TestPrefillThatRefusesTheIDIsSentOneMoreLegWithoutIt(t *testing.T) {
	refusal := &RefusalError{Status: 400, Body: []byte(`{"message":"Extra inputs are not permitted: disaggregated_params.disagg_request_id"}`)}
	s := newSender(scriptedLeg{err: refusal}, scriptedLeg{})
	if _, err := runChat(t, "trtllm", s); !errors.Is(err, refusal) || len(s.prefill.sent) != 2 {
		t.Fatalf("got %v after %d legs", err, len(s.prefill.sent))
	}
	for i, leg := range s.prefill.sent {
		if hasID := bytes.Contains(bytes.Join(leg.Body, nil), []byte(requestID)); hasID != (i == 0) {
			t.Errorf("leg %d: %q", i, leg.Body)
		}
	}
}
