"""Seeded Markdown and reasoning, so that every agent is sent the same text."""

import itertools
import random
from collections.abc import Iterator

WORDS = """the a of to and in that is for with when each after before so it we this then buffer
session worker journal socket request stream parser render cache index thread module error value
retry commit branch layout cursor window memory process handle reads writes keeps drops checks
returns builds flushes bounded stale partial ordered empty durable lazy shared naïve →""".split()
CODE = {
    "rust": "fn {a}_{n}({b}: &[u8]) -> Option<usize> {{\n    // {s}\n    {b}.len().checked_add({n})\n}}\n",
    "python": 'def {a}_{n}({b}: list[int]) -> int:\n    """{s}"""\n    return sum(x * {n} for x in {b})\n',
    "typescript": "export async function {a}{n}({b}: string) {{\n  // {s}\n  return await load({b}, {n});\n}}\n",
    "go": "func {a}{n}({b} []byte) (int, error) {{\n\t// {s}\n\treturn len({b}) + {n}, nil\n}}\n",
    "bash": '# {s}\nfor f in {a}/*.log; do\n  grep -c "{b}" "$f" | head -n {n}\ndone\n',
}
NOUNS = WORDS[19:42]


def phrase(rng: random.Random, low: int, high: int) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(low, high))).capitalize()


def paragraph(rng: random.Random) -> str:
    return " ".join(phrase(rng, 8, 18) + "." for _ in range(rng.randint(2, 5))) + "\n\n"


def section(rng: random.Random) -> Iterator[str]:
    def noun() -> str:
        return rng.choice(NOUNS)

    yield f"## {phrase(rng, 2, 5)}\n\n"
    yield f"**{phrase(rng, 2, 3)}** in `src/{noun()}.rs`: {paragraph(rng)}"
    ordered = rng.random() < 0.5
    yield "".join(f"{f'{i}.' if ordered else '-'} {phrase(rng, 5, 12)}\n" for i in range(1, 5)) + "\n"
    language = rng.choice(list(CODE))
    parts = (CODE[language].format(a=noun(), b=noun(), n=rng.randint(1, 999), s=phrase(rng, 4, 8)) for _ in range(4))
    yield f"```{language}\n" + "\n".join(parts) + "```\n\n"
    if rng.random() < 0.5:
        rows = (f"| `{noun()}` | {rng.randint(1, 9999)} | {phrase(rng, 3, 6)} |\n" for _ in range(4))
        yield "| Name | Count | Note |\n|---|---:|---|\n" + "".join(rows) + "\n"
    yield paragraph(rng)


def fill(blocks: Iterator[str], size: int, rng: random.Random) -> str:
    """Whole blocks while they fit (no fence is left open), then prose up to `size` bytes."""
    out = bytearray()
    for block in blocks:
        if len(out) + len(block.encode()) > size:
            break
        out += block.encode()
    while len(out) < size:
        out += paragraph(rng).encode()
    return out[:size].decode(errors="ignore")


def fragments(text: str) -> Iterator[str]:
    rng, at = random.Random(len(text)), 0
    while at < len(text):
        step = rng.randint(4, 16)
        yield text[at : at + step]
        at += step


def markdown(rng: random.Random, size: int) -> str:
    return fill(itertools.chain.from_iterable(section(rng) for _ in itertools.count()), size, rng)


def reasoning(rng: random.Random, size: int) -> str:
    return fill(iter(()), size, rng)
