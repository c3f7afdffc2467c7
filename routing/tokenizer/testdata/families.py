"""The pipelines of the model families, and some odd ones that use the remaining settings."""

from dataclasses import dataclass, field
from typing import Any

Component = dict[str, Any]

ADDED = ["<s>", "</s>", "<|im_start|>", "<|im", "[left]", "[right]", "cache", "Warm up", "\n\n", "\t\t"]

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SYMBOLS = r"| ?[^\s\p{L}\p{N}]+"

QWEN = CONTRACTIONS + "|" + PREFIX + r"\p{L}+|\p{N}" + SYMBOLS + r"[\r\n]*" + SPACES
QWEN35 = CONTRACTIONS + "|" + PREFIX + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + SPACES
LLAMA3 = QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")
TEKKEN = rf"{PREFIX}{UPPER}*{LOWER}+|{PREFIX}{UPPER}+{LOWER}*|\p{{N}}{SYMBOLS}[\r\n/]*{SPACES}"
GPT_OSS = (
    rf"{PREFIX}{UPPER}*{LOWER}+{CONTRACTIONS}?|{PREFIX}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    rf"|\p{{N}}{{1,3}}{SYMBOLS}[\r\n/]*{SPACES}"
)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]


def token(content: str, *flags: str) -> Component:
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": 0, "content": content} | {name: name in flags for name in names}


def split(kind: str, pattern: str, behavior: str = "Isolated", invert: bool = False) -> Component:
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def byte_level(use_regex: bool = False, add_prefix_space: bool = False) -> Component:
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def by_regex(*patterns: str) -> list[Component]:
    return [*(split("Regex", pattern) for pattern in patterns), byte_level()]


def metaspace(scheme: str, splits: bool) -> Component:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}


def template(*names: str) -> Component:
    single = [{"Sequence" if name == "A" else "SpecialToken": {"id": name, "type_id": 0}} for name in names]
    specials = {name: {"id": name, "ids": [i + 1], "tokens": [name]} for i, name in enumerate(names) if name != "A"}
    return {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": specials}


PLAIN_TOKENS = [token(content, "special") for content in ADDED[:4]]
FLAGGED_TOKENS = [
    *PLAIN_TOKENS,
    token("[left]", "lstrip"),
    token("[right]", "rstrip"),
    token("cache", "single_word"),
    token("Warm up", "normalized", "lstrip", "rstrip"),
]
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
FALLBACK = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}


@dataclass
class Family:
    pre_tokenizers: list[Component]
    normalizers: list[Component] = field(default_factory=list)
    processors: list[Component] = field(default_factory=list)
    added: list[Component] = field(default_factory=lambda: PLAIN_TOKENS)
    model: Component = field(default_factory=dict)
    training: Component = field(default_factory=dict)  # what differs while it is trained

    @property
    def byte_level(self) -> bool:
        return any(component["type"] == "ByteLevel" for component in self.pre_tokenizers)

    def spec(self) -> Component:
        return {
            "added_tokens": self.added,
            "normalizer": {"type": "Sequence", "normalizers": self.normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": self.pre_tokenizers},
            "post_processor": {"type": "Sequence", "processors": self.processors},
            "model": {"type": "BPE", "vocab": {}, "merges": []} | self.model,
        }


FAMILIES = {
    "smollm": Family([{"type": "Digits", "individual_digits": True}, byte_level(use_regex=True)]),
    "qwen": Family(by_regex(QWEN), [{"type": "NFC"}]),
    "qwen35": Family([split("Regex", QWEN35, "Removed", invert=True), byte_level()], [{"type": "NFD"}]),
    "llama3": Family(by_regex(LLAMA3), [], [byte_level(), template("<s>", "A")], model={"ignore_merges": True}),
    "gpt-oss": Family(by_regex(GPT_OSS), model={"ignore_merges": True}),
    "tekken": Family(by_regex(TEKKEN)),
    "deepseek": Family(by_regex(*DEEPSEEK)),
    "gemma": Family(
        [split("String", " ", "MergedWithPrevious")],
        [MARK_SPACES],
        [template("<s>", "A")],
        [*PLAIN_TOKENS, token("\n"), token("\n\n"), token("\t\t"), token("▁▁")],
        FALLBACK,
        training={"pre_tokenizer": metaspace("never", splits=True)},
    ),
    "llama2": Family(
        [],
        [{"type": "Prepend", "prepend": "▁"}, MARK_SPACES],
        [template("<s>", "A", "</s>")],
        [token("<s>"), token("</s>", "normalized"), token("[right]", "rstrip")],
        FALLBACK,
    ),
    "mistral": Family([metaspace("first", splits=False)], model=FALLBACK),
    "flags": Family(
        [{"type": "Digits", "individual_digits": False}, byte_level(use_regex=True, add_prefix_space=True)],
        [{"type": "NFKC"}, {"type": "Lowercase"}],
        added=FLAGGED_TOKENS,
    ),
    "unknowns": Family([metaspace("always", splits=True)], [{"type": "NFKD"}], model={"unk_token": "<unk>"}),
    "behaviors": Family(
        [
            split("String", "ab", "Removed"),
            split("Regex", r"[=.]", "Contiguous"),
            split("Regex", r"\s|^e", "MergedWithNext"),
            split("Regex", r"[^ei]{1,3}", "MergedWithPrevious", invert=True),
        ],
        model={"unk_token": "<unk>", "fuse_unk": True},
    ),
}
