"""Settings read and changed as attributes, as in `agent.gamma = 0.9`."""

import numbers
from typing import Any, ClassVar

from agentzoo import settings as settings_module
from agentzoo.errors import UsageError

#: What tutorials assign to, and what that is called here.
OTHER_NAMES = {
    "epsilon_min": "epsilon_final",
    "min_epsilon": "epsilon_final",
    "epsilon_decay": "epsilon_fraction (or assign to epsilon as you go)",
    "lr": "learning_rate",
    "discount": "gamma",
    "discount_factor": "gamma",
    "memory_size": "buffer_size",
}


class SettingsAsAttributes:
    #: Besides the network's structure, the settings that are built into something.
    built_in: ClassVar[frozenset[str]] = frozenset()
    settings: Any
    user_settings: set[str]

    def __getattr__(self, name: str) -> Any:
        if name in getattr(vars(self).get("settings"), "__struct_fields__", ()) and not hasattr(type(self), name):
            return getattr(self.settings, name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or hasattr(type(self), name) or not self._take_setting(name, value):
            super().__setattr__(name, value)

    def _take_setting(self, name: str, value: Any) -> bool:
        """False where the name is a subclass's own, such as a list that it calls `history`."""
        if name in OTHER_NAMES and type(self).__module__.startswith("agentzoo"):
            raise UsageError(f"{type(self).__name__} has no {name}: use {OTHER_NAMES[name]}.")
        field = settings_module.fields(self.settings.__class__).get(name) if "origin" in vars(self) else None
        if field is None:
            return False
        try:
            checked = settings_module.convert(field, value)
        except UsageError:
            current = getattr(self.settings, name)
            if any(isinstance(value, kind) and isinstance(current, kind) for kind in (numbers.Real, str)):
                raise
            return False
        if (field.scope == "structure" or name in self.built_in) and checked != getattr(self.settings, name):
            raise UsageError(f"{name} is fixed once an agent is made: give it to {type(self).__name__}(...).")
        setattr(self.settings, name, checked)
        self.user_settings.add(name)
        return True
