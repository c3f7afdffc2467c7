"""Tokenize chats as an engine's chat route does, with no weights: render_chats.py vllm|sglang JOBS.

JOBS is a JSON file that maps a model's folder to a list of {"template", "chats", "out"}, each a path. The chats are
request bodies by name. For each name, "out" gets {"ids": [...]}, or {"refusal": "..."} if the engine gives an error.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import asyncio
import gc
import json
import multiprocessing
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol
from unittest import mock

NOW = datetime(2000, 1, 1)  # the clock of Go's testing/synctest

Render = Callable[[dict[str, Any]], Awaitable[list[int]]]


class Engine(Protocol):
    def load(self, model: str) -> None: ...
    def renderer(self, template: str) -> Render: ...


class VLLM:
    def __init__(self) -> None:
        from vllm.config import ModelConfig, VllmConfig
        from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
        from vllm.renderers import renderer_from_config
        from vllm.renderers.online_renderer import OnlineRenderer

        self.new_config = VllmConfig
        self.new_model = ModelConfig
        self.parse = ChatCompletionRequest.model_validate
        self.new_renderer = renderer_from_config
        self.new_route = OnlineRenderer

    def load(self, model: str) -> None:
        config = self.new_config(model_config=self.new_model(model=model, dtype="float32"))
        self.route = self.new_route(
            config.model_config,
            self.new_renderer(config),
            request_logger=None,
            chat_template=None,
            chat_template_content_format="auto",
            enable_auto_tools=True,
            tool_parser="openai" if config.model_config.hf_config.model_type == "gpt_oss" else "pythonic",
        )

    def renderer(self, template: str) -> Render:
        self.route.chat_template = template

        async def render(body: dict[str, Any]) -> list[int]:
            result = await self.route.render_chat(self.parse(body))
            if not isinstance(result, tuple):
                raise ValueError(result.error.message)
            _, [prompt] = result
            return list(prompt["prompt_token_ids"])

        return render


class SGLang:
    def __init__(self) -> None:
        from sglang.srt.entrypoints import engine
        from sglang.srt.entrypoints.openai import serving_chat
        from sglang.srt.server_args import prepare_server_args

        self.engine = engine
        self.chat = serving_chat
        self.parse_flags = prepare_server_args
        # Checking a tool's schema changes nothing in it, and would take most of the time.
        mock.patch.object(serving_chat.Draft202012Validator, "check_schema", lambda _: None).start()

    def load(self, model: str) -> None:
        flags = self.parse_flags(
            ["--model-path", model, "--device", "cpu", "--dtype", "float32", "--attention-backend", "torch_native"]
        )
        flags.resolve_once()
        self.engine.publish(flags, role="tokenizer")
        self.manager, self.templates = self.engine.init_tokenizer_manager(flags, self.engine.PortArgs.init_new(flags))

    def renderer(self, template: str) -> Render:
        self.manager.tokenizer.chat_template = template
        self.templates.load_chat_template(self.manager, None, self.manager.model_path)
        route = self.chat.OpenAIServingChat(self.manager, self.templates)

        async def render(body: dict[str, Any]) -> list[int]:
            request = self.chat.ChatCompletionRequest.model_validate(body)
            if error := route._validate_request(request):
                raise ValueError(error)
            internal, _ = route._convert_to_internal_request(request)
            return list(internal.input_ids)

        return render


def run(engine: Engine, model: str, jobs: list[dict[str, str]]) -> None:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    engine.load(model)
    for job in jobs:
        render = engine.renderer(Path(job["template"]).read_text(encoding="utf-8"))
        results: dict[str, dict[str, Any]] = {}
        for name, body in json.loads(Path(job["chats"]).read_bytes()).items():
            try:
                results[name] = {"ids": loop.run_until_complete(render(body | {"model": model}))}
            except Exception as error:  # The server would answer with an error.
                results[name] = {"refusal": repr(error)[:300]}
        Path(job["out"]).write_text(json.dumps(results), encoding="utf-8")


def main(name: str, jobs: Path) -> None:
    engine: Engine = VLLM() if name == "vllm" else SGLang()
    gc.freeze()  # Each fork's collections would otherwise copy all that was imported.
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        for model, its_jobs in json.loads(jobs.read_bytes()).items():
            # An engine's settings are global, and importing it takes long, so each model has a fork.
            child = multiprocessing.get_context("fork").Process(target=run, args=(engine, model, its_jobs))
            child.start()
            child.join()
            if child.exitcode:
                sys.exit(f"{name} failed on {model}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
