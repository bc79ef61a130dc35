"""codegen-v0: a batch of programs being written."""

from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo.games import BatchedGames, Games, SingleGame, require_choice, require_number
from agentzoo_codegen import language
from agentzoo_codegen.tasks import MAX_TOKENS, make_task


class Codegen(Games):
    """Write, a token at a time, a program that prints the right integer for every input.

    The default task has the tokens `print`, space, `x`, `+` and `1`, five at most, and must print x + 1.
    In any other, `print ` is already written, and the tokens are the variables, the digits and `+ - * // % ( )`.

    ## Observation Space
    The tokens so far, each as its action plus one, then zeros.

    ## Action Space
    The next token, in the order above.

    ## Rewards
    +1 as soon as the program is right on every example, which terminates. So does a token that cannot lead
    to a valid program, and running out of tokens.

    ## Arguments
    - `target`: an expression such as `2*x+3`, which is tried on some fifty inputs, small and large.
    - `examples`: a CSV file of whole numbers: one or more input columns, and the output, last or named `output`.
    - `max_tokens`: by default 9, or the target's length if that is more.
    - `mask`: whether `info["action_mask"]` rules out the tokens that cannot lead to a valid program.
    """

    metadata = {
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 4,
        "metrics": ["solved", "tokens"],
        "harmless_args": ["target", "max_tokens", "mask"],
        "always_ends": True,
        "draws_chart": True,
    }

    def __init__(
        self,
        count: int,
        target: str | None = None,
        examples: str | None = None,
        max_tokens: int | None = None,
        mask: bool = True,
    ):
        super().__init__(count)
        if max_tokens is not None:
            require_number("max_tokens", max_tokens, 3 if target is None and examples is None else 1, MAX_TOKENS, True)
        require_choice("mask", mask, (True, False))
        self.task = task = make_task(target, examples, max_tokens)
        self._gives_masks = mask
        self.action_space = spaces.Discrete(len(task.vocabulary))
        self.observation_space = spaces.MultiDiscrete([len(task.vocabulary) + 1] * task.max_tokens)
        self.programs, self.written = (np.zeros((count, task.max_tokens), np.int64) for _ in range(2))
        self.lengths, self.solved = np.zeros(count, np.int64), np.zeros(count, bool)
        self.legal, self.records = np.zeros((count, len(task.vocabulary)), np.int8), np.zeros((count, 3))
        language.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        self.written[games], self.lengths[games], self.solved[games], self.records[games] = 0, 0, False, (-np.inf, 0, 0)
        language.KERNELS.run(language.mark_legal, *self._grammar(games))

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        self.written[games, self.lengths[games]] = actions[games] + 1
        judging = self.task.inputs, self.task.outputs, self.records, self.status
        language.KERNELS.run(language.write, *self._grammar(games), *judging, actions, rewards)
        self.solved |= rewards > 0

    def _grammar(self, games: np.ndarray) -> tuple[Any, ...]:
        return self.programs, self.lengths, self.task.vocabulary, self.task.lead, games, self.legal

    def observe(self, changed: np.ndarray) -> np.ndarray:
        return self.written.copy()

    def masks(self) -> np.ndarray | None:
        return self.legal.copy() if self._gives_masks else None

    def metrics(self) -> dict[str, np.ndarray]:
        return {"solved": self.solved.copy(), "tokens": self.lengths.copy()}

    def details(self, game: int) -> dict[str, Any]:
        return {"program": "print " * (not self.task.lead) + self.task.spell(self.programs[game, : self.lengths[game]])}

    def render(self, game: int, mode: str) -> Any:
        text = self.details(game)["program"] + "   (right)" * bool(self.solved[game])
        if mode == "ansi":
            return text + "\n"
        from agentzoo_codegen.chart import draw

        return draw(self.task, self.programs[game, self.task.lead : self.lengths[game]], text)


class CodegenEnv(SingleGame):
    rules = Codegen


class CodegenVectorEnv(BatchedGames):
    rules = Codegen
