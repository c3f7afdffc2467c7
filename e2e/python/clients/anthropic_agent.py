"""Give the task in argv[2] to the model in argv[1] with the Anthropic SDK's tool loop, and print its last answer.

The SDK takes its address and key from the environment, as docs/agents.md shows.
"""

# `make lint` runs without the SDKs.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import sys
from pathlib import Path

import anthropic


@anthropic.beta_tool
def read_file(path: str) -> str:
    """Return the text of a file."""
    return Path(path).read_text()


runner = anthropic.Anthropic().beta.messages.tool_runner(
    model=sys.argv[1],
    max_tokens=256,
    system="You answer questions about the files in a folder. Read a file before you say what it holds.",
    messages=[{"role": "user", "content": sys.argv[2]}],
    tools=[read_file],
    stream=True,
)
print(*(block.text for block in runner.until_done().content if block.type == "text"))
