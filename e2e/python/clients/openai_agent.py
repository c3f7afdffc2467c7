"""Give the task in argv[2] to the model in argv[1] with the OpenAI Agents SDK, and print its last answer.

The SDK takes its address and key from the environment, as docs/agents.md shows.
"""

# `make lint` runs without the SDKs.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import sys
from pathlib import Path

import agents


@agents.function_tool
def read_file(path: str) -> str:
    """Return the text of a file."""
    return Path(path).read_text()


agent = agents.Agent(
    name="reader",
    model=sys.argv[1],
    instructions="You answer questions about the files in a folder. Read a file before you say what it holds.",
    tools=[read_file],
)
print(agents.Runner.run_sync(agent, sys.argv[2]).final_output)
