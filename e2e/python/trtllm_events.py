"""Write KV event fixtures with TensorRT-LLM's own serialiser: trtllm_events.py tensorrt_llm/_utils.py OUT_DIR.

Only the class KVCacheEventSerializer is run. Its input, which the engine makes in C++, is made here.
"""

import ast
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

TOKENS = [1, 200, 40_000, 151_000, 5, 6, 7, 8, 9, 10, 11, 12]
A, B, C = 2**64 - 1, 2**64 - 2, 3  # A float would not tell the first two apart.
FULL, SLIDING = 4096, 128


def load_serializer(path: Path) -> Any:
    module = ast.parse(path.read_text())
    module.body = [n for n in module.body if isinstance(n, ast.ClassDef) and n.name == "KVCacheEventSerializer"]
    names: dict[str, Any] = {}
    exec(compile(module, path, "exec"), names)
    return names["KVCacheEventSerializer"]


def data(kind: str, **fields: Any) -> Any:
    """The serialiser goes by the name of the class."""
    return type(f"KVCache{kind}Data", (SimpleNamespace,), {})(**fields)


def block(name: int, ids: list[int], extra: int = 0, **fields: Any) -> Any:
    tokens = [SimpleNamespace(token_id=i, token_extra_id=extra) for i in ids]
    defaults: dict[str, Any] = {"cache_level": 0, "priority": 35, "cache_salt": None, "mm_keys": []}
    return data("StoredBlock", block_hash=name, tokens=tokens, **(defaults | fields))


def created(*levels: int) -> Any:
    return data("Created", num_blocks_per_cache_level=list(levels))


def stored(parent: int | None, *blocks: Any) -> Any:
    return data("Stored", parent_hash=parent, blocks=blocks)


def removed(*names: int) -> Any:
    return data("Removed", block_hashes=list(names))


def updated(name: int, field: str, old: int, new: int) -> Any:
    changes = {"cache_level": None, "priority": None, field: SimpleNamespace(old_value=old, new_value=new)}
    return data("Updated", block_hash=name, **changes)


def scenes() -> dict[str, list[Any]]:
    """Return each scene's events. One of a sliding window is a tuple."""
    a, b, c = block(A, TOKENS[:4]), block(B, TOKENS[4:8]), block(C, TOKENS[8:])
    trunk, down, up = stored(None, a, b), updated(B, "cache_level", 0, 1), updated(B, "cache_level", 1, 0)
    image = block(B, TOKENS[4:8], mm_keys=[(bytes(32), 0, None)])
    return {
        "life": [created(64, 0), trunk, stored(B, c), updated(C, "priority", 35, 80), removed(C)],
        "partial": [stored(None, block(C, TOKENS[:3])), stored(None, a, block(B, TOKENS[4:6]))],
        "salt": [stored(None, block(A, TOKENS[:4], cache_salt="tenant"), block(B, TOKENS[4:8], cache_salt="tenant"))],
        "media": [stored(None, a, image, c), stored(None, block(A, TOKENS[:4], extra=7), b)],
        "windows": [(trunk,), trunk, (removed(A),), removed(B)],
        "tiers": [created(64, 64), trunk, down, up, removed(B), up, stored(A, block(B, TOKENS[4:8], cache_level=1))],
    }


def event(number: int, item: Any) -> Any:
    content, window = (item[0], SLIDING) if isinstance(item, tuple) else (item, FULL)
    return SimpleNamespace(event_id=number, data=content, window_size=window, attention_dp_rank=None)


def main() -> None:
    serializer, out = load_serializer(Path(sys.argv[1])), Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    for name, items in scenes().items():
        reply = serializer.serialize([event(number, item) for number, item in enumerate(items)])
        (out / f"{name}.json").write_text(json.dumps(reply, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
