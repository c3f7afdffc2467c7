"""Stand in for SGLang's compiled kernels, which PyPI carries only for GPUs.

SGLang imports some by name even on a CPU without AMX, where plain torch does the work.
A call raises, so nothing here can take part in an answer.
"""

from collections.abc import Callable
from typing import NoReturn


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedError(f"sgl_kernel.{name} is not installed")

    return missing
