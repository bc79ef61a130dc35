"""The grammar and meaning of integer expressions, as kernels. Nothing is ever handed to Python to run."""

import math

import numpy as np

from agentzoo.games import TERMINATED
from agentzoo.kernels import Kernels

# Codes of tokens: the ten digits, these, and then the variables.
PLUS, MINUS, TIMES, DIVIDE, MODULO, OPEN, CLOSE, PRINT, SPACE, VARIABLE = range(10, 20)
SPELLINGS = (*"0123456789+-*", "//", *"%()", "print", " ")
#: A program whose numbers grow past this fails, like one that divides by zero.
LARGEST = 10**18
FAILED = -2 * LARGEST
#: Closeness is measured on this many of the examples.
SAMPLED = 12
# Columns of a stack frame: the sum so far, the product being built, and how the next operand joins that.
SUM, PRODUCT, JOIN, SIGN = range(4)
# Columns of a game's record of its best complete beginning.
CLOSENESS, BEST_LENGTH, FINGERPRINT = range(3)


def _ends_operand(code: int) -> bool:
    return code < PLUS or code == CLOSE or code >= VARIABLE


def _depth(program: np.ndarray, length: int) -> int:
    depth = 0
    for place in range(length):
        depth += int(program[place] == OPEN) - int(program[place] == CLOSE)
    return depth


def is_complete(program: np.ndarray, length: int) -> bool:
    return length > 0 and _ends_operand(program[length - 1]) and _depth(program, length) == 0


def may_follow(program: np.ndarray, length: int, depth: int, code: int, limit: int) -> bool:
    """Whether the expression can take this token next and still be complete within `limit` tokens."""
    spare = limit - length - depth - 1
    if code in (PRINT, SPACE):
        return False
    if length == 0 or not _ends_operand(program[length - 1]):
        return spare >= (2 if code == OPEN else 1 if code == MINUS else 0) and (
            code in (OPEN, MINUS) or _ends_operand(code) and code != CLOSE
        )
    if code < PLUS:
        leading_zero = program[length - 1] == 0 and (length == 1 or program[length - 2] >= PLUS)
        return program[length - 1] < PLUS and not leading_zero and spare >= 0
    return depth > 0 if code == CLOSE else code <= MODULO and spare >= 1


def first_mistake(program: np.ndarray) -> int | None:
    """The place of the first token that cannot be there, or the length if more must follow; None if it is sound."""
    for place, code in enumerate(program.tolist()):
        if not may_follow(program, place, _depth(program, place), code, 3 * len(program) + 3):
            return place
    return None if is_complete(program, len(program)) else len(program)


def _join(frame: np.ndarray, operand: int) -> bool:
    operand *= frame[SIGN]
    if frame[JOIN] == TIMES:
        if abs(float(frame[PRODUCT]) * operand) > LARGEST:
            return False
        frame[PRODUCT] *= operand
    elif operand == 0:
        return False
    else:
        frame[PRODUCT] = frame[PRODUCT] // operand if frame[JOIN] == DIVIDE else frame[PRODUCT] % operand
    frame[SIGN] = 1
    return True


def evaluate(program: np.ndarray, length: int, inputs: np.ndarray, stack: np.ndarray) -> int:
    """The value that Python would give a complete expression, or FAILED."""
    depth, number, subtracting = 0, 0, 0  # a bit of `subtracting` for each depth
    stack[0, SUM], stack[0, PRODUCT], stack[0, JOIN], stack[0, SIGN] = 0, 1, TIMES, 1
    for place in range(length + 1):
        code = program[place] if place < length else CLOSE
        if code < PLUS:
            if number > LARGEST // 10:
                return FAILED
            number = 10 * number + code
            if place + 1 < length and program[place + 1] < PLUS:
                continue
            operand, number = number, 0
        elif code >= VARIABLE:
            operand = inputs[code - VARIABLE]
        elif code == OPEN:
            depth += 1
            stack[depth, SUM], stack[depth, PRODUCT], stack[depth, JOIN], stack[depth, SIGN] = 0, 1, TIMES, 1
            continue
        elif code == MINUS and (place == 0 or not _ends_operand(program[place - 1])):
            stack[depth, SIGN] *= -1
            continue
        elif TIMES <= code <= MODULO:
            stack[depth, JOIN] = code
            continue
        else:  # a term ends
            operand = stack[depth, SUM] + stack[depth, PRODUCT] * (1 - 2 * (subtracting >> depth & 1))
            subtracting = subtracting & ~(1 << depth) | int(code == MINUS) << depth
            if abs(operand) > LARGEST:
                return FAILED
            if place == length:
                return operand
            if code != CLOSE:
                stack[depth, SUM], stack[depth, PRODUCT], stack[depth, JOIN] = operand, 1, TIMES
                continue
            depth -= 1
        if not _join(stack[depth], operand):
            return FAILED
    return FAILED


