"""Make calls with the official OpenAI and Anthropic SDKs on behalf of the Go tests.

Reads a JSON object a line: {"url", "key", "method", "params"} starts a call, such as
"chat.completions.create", and {"cancel": true} abandons it. Writes {"head": true} when a
good status arrives, {"event": ...} for each streamed event, then
{"status", "headers", "body", "error"}.

A method that ends in ".stream" is an SDK's helper that adds the events up, and checks more
of them on the way. Its body is the helper's final answer.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import asyncio
import json
import sys
from functools import reduce
from typing import Any

import anthropic
import openai


def emit(line: dict[str, Any]) -> None:
    print(json.dumps(line), flush=True)


def connect(call: dict[str, Any]) -> openai.AsyncOpenAI | anthropic.AsyncAnthropic:
    # The SDKs' own retries would hide the failures that the tests look for.
    options = {"api_key": call["key"], "max_retries": 0, "timeout": 300}
    if call["method"].startswith("messages."):
        return anthropic.AsyncAnthropic(base_url=call["url"], **options)
    return openai.AsyncOpenAI(base_url=call["url"] + "/v1", **options)


def describe(response: Any) -> dict[str, Any]:
    return {
        "status": response.status_code,
        "headers": dict(response.headers),
    }


async def accumulate(client: Any, call: dict[str, Any]) -> Any:
    method: Any = reduce(getattr, call["method"].split("."), client)
    async with method(**call["params"]) as stream:
        async for event in stream:
            if call["method"] != "chat.completions.stream":
                emit({"event": event.to_dict(mode="json", warnings=False)})
            elif event.type == "chunk":
                emit({"event": event.chunk.to_dict(mode="json", warnings=False)})
        if call["method"] == "messages.stream":
            return await stream.get_final_message()
        if call["method"] == "responses.stream":
            # These two helpers give no final answer for one that has reached its limit.
            if event.type == "response.incomplete":
                return event.response
            return await stream.get_final_response()
        try:
            return await stream.get_final_completion()
        except openai.LengthFinishReasonError as error:
            return error.completion


async def perform(call: dict[str, Any]) -> None:
    outcome: dict[str, Any] = {}
    try:
        async with connect(call) as client:
            if call["method"].endswith(".stream"):
                answer = await accumulate(client, call)
                emit({"status": 200, "body": answer.to_dict(mode="json", warnings=False)})
                return
            method: Any = reduce(getattr, call["method"].split("."), client.with_streaming_response)
            async with method(**call["params"]) as response:
                outcome |= describe(response)
                emit({"head": True})
                result = await response.parse()
                if call["params"].get("stream"):
                    async for event in result:
                        emit({"event": event.to_dict(mode="json", warnings=False)})
                else:
                    outcome["body"] = result.to_dict(mode="json", warnings=False)
    except (openai.APIStatusError, anthropic.APIStatusError) as error:
        outcome |= describe(error.response)
        outcome |= {"error": type(error).__name__, "body": error.body}
    except (Exception, asyncio.CancelledError) as error:
        outcome |= {"error": type(error).__name__, "body": str(error)}
    emit(outcome)


async def main() -> None:
    current: asyncio.Task[None] | None = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        order = json.loads(line)
        if not order.get("cancel"):
            current = asyncio.create_task(perform(order))
        elif current:
            current.cancel()


if __name__ == "__main__":
    asyncio.run(main())
