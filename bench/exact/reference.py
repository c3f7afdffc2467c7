"""Reads lists of texts, one a line, and answers each with its ids and the CPU time they took.

A text may be given as token ids, which are decoded first.
"""

import json
import sys
import time

from tokenizers import Tokenizer  # type: ignore[import-not-found, unused-ignore]


def measure(path: str, prompts: list[str | list[int]]) -> dict[str, object]:
    tokenizer = Tokenizer.from_file(path)  # afresh, for an empty word cache
    texts = [p if isinstance(p, str) else tokenizer.decode(p, skip_special_tokens=False) for p in prompts]
    start = time.process_time_ns()
    # The library's fastest call: it leaves out the offsets, which we do not compute either.
    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    spent = time.process_time_ns() - start
    return {"nanoseconds": spent, "ids": [token for encoding in encodings for token in encoding.ids]}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(json.dumps(measure(sys.argv[1], json.loads(line))), flush=True)