def is_right(program: np.ndarray, length: int, inputs: np.ndarray, outputs: np.ndarray, stack: np.ndarray) -> bool:
    for example in range(len(outputs)):  # noqa: SIM110 (Numba has no generators in all())
        if evaluate(program, length, inputs[example], stack) != outputs[example]:
            return False
    return True


def _judge(
    program: np.ndarray, length: int, inputs: np.ndarray, outputs: np.ndarray, stack: np.ndarray, record: np.ndarray
) -> bool:
    """Whether it wins. Closeness is minus the mean logarithm of its errors, and of how those vary."""
    count, errors, changes, fingerprint, previous = min(len(outputs), SAMPLED), 1.0, 1.0, 0, 0.0
    for example in range(count):
        value = evaluate(program, length, inputs[example], stack)
        if value == FAILED:
            return False
        error = float(value - outputs[example])
        errors *= 1 + abs(error)
        changes *= 1 + abs(error - previous) * (example > 0)
        fingerprint, previous = (fingerprint * 8191 + int(value) % 1_000_003) % (1 << 48), error
    closeness = -(math.log(errors) + math.log(changes)) / (2 * count)
    if closeness > record[CLOSENESS]:
        record[CLOSENESS], record[BEST_LENGTH], record[FINGERPRINT] = closeness, length, fingerprint
    return errors == 1 and is_right(program, length, inputs, outputs, stack)


def mark_legal(
    programs: np.ndarray, lengths: np.ndarray, vocabulary: np.ndarray, lead: int, games: np.ndarray, masks: np.ndarray
) -> None:
    """`lead` is 2 where the program's first tokens, print and the space, are the agent's to write; else 0."""
    for game in games:
        expression, length = programs[game, lead:], lengths[game] - lead
        depth = _depth(expression, length)
        for action in range(len(vocabulary)):
            if length < 0:
                masks[game, action] = vocabulary[action] == PRINT + lengths[game]
            else:
                masks[game, action] = may_follow(expression, length, depth, vocabulary[action], len(expression))


def write(
    programs: np.ndarray,
    lengths: np.ndarray,
    vocabulary: np.ndarray,
    lead: int,
    games: np.ndarray,
    masks: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    records: np.ndarray,
    status: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
) -> None:
    stack = np.zeros((programs.shape[1] + 1, 4), np.int64)
    for game in games:
        programs[game, lengths[game]] = vocabulary[actions[game]]
        lengths[game] += 1
        expression, length = programs[game, lead:], lengths[game] - lead
        if not masks[game, actions[game]]:
            status[game] = TERMINATED
        elif is_complete(expression, length) and _judge(expression, length, inputs, outputs, stack, records[game]):
            status[game], rewards[game] = TERMINATED, 1.0
    mark_legal(programs, lengths, vocabulary, lead, games, masks)
    for game in games:
        if not masks[game].any():
            status[game] = TERMINATED


def try_next(
    program: np.ndarray,
    choices: np.ndarray,
    vocabulary: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Go on through expressions as long as `program` until one is right, none is left, or `counts[1]` is reached.

    `counts` holds how many were tried, that limit, and the place being varied, which ends at −1.
    """
    stack, place = np.zeros((len(program) + 1, 4), np.int64), counts[2]
    found = False
    while place >= 0 and counts[0] < counts[1] and not found:
        choices[place] += 1
        if choices[place] == len(vocabulary):
            choices[place] = -1
            place -= 1
        elif may_follow(program, place, _depth(program, place), vocabulary[choices[place]], len(program)):
            program[place] = vocabulary[choices[place]]
            if place + 1 < len(program):
                place += 1
            else:
                counts[0] += 1
                found = is_right(program, len(program), inputs, outputs, stack)
    counts[2] = place
    return found


KERNELS = Kernels(
    [mark_legal, write, try_next],
    helpers=[_ends_operand, _depth, is_complete, may_follow, _join, evaluate, is_right, _judge, mark_legal],
)
