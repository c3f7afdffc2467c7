"""Run SGLang's server so that HiCache works without a GPU, with its direct backend and layer_first layout.

Only the copying is ours. SGLang's own code decides what to store, evict and load, and publishes the events.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import runpy
from typing import Any

from sglang.srt.mem_cache.pool_host import base, common, mha


def copy(src_layers: list[Any], dst_layers: list[Any], src_indices: Any, dst_indices: Any, **_: Any) -> None:
    for src, dst in zip(src_layers, dst_layers, strict=True):
        dst[dst_indices] = src[src_indices]


# Each process that SGLang spawns imports this file again, and so has these too.
mha.transfer_kv_direct = copy
common._cuda_host_register = lambda *_: None
base.HICACHE_HOST_MEMORY_RESERVE_BYTES = 0

if __name__ == "__main__":
    runpy.run_module("sglang.launch_server", run_name="__main__")
