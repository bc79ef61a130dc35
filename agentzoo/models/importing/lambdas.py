"""A Lambda layer, rewritten as the stock layers that compute the same."""

import base64
from typing import Any

from agentzoo.formats.bytecode import evaluate
from agentzoo.formats.keras_calls import plain, untuple
from agentzoo.formats.marshalled import read_code
from agentzoo.models.importing.arithmetic import Arithmetic, Tensor


def add_lambda(arithmetic: Arithmetic, config: dict[str, Any], inputs: list[Tensor]) -> Tensor:
    """Raises ValueError, with the reason, unless the stored code is plain arithmetic."""
    text, defaults, closure = _stored_function(config)
    code = read_code(_decoded(text))
    variables = {
        name: value for name, value in zip(code.free, map(plain, closure), strict=False) if not isinstance(value, dict)
    }
    variables |= zip(code.parameters[::-1], map(plain, defaults[::-1]), strict=False)
    variables |= {name: plain(value) for name, value in (config.get("arguments") or {}).items()}
    variables[code.parameters[0]] = inputs if len(inputs) > 1 else inputs[0]
    result = evaluate(code, variables, arithmetic.apply)
    if not isinstance(result, Tensor):
        raise ValueError("it does not return one tensor")
    return result


def _stored_function(config: dict[str, Any]) -> tuple[str, list[Any], list[Any]]:
    """Its code, the defaults of its parameters, and the values in its closure."""
    function = untuple(config.get("function", config.get("mode")))  # `mode` in Keras 1's Merge
    if isinstance(function, dict) and isinstance(function.get("config"), dict):
        function = [untuple(function["config"].get(key)) for key in ("code", "defaults", "closure")]
    text, defaults, closure = function if isinstance(function, list) else (function, None, None)
    return str(text), defaults or [], closure or []


def _decoded(text: str) -> bytes:
    """Up to Keras 2.1 the bytes were stored as they are, and have zeros among them. Since then it is base64."""
    return base64.b64decode(text) if text.endswith("\n") and "\0" not in text else text.encode("latin-1", "replace")
