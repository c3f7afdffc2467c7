package routing_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
)

// Each chat's second turn goes to the replica that was sent its first, whose cache holds the document.
func Example() {
	router := routing.New(routing.Options{Settings: routing.Settings{Routing: routing.ByPrefix}})
	models := []routing.Model{{ID: "qwen"}}
	router.SetEndpoints([]routing.Endpoint{
		{Replica: router.NewReplica("gpu1", "http://gpu1:8000"), Models: models},
		{Replica: router.NewReplica("gpu2", "http://gpu2:8000"), Models: models},
	})

	ask := func(topic, question string) {
		document := strings.Repeat("All about "+topic+". ", 200)
		body := fmt.Sprintf(`{"messages":[{"role":"system","content":%q},{"role":"user","content":%q}]}`, document, question)
		request := &routing.Request{API: inference.Chat, Model: "qwen", Body: []byte(body)}
		lease, err := router.Pick(context.Background(), request)
		if err != nil {
			log.Fatal(err)
		}
		target := lease.Target()
		target.Sent(time.Now()) // A real program would now send the body to target.Replica.URL.
		lease.Done(routing.Outcome{Status: 200})
		fmt.Printf("%s: %s, warm: %t\n", topic, target.Replica.Name, request.Record.Prediction.Cached > 0)
	}
	ask("cats", "What do they eat?")
	ask("dogs", "What do they eat?")
	ask("dogs", "How long do they live?")
	ask("cats", "How long do they live?")
	// Output:
	// cats: gpu1, warm: false
	// dogs: gpu2, warm: false
	// dogs: gpu2, warm: true
	// cats: gpu1, warm: true
}
