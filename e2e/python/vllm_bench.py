"""Run `vllm bench serve` for each line of standard input, a JSON list of its arguments.

The `vllm` command fails in the CPU wheel, and importing vLLM takes longer than a run.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import json
import sys

from vllm.benchmarks import serve
from vllm.utils.argparse_utils import FlexibleArgumentParser


def main() -> None:
    parser = FlexibleArgumentParser()
    serve.add_cli_args(parser)
    for line in sys.stdin:
        serve.main(parser.parse_args(json.loads(line)))


if __name__ == "__main__":
    main()
