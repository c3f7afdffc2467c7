"""Write KV event fixtures with SGLang's own recorder and encoder: sglang_events.py UNPACKED_WHEEL OUT_DIR.

Only the modules that make events are run. All that they import from the rest of SGLang is a mock.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import hashlib
import importlib.util
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import msgspec

TOKENS = [1, 200, 40_000, 151_000, 5, 6, 7, 8, 9, 10, 11, 12]
PAGE = 4


def load(wheel: Path, name: str) -> Any:
    path = wheel / f"{name.replace('.', '/')}.py"
    for imported in re.findall(r"^(?:from|import) ((?:sglang|torch)[\w.]*)", path.read_text(), re.MULTILINE):
        sys.modules.setdefault(imported, MagicMock())
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass
class Key:
    token_ids: list[int]
    is_bigram: bool = False
    cache_salt: str | None = None
    extra_key: str | None = None

    def __len__(self) -> int:
        return len(self.token_ids) - self.is_bigram


ROOT = SimpleNamespace(parent=None, key=Key([]), hash_value=[], event_hash_value=[])


def node(key: Key, parent: Any = ROOT, page: int = PAGE) -> Any:
    """Return a node of the radix tree. Its hashes are ours, since SGLang computes them in native code."""
    hashes = [hashlib.sha256(f"{key} {start}".encode()).hexdigest() for start in range(0, len(key), page)]
    return SimpleNamespace(parent=parent, key=key, hash_value=hashes, event_hash_value=hashes)


def main() -> None:
    wheel, out = Path(sys.argv[1]), Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    wire = load(wheel, "sglang.srt.disaggregation.kv_events")
    load(wheel, "sglang.srt.mem_cache.utils")
    events = load(wheel, "sglang.srt.mem_cache.events")
    recorder = events.KVCacheEventRecorder(enabled=True, page_size=PAGE)

    def write(name: str) -> None:
        (out / f"{name}.msgpack").write_bytes(msgspec.msgpack.encode(wire.KVEventBatch(1.5, recorder.take(), 0)))

    trunk = node(Key(TOKENS[:8]))
    leaf = node(Key(TOKENS[8:]), trunk)
    recorder.record_store(trunk)
    write("trunk")
    recorder.record_store(leaf)
    recorder.record_remove(leaf)
    recorder.record_all_cleared()
    write("leaf")

    recorder.record_store(node(Key(TOKENS[:4], cache_salt="tenant")))
    write("salt")

    recorder.record_store(node(Key(TOKENS[:9], is_bigram=True)))
    write("eagle")

    recorder.record_store(node(Key([*TOKENS[:5], 1_000_042, *TOKENS[6:]])))
    write("media")

    recorder.record_store(node(Key(TOKENS[:6])))
    write("partial")

    recorder.record_store(trunk)
    recorder.record_store(trunk, wire.StorageMedium.CPU)
    recorder.record_remove(trunk)
    recorder.record_store(trunk)
    recorder.record_remove(trunk, wire.StorageMedium.CPU)
    write("tiers")

    if hasattr(recorder, "lora_names"):
        adapter = "0" * 32
        recorder.lora_names.register(SimpleNamespace(extra_key=adapter, lora_id=adapter), "sql")
        recorder.record_store(node(Key(TOKENS[:4], extra_key=adapter)))
        write("adapter")

    recorder.page_size = 1
    recorder.record_store(node(Key(TOKENS[:3]), page=1))
    write("small_pages")


if __name__ == "__main__":
    main()
