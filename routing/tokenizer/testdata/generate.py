"""Records the ids that Hugging Face's tokenizers gives, for the Go tests to compare with.

    generate.py                       trains a small tokenizer of each family, and writes the fixtures here
    generate.py TOKENIZER_JSON COUNT  prints COUNT cases for that tokenizer

The fixtures were made with the version of tokenizers in e2e/python/requirements.txt.
"""

import json
import random
import sys
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import corpus
import families
from tokenizers import Tokenizer, pre_tokenizers, trainers  # type: ignore[import-not-found, unused-ignore]

HERE = Path(__file__).parent


def dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def train(family: families.Family) -> dict[str, Any]:
    spec = family.spec()
    tokenizer = Tokenizer.from_str(json.dumps(spec | {"added_tokens": [], "post_processor": None} | family.training))
    rng = random.Random(1)
    texts = [corpus.text(rng, ["> </"], 8) for _ in range(2000)]
    # Left to choose, the trainer breaks ties between characters at random.
    commonest = [char for char, _ in Counter("▁".join(texts)).most_common(110)]
    alphabet = pre_tokenizers.ByteLevel.alphabet() if family.byte_level else commonest
    trainer = trainers.BpeTrainer(  # type: ignore[no-untyped-call, unused-ignore]
        vocab_size=520 if family.byte_level else 340,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        max_token_length=12,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    trained = json.loads(tokenizer.to_str())["model"]

    tokens = sorted(trained["vocab"], key=trained["vocab"].get)
    if family.model.get("unk_token"):
        tokens.append(family.model["unk_token"])
    if family.model.get("byte_fallback"):
        tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    if family.model.get("ignore_merges"):
        tokens.append("Ġinternationalization")  # no merge leads to it
    merges = [" ".join(pair) for pair in trained["merges"]] if family.byte_level else trained["merges"]
    spec["model"] |= {"vocab": {token: i for i, token in enumerate(dict.fromkeys(tokens))}, "merges": merges}
    return spec


def write_fixtures() -> None:
    rng = random.Random(2)
    texts = ["", " ", "a"] + [corpus.text(rng, families.ADDED, rng.randint(1, 9)) for _ in range(300)]
    (HERE / "texts.json").write_text("[" + ",".join(map(dump, texts)) + "]\n", encoding="utf-8")
    for name, family in families.FAMILIES.items():
        spec = train(family)
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        # A checksum of each text's ids keeps the fixtures small.
        encoded = (tokenizer.encode(text).ids for text in texts)
        sums = [zlib.crc32(" ".join(map(str, ids)).encode()) for ids in encoded]
        (HERE / f"{name}.tokenizer.json").write_text(dump(spec), encoding="utf-8")
        (HERE / f"{name}.sums.json").write_text(dump(sums), encoding="utf-8")


def print_cases(path: str, count: int) -> None:
    tokenizer = Tokenizer.from_file(path)
    tokens = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    added = [token for token in tokens if "unused" not in token]
    rng = random.Random(3)
    for i in range(count):
        # Every twentieth is long enough for a cache to cut many times.
        text = corpus.text(rng, added, 600 if i % 20 == 0 else rng.randint(0, 20))
        print(json.dumps({"text": text, "ids": tokenizer.encode(text).ids}))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        write_fixtures()
    else:
        print_cases(sys.argv[1], int(sys.argv[2]))
