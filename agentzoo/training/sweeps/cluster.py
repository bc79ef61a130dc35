"""Running trials on Ray Tune."""

import contextlib
import logging
import math
import os
import secrets
import signal
import site
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from agentzoo.errors import UsageError, ZooError, describe
from agentzoo.files import no_room_in
from agentzoo.signals import handling
from agentzoo.training.sweeps.trials import Sweep, read_outcome, run_trial, trial_folder, write_outcome

#: Early stopping leaves a trial alone for this share of its budget, and until this many others have got as far.
GRACE, LEAST_TO_COMPARE = 0.3, 3
RETRIES = 3
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}
# Ray listens on every interface unless it is told that it cannot be part of a cluster.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}


#: Where Python looks for the home folder.
HOME = "USERPROFILE" if os.name == "nt" else "HOME"
#: Whether Ray, which reads `PRIVATE` as it is imported, was imported under it.
_imported_privately = False


@contextlib.contextmanager
def home_with_a_cluster_file() -> Iterator[dict[str, str]]:
    """Variables to start Ray under. It asks cloud metadata hosts where it runs, even with usage statistics off, unless
    a cluster file in the home folder tells it.
    """
    with tempfile.TemporaryDirectory(prefix="agentzoo-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield {HOME: home, "PYTHONUSERBASE": site.getuserbase(), "AGENTZOO_USER_HOME": str(Path.home())}


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Ray, on a cluster of our own that only this machine and this process can use, or on the one at `address`."""
    global _imported_privately
    if "ray" not in sys.modules:
        _imported_privately = not address
    private = {} if address else PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with mock.patch.dict(os.environ, QUIET | private), warnings.catch_warnings(action="ignore"):
        try:
            import ray
            import ray.tune
        except ImportError as error:
            raise ZooError("sweep needs Ray: pip install 'ray[tune]' (agentzoo's ray extra)") from error
        if ray.is_initialized():
            if address:
                raise UsageError("This process is already connected to Ray, so give no address.")
            yield ray
            return
        if private and sys.platform == "linux" and not _imported_privately:  # elsewhere it is private anyway
            raise UsageError("Ray was imported before the sweep could keep it private: call ray.init() yourself first.")
        own = {} if address else {"include_dashboard": False, "object_store_memory": 100 << 20, "num_gpus": 0}
        with home_with_a_cluster_file() as variables:
            try:
                # Ray puts in a handler of its own for SIGTERM, which would exit with another status.
                with (
                    mock.patch.dict(os.environ, variables),
                    handling([signal.SIGTERM], signal.getsignal(signal.SIGTERM)),
                ):
                    ray.init(address or "local", logging_level=logging.CRITICAL, log_to_driver=False, **own)
            except Exception as error:  # Ray raises plain ones too
                what = f"join {address}" if address else "start Ray"
                raise ZooError(f"Could not {what} ({describe(error)}).") from error
            try:
                yield ray
            finally:
                ray.shutdown()


def run_trials(
    ray: Any, sweep: Sweep, out: Path, trials: list[tuple[int, int]], threads: int, on_end: Callable[[Any], None]
) -> None:
    """Tune's own files are thrown away: the runs' folders hold all that a resume needs, with no pickle."""
    tune, here = ray.tune, Path.cwd()
    if threads > (most := max(node["Resources"].get("CPU", 0) for node in ray.nodes())):
        raise UsageError(f"--threads {threads} is more than the {most:g} cores of the largest node.")

    def trial(config: dict[str, Any]) -> None:
        from ray import tune

        if home := os.environ.get("AGENTZOO_USER_HOME"):
            os.environ[HOME] = home
        with contextlib.suppress(OSError):
            os.chdir(here)  # for the user's relative paths
        tune.report({"share": 0, "score": -math.inf})  # the stopping rule fails on a trial that ends with no report
        run_trial(
            sweep, out, config["trial"], threads, lambda share, score: tune.report({"share": share, "score": score})
        )

    no_room: list[str] = []

    def close(trial: Any, status: Any, error: str | None = None) -> None:
        if error and no_room_in(error):
            no_room.append(error)  # a full disk says nothing of a run's settings, so it waits for a resume
            return
        outcome = read_outcome(folder := trial_folder(out, *trial.config["trial"]))
        if outcome.status == "running":
            outcome.status, outcome.error = status, error and sweep.redacted(error)
            write_outcome(folder, outcome)
        on_end(tuple(trial.config["trial"]))

    class Watch(tune.Callback):  # type: ignore[name-defined]
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            close(trial, "stopped")

        def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            close(trial, "failed", str(trial.get_error() or "Its worker kept dying.").strip().splitlines()[-1])

    rule = stopping_rule(tune)
    with tempfile.TemporaryDirectory(prefix=".ray-", dir=out) as scratch:
        tune.Tuner(
            tune.with_resources(trial, {"cpu": threads}),
            param_space={"trial": tune.grid_search(trials)},
            tune_config=tune.TuneConfig(scheduler=rule if sweep.early_stop else None, reuse_actors=True),
            run_config=tune.RunConfig(
                storage_path=scratch, failure_config=tune.FailureConfig(RETRIES), callbacks=[Watch()], verbose=0
            ),
        ).fit()
    if no_room:
        raise ZooError(f"{len(no_room)} of the runs could not be written. {no_room[0]}")


def stopping_rule(tune: Any) -> Any:
    """With a finite time slice, Ray pauses a trial that it cannot judge yet, and starts it up again later."""
    return tune.schedulers.MedianStoppingRule("share", "score", "max", GRACE, LEAST_TO_COMPARE, min_time_slice=math.inf)
