"""Write KV event fixtures with vLLM's own block pool, offloading and encoder: vllm_events.py OUT_DIR."""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import torch
from vllm.distributed.kv_events import KVEventBatch
from vllm.distributed.kv_transfer.kv_connector.v1.offloading import events as offloading
from vllm.lora.request import LoRARequest
from vllm.multimodal.inputs import MultiModalFeatureSpec, PlaceholderRange
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core.block_pool import BlockPool
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.kv_offload.base import OffloadingKVEventsConfig, ReqContext, make_offload_key
from vllm.v1.kv_offload.cpu.manager import CPUOffloadingManager
from vllm.v1.request import Request

TOKENS = [1, 200, 40_000, 151_000, 5, 6, 7, 8, 9, 10, 11, 12]
BLOCK = 4


class Cache:
    """A block pool whose groups of layers are of the given kinds."""

    def __init__(self, *kinds: str, hash_size: int = BLOCK) -> None:
        self.kinds, self.hash_size = kinds or ("full_attention",), hash_size
        self.pool = BlockPool(64, True, hash_size, enable_kv_cache_events=True)

    def request(self, **options: Any) -> Any:
        hasher = get_request_block_hasher(self.hash_size, sha256)
        tokens = None if "prompt_embeds" in options else TOKENS
        return Request("id", tokens, SamplingParams(max_tokens=1), None, block_hasher=hasher, **options)

    def store(self, *steps: int, group: int = 0, mask: list[bool] | None = None, **options: Any) -> list[Any]:
        request, blocks, done = self.request(**options), self.pool.get_new_blocks(3), 0
        for full in steps or (3,):
            self.pool.cache_full_blocks(request, blocks, done, full, BLOCK, group, mask)
            done = full
        return list(blocks)

    def evict(self, block: Any) -> None:
        self.pool.evict_blocks({block.block_id})

    def batch(self, *later: Any) -> bytes:
        events = self.pool.take_events()
        for event in events:
            if hasattr(event, "kv_cache_spec_kind"):  # The cache manager adds this.
                event.kv_cache_spec_kind = self.kinds[event.group_idx]
        return bytes(msgspec.msgpack.encode(KVEventBatch(1.5, [*events, *later], 0)))


def life() -> bytes:
    cache = Cache()
    blocks = cache.store(2, 3)
    cache.evict(blocks[2])
    cache.pool.free_blocks(blocks)
    cache.pool.reset_prefix_cache()
    return cache.batch()


def digests() -> bytes:
    os.environ["VLLM_KV_EVENTS_USE_INT_BLOCK_HASHES"] = "0"
    try:
        return life()
    finally:
        del os.environ["VLLM_KV_EVENTS_USE_INT_BLOCK_HASHES"]


def copies() -> bytes:
    cache = Cache()
    for blocks in [cache.store(1), cache.store(1)]:
        cache.evict(blocks[0])
    return cache.batch()


def namespaces() -> bytes:
    cache, adapter = Cache(), LoRARequest("sql", 1, "sql")
    cache.store(1, lora_request=adapter)
    cache.store(1, cache_salt="sql")
    cache.store(1, 2, lora_request=adapter, cache_salt="sql")
    return cache.batch()


def media() -> bytes:
    cache = Cache()
    place = PlaceholderRange(offset=5, length=2)
    cache.store(mm_features=[MultiModalFeatureSpec(data=None, modality="image", identifier="cat", mm_position=place)])
    cache.store(prompt_embeds=torch.zeros(len(TOKENS), 2))
    return cache.batch()


def hybrid() -> bytes:
    cache = Cache("sliding_window", "full_attention")
    window = cache.store(group=0, mask=[False, True, True])
    full = cache.store(group=1)
    cache.evict(window[1])
    cache.evict(full[2])
    return cache.batch()


def partial() -> bytes:
    cache = Cache(hash_size=2)
    blocks = cache.store(2)
    cache.pool.cache_partial_block(cache.request(), blocks[2], 10, 0, BLOCK)
    return cache.batch()


def chunks(described: bool = False) -> bytes:
    """Two prompts take turns in a CPU tier of one chunk of two blocks. The second is salted."""
    cache, manager = Cache(), CPUOffloadingManager(1, enable_events=True)
    tracker = offloading.OffloadingEventsTracker(OffloadingKVEventsConfig(True, described))
    group = SimpleNamespace(
        group_idx=0,
        tokens_per_block=BLOCK,
        tokens_per_chunk=2 * BLOCK,
        hashes_per_chunk=2,
        sliding_window_size_in_chunks=None,
        kv_event_group_spec=offloading.OffloadingEventGroupSpec("full_attention", None),
    )
    for salt in None, "tenant":
        cache.store(2, cache_salt=salt)
        request, context = cache.request(cache_salt=salt), ReqContext("id")
        key = make_offload_key(request.block_hashes[1], 0)
        manager.prepare_store([key], context)
        tracker.record_store(request, group, 0, key)
        manager.complete_store([key], context)
        manager.on_request_finished(context)
    return cache.batch(*tracker.take_events(manager.take_events()))


def described_chunks() -> bytes:
    return chunks(described=True)


def main() -> None:
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    init_none_hash(sha256)
    for scene in life, digests, copies, namespaces, media, hybrid, partial, chunks, described_chunks:
        (out / f"{scene.__name__}.msgpack").write_bytes(scene())


if __name__ == "__main__":
    main()
