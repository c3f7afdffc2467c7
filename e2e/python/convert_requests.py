"""Make chats of Messages and Responses as an engine does: convert_requests.py vllm|sglang REQUESTS CHATS.

Writes the chats, which the tests of routing/prompt hold the router to: for each request, the distinct ones
that the engine makes under its different settings, or none if it refuses the request. It runs the engine's
own schemas and conversions, in that engine's Python; no engine starts.
"""

# `make lint` runs without the engines' packages, and each engine's Python has only its own.
# mypy: disable-error-code="import-not-found"

import asyncio
import copy
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

Json = dict[str, Any]


def vllm_messages(body: Json) -> Iterator[Json]:
    from vllm.entrypoints.anthropic.protocol import AnthropicMessagesRequest
    from vllm.entrypoints.anthropic.serving import AnthropicServingMessages

    for system_first, effort in itertools.product([False, True], ["none", "low"]):
        chat = AnthropicServingMessages.to_chat_completion_request(
            AnthropicMessagesRequest.model_validate(copy.deepcopy(body)),
            merge_inline_system=system_first,
            disabled_thinking_effort=effort,
        )
        yield {
            "messages": chat.messages,
            "tools": chat.tools and [tool.model_dump() for tool in chat.tools],
            "reasoning_effort": chat.reasoning_effort,
            "chat_template_kwargs": chat.chat_template_kwargs,
        }


def vllm_responses(body: Json) -> Iterator[Json]:
    from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
    from vllm.entrypoints.openai.responses.utils import construct_input_messages, construct_tool_dicts

    request = ResponsesRequest.model_validate(copy.deepcopy(body))
    arguments = request.build_chat_params(None, "auto").chat_template_kwargs
    yield {
        "messages": construct_input_messages(request_instructions=request.instructions, request_input=request.input),
        "tools": construct_tool_dicts(request.tools, request.tool_choice),
        "add_generation_prompt": arguments.pop("add_generation_prompt"),
        "continue_final_message": arguments.pop("continue_final_message"),
        "chat_template_kwargs": arguments,
    }


def sglang_chat(chat: Any) -> Json:
    effort = {"reasoning_effort": chat.reasoning_effort} if chat.reasoning_effort else {}
    return {
        "messages": [message.model_dump(exclude_none=True) for message in chat.messages],
        "tools": chat.tools and [tool.model_dump() for tool in chat.tools],
        "tool_choice": chat.tool_choice,
        "chat_template_kwargs": effort | (chat.chat_template_kwargs or {}),
    }


def set_thinking(chat: Any, enabled: bool) -> None:
    chat.chat_template_kwargs = {"enable_thinking": enabled}


def sglang_messages(body: Json) -> Iterator[Json]:
    from sglang.srt.entrypoints.anthropic.protocol import AnthropicMessagesRequest
    from sglang.srt.entrypoints.anthropic.serving import AnthropicServing
    from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat

    detector = mock.Mock(think_start_token="<think>", think_start_self_label="", think_end_token="</think>")
    for inline, history, switch in itertools.product([True, False], ["field", "text", "dropped"], [True, False]):
        server = mock.Mock(supports_inline_system=inline, native_tool_loading=False, encoding_adapter=None)
        server._reasoning_detector = None if history == "dropped" else detector
        server.supports_native_reasoning_history.return_value = history == "field"
        server.wrap_reasoning_history = OpenAIServingChat.wrap_reasoning_history.__get__(server)
        if switch:
            server.apply_reasoning_enabled = set_thinking
        request = AnthropicMessagesRequest.model_validate(copy.deepcopy(body))
        yield sglang_chat(AnthropicServing(server)._convert_to_chat_completion_request(request))


def sglang_responses(body: Json) -> Iterator[Json]:
    from sglang.srt.entrypoints.openai.protocol import ResponsesRequest
    from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses

    for inline in [True, False]:
        server = object.__new__(OpenAIServingResponses)
        vars(server).update(
            supports_inline_system=inline,
            native_tool_loading=False,
            uses_qwen4_thinking_kwargs=False,
            tool_call_parser=None,
            tokenizer_manager=mock.Mock(),
            _template_states_response_format=False,
            _encoding_adapter=None,
            _prepare_reasoning_effort=mock.Mock(),
            _validate_media_content=mock.Mock(return_value=None),
            _process_messages=mock.Mock(),
            _engine_prompt=mock.Mock(return_value=(None, None)),
        )
        asyncio.run(server._make_request(ResponsesRequest.model_validate(copy.deepcopy(body)), None, None))
        yield sglang_chat(server._process_messages.call_args.args[0])


def plain(value: Any) -> Any:
    """Give JSON what pydantic has left as a model or as a lazy iterator."""
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else list(value)


def main(engine: str, path: Path, output: Path) -> None:
    converters = {"vllm": (vllm_messages, vllm_responses), "sglang": (sglang_messages, sglang_responses)}[engine]
    refusals: tuple[type[Exception], ...] = (ValueError,)
    if engine == "vllm":
        from vllm.exceptions import VLLMValidationError

        refusals += (VLLMValidationError,)
    entries = []
    for name, fields in json.loads(path.read_text(encoding="utf-8")).items():
        body = {"model": "m", "max_tokens": 2048} | fields
        try:
            chats = [
                json.dumps(
                    {key: value for key, value in chat.items() if value is not None}, ensure_ascii=False, default=plain
                )
                for chat in converters["input" in body](body)
            ]
        except refusals as error:
            print(f"{name}: {error}", file=sys.stderr)
            chats = []
        entries.append(json.dumps(name) + ": [\n  " + ",\n  ".join(dict.fromkeys(chats)) + "]")
    output.write_text("{" + ",\n".join(entries) + "}\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
