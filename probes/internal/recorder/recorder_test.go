package recorder

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
)

func TestMain(m *testing.M) { kit.Main(m) }

type fixture struct {
	*Recorder
	t        *testing.T
	engine   *kit.Mock
	receipts chan Receipt
}

func inFrontOf(t *testing.T, engine *kit.Mock) fixture {
	worker, err := config.ParseBackend(engine.URL + ",name=w")
	kit.Must(t, err)
	receipts := make(chan Receipt, 8)
	recorder, err := Start(Options{
		Worker: worker, Transport: engine.Client().Transport, Header: http.Header{"X-Added": {"1"}}, Record: func(r Receipt) { receipts <- r },
	})
	kit.Must(t, err)
	t.Cleanup(recorder.Close)
	return fixture{recorder, t, engine, receipts}
}

func (p fixture) post(r client.Request) client.Exchange {
	r.URL = "http://" + p.Addr() + "/a%2Fb?c=d"
	return client.Client{Transport: &http.Transport{}, Timeout: time.Minute}.Post(p.t.Context(), r)
}

// hanging sends two events, and closes the channel when its caller has gone.
func hanging(t *testing.T) (*kit.Mock, chan struct{}) {
	left := make(chan struct{})
	return kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		kit.Event(w, "1")
		kit.Event(w, "2")
		<-r.Context().Done()
		close(left)
	}), left
}

func TestBytesPassUnchangedAndGetAReceipt(t *testing.T) {
	const request, reply = "{ \"a\" : \"\\u0075\xff\" }", "{ \"b\":1.0 }\n"
	engine := kit.UnstartedMock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Server-Timing", "x;dur=1")
		w.WriteHeader(http.StatusTeapot)
		_, _ = io.WriteString(w, reply)
	})
	engine.StartTLS()
	p := inFrontOf(t, engine)
	x, r, got := p.post(client.Request{ID: "one", Header: "X-Request-Id: r\r\n", Body: []byte(request)}), <-p.receipts, engine.Last()
	kit.Equal(t, "the engine got", got.Target+got.Body+got.Header.Get("X-Added")+got.Header.Get("Authorization"), "/a%2Fb?c=d"+request+"1")
	kit.Equal(t, "the caller got", fmt.Sprint(x.Status, string(x.Reply), x.Error), "418"+reply)
	kit.Equal(t, "receipt", fmt.Sprintln(r.Worker, r.ID, r.RouterID, r.Status, r.ServerTiming, r.End), "w one r 418 x;dur=1 complete\n")
	kit.Equal(t, "bodies", string(r.Request)+string(r.Reply), request+reply)
	kit.Equal(t, "checksums", r.RequestSHA256+r.ReplySHA256, evidence.Checksum([]byte(request))+evidence.Checksum([]byte(reply)))
	kit.Equal(t, "idle", p.Idle(), true)
}

func TestTheRoutersOwnRequestsGetNoReceipt(t *testing.T) {
	p := inFrontOf(t, kit.NewMock(t, nil))
	kit.Equal(t, "reply", string(p.post(client.Request{}).Reply), kit.Answer)
	p.Close()
	kit.Equal(t, "receipts", len(p.receipts), 0)
	kit.Equal(t, "added header", p.engine.Last().Header.Get("X-Added"), "")
}

func TestCuttingOffLeavesTheWorkerAlone(t *testing.T) {
	p := inFrontOf(t, kit.NewMock(t, nil))
	p.CutOff(true)
	for _, id := range []string{"", "one"} {
		kit.Equal(t, "status", p.post(client.Request{ID: id}).Status, 0)
	}
	kit.Equal(t, "requests and receipts", len(p.engine.Received())+len(p.receipts), 0)
	p.CutOff(false)
	kit.Equal(t, "status afterwards", p.post(client.Request{ID: "two"}).Status, 200)
}

// A fast engine's whole stream can come in one read.
func TestAStreamIsCutAtItsEventHoweverItArrives(t *testing.T) {
	const first, rest = "data: 1\n\ndata: 2\r\n\r\n", "data: 3\n\ndata: [DONE]\n\n"
	p := inFrontOf(t, kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, first+rest)
	}))
	p.CutStream("cut", 2)
	x, r := p.post(client.Request{ID: "cut"}), <-p.receipts
	kit.Equal(t, "the caller got", string(x.Reply)+x.Error, first+"unexpected EOF")
	kit.Equal(t, "receipt", string(r.Reply)+string(r.End), first+"cut")
	kit.Equal(t, "another request", string(p.post(client.Request{ID: "other"}).Reply), first+rest)
}

func TestACutOrACallerThatLeavesReachesTheEngine(t *testing.T) {
	for end, request := range map[End]client.Request{Cut: {ID: "cut"}, CallerLeft: {ID: "leaves", LeaveAfter: 2}} {
		engine, left := hanging(t)
		p := inFrontOf(t, engine)
		p.CutStream("cut", 2)
		p.post(request)
		<-left
		kit.Equal(t, "end", (<-p.receipts).End, end)
	}
}

func TestAnEnginesBreakIsPassedOn(t *testing.T) {
	for _, wire := range []string{"", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"} {
		p := inFrontOf(t, kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { kit.Hijack(w, wire) }))
		kit.Equal(t, "the caller sees it", strings.Contains(p.post(client.Request{ID: "one"}).Error, "EOF"), true)
		kit.Equal(t, "end", (<-p.receipts).End, EngineFailed)
	}
}

func TestCloseRecordsWhatWasOpen(t *testing.T) {
	engine, left := hanging(t)
	p := inFrontOf(t, engine)
	answered := make(chan client.Exchange)
	go func() { answered <- p.post(client.Request{ID: "one"}) }()
	kit.Eventually(t, "the engine has it", func() bool { return len(engine.Received()) == 1 })
	kit.Equal(t, "idle", p.Idle(), false)
	p.Close()
	kit.Equal(t, "receipts", len(p.receipts), 1)
	kit.Equal(t, "end", (<-p.receipts).End, Cut)
	kit.Equal(t, "the caller sees it", (<-answered).Error != "", true)
	<-left
}
