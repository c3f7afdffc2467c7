"""Let SGLang's LoRA code run on a CPU, by giving it plain memory where it asks for pinned memory.

Pinning needs a GPU's driver. It only speeds up copies to a GPU, and changes no result.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from typing import Any

import torch


def unpinned(make: Callable[..., Any]) -> Callable[..., Any]:
    def make_unpinned(*args: Any, **options: Any) -> Any:
        options.pop("pin_memory", None)
        return make(*args, **options)

    return make_unpinned


torch.tensor = unpinned(torch.tensor)
torch.zeros = unpinned(torch.zeros)
torch.Tensor.pin_memory = lambda self: self
