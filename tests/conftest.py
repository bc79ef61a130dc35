import json

import pytest
import support.small_envs  # noqa: F401 (registers them)
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from agentzoo.cli import main

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def zoo():
    """Runs a command line in this process and checks its exit status; `--json` output comes parsed."""

    def run(line, status=0):
        result = CliRunner().invoke(main, line, prog_name="agentzoo")
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output or "--debug" in line
        return json.loads(result.stdout) if "--json" in line and status == 0 else result

    return run
