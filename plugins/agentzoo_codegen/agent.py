"""A Q-network that learns which tokens lead to programs worth keeping, and samples by that."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

import agentzoo
from agentzoo.games import PLAYING
from agentzoo.learning import Batch
from agentzoo_codegen import language
from agentzoo_codegen.archive import Archive
from agentzoo_codegen.enumeration import enumerate_programs, not_codegen, task_of
from agentzoo_codegen.env import Codegen

FIRST_PROGRAMS, ROUNDS_TO_DOUBLE = 32, 8
#: Rounds that it goes on for after its first win, in case there is a shorter one.
PATIENCE = 12
MIN_ENUMERATION_SECONDS = 1.0


class CodegenSettings(agentzoo.DQNSettings, kw_only=True):
    near_misses: Annotated[int, agentzoo.setting("Nearest misses kept in replay until there is a win.", ge=1)] = 128
    fading: Annotated[float, agentzoo.setting("Closeness that a near miss loses in each round.", ge=0)] = 0.01
    baseline: Annotated[bool, agentzoo.setting("After training, give plain enumeration the same time.")] = True


class CodegenAgent(agentzoo.DQNAgent):
    """Searches for a program by learning from its wins and nearest misses, which it keeps in replay."""

    Settings = CodegenSettings
    defaults = {
        "hidden": (64,),
        "num_envs": 1024,
        "batch_size": 256,
        "updates": 4,
        "learning_rate": 3e-3,
        "temperature": 0.2,
        "buffer_size": 10_000,
    }
    misfit = staticmethod(not_codegen)

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        self._archive = Archive(len(observation_space.nvec), self.settings.near_misses, self.settings.fading)
        self._one_hot = np.eye(action_space.n + 1, dtype=np.float32)
        self._counts = {"rounds": 0, "since_win": 0}
        self._search: dict[str, str] = {}

    def observe(self, state: Any, action: Any, reward: float, next_state: Any, *outcome: Any) -> None:
        super().observe(state, action, reward, next_state, *outcome)
        if reward > 0:
            self._archive.add_wins(next_state[None])

    @property
    def plays_in_batches(self) -> bool:
        return self.evaluating  # otherwise `observe` has to see the wins

    def environments(self, run: Any) -> Any:
        return run.environment.make_native_batch(self.settings.num_envs)

    @contextlib.contextmanager
    def collecting(self, run: Any) -> Iterator[Any]:
        with super().collecting(run) as envs:
            yield envs
        self._conclude(run, envs.games)

    def iterate(self, run: Any, source: Any) -> bool:
        """Write a round of programs, and learn from those worth keeping."""
        games, archive, counts = source.games, self._archive, self._counts
        size = int(min(FIRST_PROGRAMS * 2 ** min(counts["rounds"] / ROUNDS_TO_DOUBLE, 20), source.num_envs))
        source.reset(options={"reset_mask": np.arange(source.num_envs) < size})
        self._write(games)
        programs, solved, tokens = games.written[:size], games.solved[:size], int(games.lengths[0])
        # The first program is the greedy one. It alone goes to the log, which would otherwise get millions.
        greedy = agentzoo.Episode(float(solved[0]), tokens, False, {"solved": float(solved[0]), "tokens": tokens})
        run.count(int(games.lengths[:size].sum()), [greedy], unlogged=size - 1)
        archive.add_wins(programs[solved])
        archive.add_misses(programs, games.records[:size], games.task.lead)
        counts["rounds"] += 1
        counts["since_win"] += len(archive.wins) > 0
        if counts["since_win"] > PATIENCE and solved[0] and tokens == np.count_nonzero(archive.wins[0]):
            return True
        # A token is worth 1 on the way to a program in replay, and 0 on the way to any other.
        if len(kept := archive.wins[:1] if len(archive.wins) else archive.misses):
            self.update(self._batch(kept, programs[~solved]), self.settings.updates)
        return False

    def _conclude(self, run: agentzoo.Run, games: Codegen) -> None:
        if expressions := self._expressions():
            with agentzoo.atomic(run.folder.path / "programs.py") as scratch:
                scratch.write_text(games.task.as_python(expressions), encoding="utf-8")
            self._search["saved"] = str(run.folder.path / "programs.py")
        self._search["learner"] = f"{run.tally.episodes:,} programs in {run.seconds:.2f} s"
        if self.settings.baseline and not run.interrupted:
            seconds = max(run.seconds, MIN_ENUMERATION_SECONDS)
            with run.untimed():
                self._search["enumeration"] = enumerate_programs(games.task, seconds).summary

    def _write(self, games: Codegen) -> None:
        """Play every begun game to its end: the first greedily, the rest by Boltzmann sampling."""
        actions, rewards = np.zeros(len(games.status), np.int64), np.zeros(len(games.status))
        habits = _habits(games.task.vocabulary)
        while len(playing := np.flatnonzero(games.status == PLAYING)):
            written, last = games.written[playing], games.written[playing, games.lengths[playing] - 1]
            values = np.where(games.legal[playing], self.network(self._encode(written)), -np.inf)
            weights = np.exp((values - values.max(axis=1, keepdims=True)) / self.settings.temperature) * habits[last]
            totals = weights.cumsum(axis=1)
            actions[playing] = (totals > self.rng.random((len(playing), 1)) * totals[:, -1:]).argmax(axis=1)
            if playing[0] == 0:
                actions[0] = values[0].argmax()
            games.move(playing, actions, rewards)

    def _encode(self, programs: np.ndarray) -> np.ndarray:
        return self._one_hot.take(programs, axis=0).reshape(len(programs), -1)

    def _batch(self, kept: np.ndarray, others: np.ndarray) -> Batch:
        rows = self.settings.batch_size * self.settings.updates
        is_kept = (np.arange(rows) % 2 == 0) | (len(others) == 0)
        pool = np.concatenate([kept, others])
        chosen = pool[
            np.where(
                is_kept, self.rng.integers(len(kept), size=rows), -1 - self.rng.integers(max(len(others), 1), size=rows)
            )
        ]
        places = self.rng.integers(np.count_nonzero(chosen, axis=1))
        before = chosen * (np.arange(chosen.shape[1]) < places[:, None])
        return Batch.of_targets(self._encode(before), chosen[np.arange(rows), places] - 1, is_kept.astype(np.float32))

    def _expressions(self) -> list[str]:
        task = task_of(self)
        return [task.spell(task.vocabulary[win[win > 0] - 1][task.lead :]) for win in self._archive.wins]

    def report(self) -> dict[str, Any]:
        found = self._expressions()
        shortest = f"print({found[0]})" if found else "none was found"
        return {"shortest_program": shortest, "winning_programs": len(found), **self._search}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"archive": self._archive.get_state(), "search": self._counts}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._archive.set_state(state["archive"])
        self._counts = state["search"]


def _habits(vocabulary: np.ndarray) -> np.ndarray:
    """A hand-written weight for each token after each other, or after none, lest ten digits crowd out the rest."""
    is_digit, is_operator = vocabulary < language.PLUS, (vocabulary >= language.PLUS) & (vocabulary <= language.OPEN)
    habits = np.tile(np.where(is_digit, 0.15, 1.0), (len(vocabulary) + 1, 1))
    habits[:, vocabulary == language.OPEN], habits[:, vocabulary == language.CLOSE] = 0.4, 3
    habits[np.ix_(np.r_[False, is_digit], is_digit)] = 0.05
    habits[np.ix_(np.r_[True, is_operator], vocabulary == language.MINUS)] = 0.1
    return habits
