"""Parse request bodies with SGLang's own models.

Each line of input is {"path": ..., "body": ...}. Each line of output has the routing fields that
the model `parsed` and the fields that it `ignored`, or its `error`.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import json
import sys

from pydantic import ValidationError
from sglang.srt.entrypoints.anthropic.protocol import AnthropicMessagesRequest
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, CompletionRequest, ResponsesRequest

MODELS = {
    "/v1/chat/completions": ChatCompletionRequest,
    "/v1/completions": CompletionRequest,
    "/v1/responses": ResponsesRequest,
    "/v1/messages": AnthropicMessagesRequest,
}


def main() -> None:
    for line in sys.stdin:
        sent = json.loads(line)
        model = MODELS[sent["path"]]
        ignored = sorted(sent["body"].keys() - model.model_fields.keys())
        try:
            print(json.dumps({"parsed": model.model_validate(sent["body"]).pd_routing_kwargs(), "ignored": ignored}))
        except ValidationError as error:
            print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    main()
