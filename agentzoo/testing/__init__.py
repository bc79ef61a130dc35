"""The conformance checks that `agentzoo plugins check` runs, for a plugin's own tests."""

from agentzoo.testing.agents import check_agent
from agentzoo.testing.environments import check_environment
from agentzoo.testing.findings import Finding
from agentzoo.testing.plugins import assert_conforms, check_plugin

__all__ = ["Finding", "assert_conforms", "check_agent", "check_environment", "check_plugin"]
