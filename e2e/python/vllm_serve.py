"""Run `vllm serve`, which alone can start a node that has ranks and no API server.

The `vllm` command fails in the CPU wheel: it looks up a distribution named vllm.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"


def main() -> None:
    # Each process that vLLM spawns imports this file again, and needs none of these.
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.entrypoints.serve.utils.api_utils import cli_env_setup
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    cli_env_setup()
    parser = FlexibleArgumentParser()
    command = ServeSubcommand()
    command.subparser_init(parser.add_subparsers(dest="subparser"))
    args = parser.parse_args()
    command.validate(args)
    command.cmd(args)


if __name__ == "__main__":
    main()
