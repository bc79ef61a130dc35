"""What a Lambda computes, read from its bytecode without running it.

Only straight-line code is followed, and each call in it is handed over by name.
"""

from collections.abc import Callable, Iterator
from typing import Any

from agentzoo.formats.marshalled import Code

Apply = Callable[[str, list[Any], dict[str, Any]], Any]

# The opcodes that matter, in each numbering that CPython has had. "skip" has no bearing on values.
_UP_TO_3_12 = {
    **{9: "skip", 11: "negative", 25: "getitem", 83: "return", 92: "unpack", 100: "constant", 102: "tuple"},
    **{103: "tuple", 106: "attribute", 116: "global", 124: "load", 125: "store", 133: "slice", 160: "attribute"},
    162: "extend",
}
_UP_TO_3_10 = _UP_TO_3_12 | {
    **{20: "multiply", 21: "classic_divide", 23: "add", 24: "subtract", 27: "divide", 29: "divide", 55: "add"},
    **{56: "subtract", 57: "multiply", 131: "call", 136: "free", 141: "call_keywords", 161: "call"},
    2: "swap",
}
_FROM_3_11 = _UP_TO_3_12 | {
    **dict.fromkeys((0, 2, 149, 151, 166), "skip"),
    **{122: "binary", 137: "load", 171: "call", 172: "keywords"},
}
_FROM_3_13 = {
    **dict.fromkeys((0, 30, 34, 62, 149), "skip"),
    **{5: "getitem", 36: "return", 42: "negative", 45: "binary", 47: "tuple", 50: "slice", 52: "tuple", 53: "call"},
    **{57: "call_keywords", 81: "extend", 82: "attribute", 83: "constant", 84: "load", 85: "load", 88: "load load"},
    **{91: "global", 110: "store", 111: "store load", 112: "store store", 117: "unpack"},
}
_FROM_3_14 = {
    **dict.fromkeys((0, 27, 33, 60, 128), "skip"),
    **{35: "return", 41: "negative", 44: "binary", 46: "tuple", 49: "slice", 51: "tuple", 52: "call"},
    **{55: "call_keywords", 79: "extend", 80: "attribute", 82: "constant", 83: "load", 84: "load", 86: "load"},
    **{87: "load load", 89: "load load", 92: "global", 94: "integer", 112: "store", 113: "store load"},
    **{114: "store store", 119: "unpack"},
}
#: By the opcode that returns, with which all code ends.
_WITH_CACHES = {83: _FROM_3_11, 36: _FROM_3_13, 35: _FROM_3_14}
_OPERATORS = {0: "add", 5: "multiply", 10: "subtract", 11: "divide"}
_OPERATORS |= {number + 13: name for number, name in _OPERATORS.items()} | {26: "getitem"}  # in place; indexing
_FIRST_WITH_ARGUMENT = 90


def _instructions(code: Code) -> Iterator[tuple[str | None, int]]:
    data = code.instructions
    if not code.has_caches and data[-1]:  # up to 3.5: no argument, or one of two bytes
        stream = iter(data)
        for opcode in stream:
            argument = next(stream) + 256 * next(stream) if opcode >= _FIRST_WITH_ARGUMENT else 0
            yield None if opcode == 141 else _UP_TO_3_10.get(opcode), argument  # 141 was then a call with **
        return
    table = _WITH_CACHES.get(data[-2], {}) if code.has_caches else _UP_TO_3_10
    for at in range(0, len(data), 2):
        name, argument = table.get(data[at]), data[at + 1]
        # A flag took the lowest bit: of a global's number in 3.11, and of an attribute's in 3.12.
        if code.has_caches and (name == "global" or name == "attribute" and _has_nine_caches(data, at)):
            argument >>= 1
        if name and " " in name:
            yield from zip(name.split(), divmod(argument, 16), strict=True)
        else:
            yield name, argument


def _has_nine_caches(data: bytes, at: int) -> bool:
    """Python 3.11's LOAD_METHOD has ten, and its LOAD_ATTR four."""
    return not any(data[at + 2 : at + 20]) and data[at + 20] != 0


def evaluate(code: Code, variables: dict[str, Any], apply: Apply) -> Any:
    """The function's result. A global, or a variable with no value, stands as its dotted name."""
    stack: list[Any] = []
    keywords: tuple[str, ...] = ()

    def pop(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    for name, argument in _instructions(code):
        match name := _OPERATORS.get(argument) if name == "binary" else name:
            case "skip":
                pass
            case "return":
                return stack.pop()
            case "constant" | "integer":
                stack.append(code.constants[argument] if name == "constant" else argument)
            case "load" | "free":
                variable = (code.variables if name == "load" else code.free)[argument]
                stack.append(variables.get(variable, variable))
            case "store":
                variables[code.variables[argument]] = stack.pop()
            case "global":
                stack.append(code.names[argument])
            case "attribute" if isinstance(stack[-1], str) and stack[-1] != "self":
                stack[-1] += f".{code.names[argument]}"
            case "tuple":
                stack.append(pop(argument))
            case "extend":
                stack.append([item for part in pop(2) for item in part])
            case "unpack" if isinstance(stack[-1], list) and len(stack[-1]) == argument:
                stack += stack.pop()[::-1]
            case "swap":
                stack += pop(2)[::-1]
            case "slice":
                stack.append(slice(*pop(argument)))
            case "negative":
                stack.append(apply(name, pop(1), {}))
            case "add" | "subtract" | "multiply" | "divide" | "getitem":
                stack.append(apply(name, pop(2), {}))
            case "classic_divide" if not all(isinstance(side, int) for side in stack[-2:]):
                stack.append(apply("divide", pop(2), {}))
            case "keywords":
                keywords = code.constants[argument]
            case "call" | "call_keywords":
                keywords = stack.pop() if name == "call_keywords" else keywords
                pairs, count = divmod(argument, 256)  # up to 3.5 each keyword was pushed before its value
                named = pop(2 * pairs)
                kwargs = dict(zip([*named[::2], *keywords], [*named[1::2], *pop(len(keywords))], strict=True))
                function, *args = pop(count - len(keywords) + 1)
                stack.append(apply(str(function), args, kwargs))
                keywords = ()
            case _:
                break
    raise ValueError("it is more than plain arithmetic")
