"""Seeded texts that lean on every place where a tokenizer can go wrong."""

import random
import unicodedata
from collections.abc import Callable, Sequence

WORDS = (
    "the router sends each request to a replica whose cache is already warm and then proves that it was "
    "I you they we it token prefix engine block Paris NASA McDonald iPhone HTTPServer naïve café Straße "
    "İstanbul ǅungla привет Мир λόγος ΟΔΟΣ مرحبا שָׁלוֹם नमस्ते สวัสดี Việt internationalization"
)
CONTRACTIONS = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Re", "'\u017f", "'x", "\u2019s", "''"]
CODE = 'func if else return for x_1 i++ := == != => -> { } ( ) [] ; // /* */ # </div> <p> > </ \\n " ` $a .b 0x1F'
SPACES = [" ", " ", "  ", "   ", "\n", "\n\n", "\r\n", "\r", "\t", "\t\t", " \n", "\n ", " " * 40, "\n" * 35]
ODD_SPACES = "\x00\x0b\x0c\x1c\x1f\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u3000\ufeff\ufffd▁"
EMOJI = ["😀", "👍🏽", "👨\u200d👩\u200d👧", "🇯🇵", "❤\ufe0f", "1\ufe0f\u20e3", "🫠", "©", "→"]
CJK = "的一是不了人我在有他这中大来上国日本語のはをにカタナー・한국어가"
CJK += "\u1100\u1161\u11a8。、\uff0c\uff01「」𠮷\uf900\uff76\uff9e"
MARKS = "\u0300\u0301\u0302\u0308\u0316\u0323\u0327\u0338\u0344\u034f\u05b0\u093c\u0f73\u1dfb\u1df8\u20dd\u3099"
DIGITS = "0123456789" * 4 + "٣४²½Ⅷ\uff15.,-"


def some(rng: random.Random, pool: Sequence[str], most: int) -> str:
    return "".join(rng.choices(pool, k=rng.randint(1, most)))


def prose(rng: random.Random) -> str:
    endings = [""] * 40 + CONTRACTIONS + list(".,?!:/") + ["...", ".\n", "./\n/"]
    return " ".join(word + rng.choice(endings) for word in rng.choices(WORDS.split(), k=rng.randint(1, 8)))


def code(rng: random.Random) -> str:
    parts = rng.choices(CODE.split() + WORDS.split()[:20], k=rng.randint(1, 8))
    return rng.choice(["", "\t", "    "]) + "".join(part + rng.choice(["", "", " "]) for part in parts) + "\n"


def marks(rng: random.Random) -> str:
    # Some normalizers treat runs of more than 30 marks specially.
    return rng.choice("aeoAc<= \u212bかक") + some(rng, MARKS, rng.choice([1, 1, 2, 3, 3, 3, 70]))


def any_character(rng: random.Random) -> str:
    """Returns an assigned one: libraries differ about the very newest."""
    while True:
        char = chr(rng.randrange(rng.choice([0x250, 0x3400, 0x20000])))
        if unicodedata.category(char) not in ("Cn", "Cs"):
            return char


KINDS: list[Callable[[random.Random], str]] = [
    prose,
    prose,
    code,
    marks,
    lambda rng: some(rng, SPACES[:-2] * 6 + SPACES, 3),
    lambda rng: some(rng, ODD_SPACES + "  \n", 3),
    lambda rng: some(rng, EMOJI, 3),
    lambda rng: some(rng, CJK, 20),
    lambda rng: some(rng, DIGITS, 9),
    lambda rng: some(rng, "aaAb\u02b0中\u0301", 8),
    lambda rng: rng.choice(["a", "ab", "=", "the"]) * rng.randint(1, 40),
    lambda rng: "".join(any_character(rng) for _ in range(rng.randint(1, 4))),
]


def text(rng: random.Random, added: Sequence[str], parts: int) -> str:
    """Joins parts of every kind, with added tokens, whole and broken, among them."""
    out = []
    for _ in range(parts):
        if rng.random() < 0.2:
            token = rng.choice(added)
            out.append(rng.choice([token, token, token, token[:-1], token[1:]]))
        else:
            out.append(rng.choice(KINDS)(rng))
        out.append(rng.choice(["", "", "", " ", " ", "\n"]))
    return "".join(out)
