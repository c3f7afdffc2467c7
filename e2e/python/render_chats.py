"""Render chats as vLLM does: render_chats.py MODEL_DIR FIXTURE_DIR.

Reads FIXTURE_DIR/chats.json and each FIXTURE_DIR/*.jinja, and writes FIXTURE_DIR/rendered.json,
which the tests of routing/prompt hold the router to. It runs vLLM's own request schema and message
handling, and transformers' Jinja; no engine starts. MODEL_DIR is any small chat model.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import copy
import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest import mock

from transformers import AutoTokenizer
from vllm.config import ModelConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.renderers.chat_utils import parse_chat_messages
from vllm.renderers.hf import resolve_chat_template_content_format, safe_apply_chat_template

NOW = datetime(2000, 1, 1, 12, tzinfo=UTC)  # the date on the clock of Go's testing/synctest


def render(config: Any, tokenizer: Any, template: str, body: dict[str, Any]) -> str | None:
    """Return the prompt, or None if vLLM refuses the chat."""
    request = ChatCompletionRequest.model_validate(copy.deepcopy(body))
    tools = None if request.tools is None else [tool.model_dump() for tool in request.tools]
    params = request.build_chat_params(template, "auto").with_defaults({"tools": tools, "tokenize": False})
    content_format = resolve_chat_template_content_format(
        chat_template=template, tools=tools, given_format="auto", tokenizer=tokenizer, model_config=config
    )
    try:
        conversation, _, _ = parse_chat_messages(request.messages, config, content_format)
        arguments = params.get_apply_chat_template_kwargs()
        return str(safe_apply_chat_template(config, tokenizer, conversation, **arguments))
    except VLLMValidationError:
        return None


def main(model: str, folder: Path) -> None:
    config = ModelConfig(model=model)
    tokenizer = AutoTokenizer.from_pretrained(model, bos_token="<s>", eos_token="</s>")
    chats = json.loads((folder / "chats.json").read_text(encoding="utf-8"))
    rendered = {}
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        for path in sorted(folder.glob("*.jinja")):
            template = path.read_text(encoding="utf-8")
            rendered[path.stem] = {name: render(config, tokenizer, template, body) for name, body in chats.items()}
    text = json.dumps(rendered, ensure_ascii=False, indent=1)
    (folder / "rendered.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
