"""Let vLLM's CPU offloading run without a GPU: give its connector this module's Spec.

Only the copying is ours. vLLM's own code decides what to store, evict and load, and publishes the events.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found,misc"

from collections.abc import Iterator
from typing import Any

import torch
from vllm.v1.kv_offload.base import OffloadingWorker, TransferResult
from vllm.v1.kv_offload.cpu.spec import CPUOffloadingSpec


class Worker(OffloadingWorker):
    """Copies the blocks of a model with one group of layers, at once."""

    def __init__(self, caches: Any, chunks: int, chunk_blocks: int) -> None:
        self.device = [cache.tensor for cache in caches.tensors]
        self.host = [torch.zeros(chunks * chunk_blocks, *t.shape[1:], dtype=t.dtype) for t in self.device]
        self.chunk_blocks = chunk_blocks
        self.finished: list[Any] = []

    def pairs(self, blocks: Any, chunks: Any) -> Iterator[tuple[Any, Any]]:
        size = self.chunk_blocks
        slots = [int(chunk) * size + i for chunk in chunks.block_ids for i in range(size)]
        # A load may begin in the middle of its first chunk.
        for block, slot in zip(blocks.block_ids, slots[blocks.block_indices[0] % size :], strict=False):
            for device, host in zip(self.device, self.host, strict=True):
                yield device[int(block)], host[slot]

    def submit_store(self, job_id: int, src_spec: Any, dst_spec: Any) -> bool:
        for device, host in self.pairs(src_spec, dst_spec):
            host.copy_(device)
        self.finished.append(TransferResult(job_id, True))
        return True

    def submit_load(self, job_id: int, src_spec: Any, dst_spec: Any) -> bool:
        for device, host in self.pairs(dst_spec, src_spec):
            device.copy_(host)
        self.finished.append(TransferResult(job_id, True))
        return True

    def get_finished(self) -> list[Any]:
        finished, self.finished = self.finished, []
        return finished

    def wait(self, job_ids: set[int]) -> None:
        """No copy is ever under way."""


class Spec(CPUOffloadingSpec):
    def get_worker(self, kv_caches: Any) -> Worker:
        return Worker(kv_caches, self.num_chunks, self.blocks_per_chunk)
