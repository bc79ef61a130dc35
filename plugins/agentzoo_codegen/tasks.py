"""A task: the tokens to write with, and the inputs and outputs that a program must match."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agentzoo import UsageError
from agentzoo_codegen import language
from agentzoo_codegen.examples import MAX_VARIABLES, is_name, read_examples
from agentzoo_codegen.language import PRINT, SPACE, SPELLINGS, VARIABLE

MAX_TOKENS, USUAL_TOKENS = 40, 9
# A target is tried on these, so that no look-alike passes. The first twelve measure closeness.
PROBES = [
    3,
    -2,
    7,
    1,
    12,
    -9,
    0,
    5,
    20,
    -5,
    2,
    47,
    *range(-12, 13),
    19,
    -23,
    64,
    -77,
    100,
    131,
    -256,
    499,
    1000,
    -997,
    7919,
    -65_537,
    10**6 + 3,
]


class Task(NamedTuple):
    variables: tuple[str, ...]
    inputs: np.ndarray
    outputs: np.ndarray
    vocabulary: np.ndarray
    #: How many tokens come before the expression.
    lead: int
    max_tokens: int

    def spell(self, codes: Iterable[int]) -> str:
        return "".join((*SPELLINGS, *self.variables)[code] for code in codes)

    def as_python(self, expressions: Sequence[str]) -> str:
        names = ", ".join(self.variables)
        functions = [f"def program_{n}({names}):\n    print({text})\n" for n, text in enumerate(expressions, 1)]
        main = 'if __name__ == "__main__":\n    program_1(*map(int, sys.argv[1:]))\n'
        return "\n\n".join(
            [f'"""Winning programs, shortest first. Arguments: {names}."""\n\nimport sys\n', *functions, main]
        )


def make_task(target: str | None = None, examples: str | None = None, max_tokens: int | None = None) -> Task:
    if target is not None and examples is not None:
        raise UsageError("Give either target or examples, not both.")
    if examples is not None:
        (variables, inputs, outputs), length = read_examples(Path(examples)), 0
    else:
        variables, codes = _parse("x+1" if target is None else str(target))
        (inputs, outputs), length = _sample(codes, len(variables)), len(codes)
    if target is None and examples is None:
        return Task(
            variables, inputs, outputs, np.array([PRINT, SPACE, VARIABLE, language.PLUS, 1]), 2, max_tokens or 5
        )
    vocabulary = np.array([*range(VARIABLE, VARIABLE + len(variables)), *range(PRINT)])
    return Task(variables, inputs, outputs, vocabulary, 0, max_tokens or max(length, USUAL_TOKENS))


def _parse(target: str) -> tuple[tuple[str, ...], np.ndarray]:
    words = re.findall(r"//|\*\*|[A-Za-z_]\w*|(?<=\d)\s+(?=\d)|\S", target[: 100 * MAX_TOKENS])
    variables = tuple(sorted(set(filter(is_name, words)))) or ("x",)
    if len(words) > MAX_TOKENS or len(variables) > MAX_VARIABLES:
        raise UsageError(f"A target has at most {MAX_TOKENS} tokens and {MAX_VARIABLES} variables.")
    known = (*SPELLINGS, *variables)
    codes = np.array([known.index(word) if word in known else PRINT for word in words], np.int64)
    if (place := language.first_mistake(codes)) is not None:
        fault = f"have {words[place]!r}" if place < len(words) else "end"
        raise UsageError(
            f"The target cannot {fault} after {''.join(words[:place])!r}: "
            "it takes variables, whole numbers, + - * // % and parentheses."
        )
    return variables, codes


def _sample(codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    shuffled = [np.concatenate([rng.permutation(PROBES[:12]), rng.permutation(PROBES[12:])]) for _ in range(width - 1)]
    inputs, stack = np.stack([PROBES, *shuffled], axis=1), np.zeros((len(codes) + 1, 4), np.int64)
    outputs = np.array([language.evaluate(codes, len(codes), row, stack) for row in inputs])
    defined = outputs != language.FAILED
    if defined.sum() < language.SAMPLED:
        raise UsageError("The target divides by zero, or grows past 10¹⁸, on nearly every input.")
    return inputs[defined], outputs[defined]
