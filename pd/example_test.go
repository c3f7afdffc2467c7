package pd_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/warmgate/warmgate/pd"
)

func Example() {
	protocol := pd.For("vllm")
	request := &pd.Request{API: pd.Completions, Body: []byte(`{"prompt":"Hello","max_tokens":500,"stream":true}`)}
	if err := protocol.Check(request.API, request.Body); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("prefill: %s\n", bytes.Join(protocol.Prefill(request).Body, nil))

	reply := []byte(`{"choices":[{"text":"!"}],"kv_transfer_params":{"do_remote_prefill":true,"remote_block_ids":[[4]]}}`)
	handoff, err := protocol.Decode(request, reply)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("decode: %s\n", bytes.Join(handoff.Body, nil))
	// Output:
	// prefill: {"prompt":"Hello","max_tokens":1,"stream":false,"kv_transfer_params":{"do_remote_decode":true,"do_remote_prefill":false,"remote_engine_id":null,"remote_block_ids":null,"remote_host":null,"remote_port":null}}
	// decode: {"prompt":"Hello","max_tokens":500,"stream":true,"kv_transfer_params":{"do_remote_prefill":true,"remote_block_ids":[[4]]}}
}
