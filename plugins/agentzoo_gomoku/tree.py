"""PUCT search with proofs, as kernels over a batch of trees. The network is asked between `descend` and `expand`.

A node's values and proof are those of the player who moved into it. The root is node 0.
"""

import math

import numpy as np

from agentzoo.kernels import Kernels
from agentzoo_gomoku import board
from agentzoo_gomoku.board import EMPTY, NO_MOVE, OWN, STONE, change, forced_win, is_near_a_stone, survey, threat
from agentzoo_gomoku.patterns import MAKES_FOUR, UNSTOPPABLE

# Columns of `nodes`, and of `sums`. The root's MOVE holds how many nodes are in use.
MOVE, PARENT, FIRST, CHILDREN, VISITS, PROOF = range(6)
PRIOR, TOTAL = range(2)
UNPROVEN, WON, LOST, DRAWN = range(4)
AWAITING = -1  # in CHILDREN, while the network is being asked
WIDTH, ROOT_WIDTH = 20, 48
EXPLORATION, FIRST_VISIT_DOUBT = 1.5, 0.2
LEAF_BUDGET = 40


def plant(
    boards: np.ndarray, empty: np.ndarray, cells: np.ndarray, positions: np.ndarray, nodes: np.ndarray, sums: np.ndarray
) -> None:
    for game in range(len(boards)):
        board.set_up(boards[game], empty, cells, positions[game])
        nodes[game, 0, :], sums[game, 0, :] = 0, 0.0
        nodes[game, 0, MOVE], nodes[game, 0, PARENT] = 1, -1


def _add_child(nodes: np.ndarray, sums: np.ndarray, parent: int, cell: int, prior: float) -> int:
    child = nodes[0, MOVE]
    nodes[0, MOVE] += 1
    nodes[child, :] = 0
    nodes[child, MOVE], nodes[child, PARENT], sums[child, PRIOR], sums[child, TOTAL] = cell, parent, prior, 0.0
    if nodes[parent, CHILDREN] <= 0:
        nodes[parent, FIRST], nodes[parent, CHILDREN] = child, 0
    nodes[parent, CHILDREN] += 1
    return child


def _back_up(nodes: np.ndarray, sums: np.ndarray, node: int, value: float) -> None:
    """Each node on the way was counted as a loss on the way down, which keeps a batch's leaves apart."""
    while node >= 0:
        sums[node, TOTAL] += value + 1
        parent = nodes[node, PARENT]
        if parent >= 0 and nodes[node, PROOF] == WON:
            nodes[parent, PROOF] = LOST
        elif parent >= 0 and nodes[node, PROOF] == LOST:
            first, lost = nodes[parent, FIRST], 0
            for sibling in range(first, first + nodes[parent, CHILDREN]):
                lost += nodes[sibling, PROOF] == LOST
            if lost == nodes[parent, CHILDREN]:
                nodes[parent, PROOF] = WON
        node, value = parent, -value


def _pick(nodes: np.ndarray, sums: np.ndarray, node: int) -> int:
    visits, first = nodes[node, VISITS], nodes[node, FIRST]
    unvisited = -(sums[node, TOTAL] + 1) / max(visits - 1, 1) - FIRST_VISIT_DOUBT
    best, highest, reach = first, -np.inf, EXPLORATION * math.sqrt(visits)
    for child in range(first, first + nodes[node, CHILDREN]):
        seen = nodes[child, VISITS]
        score = (sums[child, TOTAL] / seen if seen else unvisited) + reach * sums[child, PRIOR] / (1 + seen)
        if score > highest and nodes[child, PROOF] != LOST:
            best, highest = child, score
    return best


def _assess(
    position: np.ndarray,
    cells: np.ndarray,
    colour: int,
    budget: int,
    nodes: np.ndarray,
    sums: np.ndarray,
    node: int,
    allowed: np.ndarray,
) -> None:
    """Prove a new node, or give it its only move, or mark the moves worth asking the network about."""
    win = forced_win(position, cells, colour, budget)
    danger, made, fives, empty = survey(position, cells, 3 - colour)
    if win != NO_MOVE:
        nodes[_add_child(nodes, sums, node, win, 1.0), PROOF], nodes[node, PROOF] = WON, LOST
    elif fives:
        _add_child(nodes, sums, node, danger, 1.0)
        nodes[node, PROOF] = WON if fives > 1 else UNPROVEN
    elif empty == 0:
        nodes[node, PROOF] = DRAWN
    else:
        nodes[node, CHILDREN] = AWAITING
        for index in range(len(cells)):
            cell = cells[index]
            if position[cell, STONE] != EMPTY:
                allowed[index] = False
            elif made >= UNSTOPPABLE:  # only a block or a four of one's own can help
                allowed[index] = max(threat(position, cell, colour), threat(position, cell, 3 - colour)) >= MAKES_FOUR
            else:
                allowed[index] = empty == len(cells) or is_near_a_stone(position, cell)


def descend(
    positions: np.ndarray,
    cells: np.ndarray,
    all_nodes: np.ndarray,
    all_sums: np.ndarray,
    descents: int,
    root_budget: int,
    leaves: np.ndarray,
    planes: np.ndarray,
    all_allowed: np.ndarray,
) -> int:
    """Walk down each open tree. Returns how many rows of `leaves` (game, node) now need the network."""
    rows = 0
    for game in range(len(positions)):
        position, nodes, sums = positions[game], all_nodes[game], all_sums[game]
        for _ in range(descents):
            if nodes[0, PROOF] != UNPROVEN or nodes[0, MOVE] + descents * WIDTH + len(cells) + ROOT_WIDTH > len(nodes):
                break
            node, colour, collided = 0, OWN, False
            while True:
                nodes[node, VISITS] += 1
                sums[node, TOTAL] -= 1
                collided = nodes[node, CHILDREN] == AWAITING
                if nodes[node, CHILDREN] == 0 and nodes[node, PROOF] == UNPROVEN:
                    _assess(
                        position,
                        cells,
                        colour,
                        LEAF_BUDGET if node else root_budget,
                        nodes,
                        sums,
                        node,
                        all_allowed[rows],
                    )
                if nodes[node, PROOF] != UNPROVEN or nodes[node, CHILDREN] == AWAITING:
                    break
                node = _pick(nodes, sums, node)
                change(position, nodes[node, MOVE], colour, 1)
                colour = 3 - colour
            if nodes[node, PROOF] != UNPROVEN:
                _back_up(nodes, sums, node, (0.0, 1.0, -1.0, 0.0)[nodes[node, PROOF]])
            elif not collided:
                board.draw_planes(position, cells, colour, planes[rows])
                leaves[rows, 0], leaves[rows, 1] = game, node
                rows += 1
            while node >= 0:
                nodes[node, VISITS] -= collided
                sums[node, TOTAL] += collided
                colour = 3 - colour
                if node:
                    change(position, nodes[node, MOVE], colour, -1)
                node = nodes[node, PARENT]
            if collided:
                break
    return rows


def expand(
    cells: np.ndarray,
    all_nodes: np.ndarray,
    all_sums: np.ndarray,
    leaves: np.ndarray,
    allowed: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """`outputs` are the network's: a logit for each cell, then the value for the player to move."""
    candidates = np.zeros(len(cells), np.int64)
    for row in range(len(outputs)):
        nodes, sums, node, logits = all_nodes[leaves[row, 0]], all_sums[leaves[row, 0]], leaves[row, 1], outputs[row]
        count, total, top = 0, 0.0, 0.0
        for index in range(len(cells)):
            candidates[count] = index
            count += allowed[row, index]
        for rank in range(min(count, WIDTH if node else ROOT_WIDTH)):
            best = rank
            for other in range(rank + 1, count):
                if logits[candidates[other]] > logits[candidates[best]]:
                    best = other
            index, candidates[best] = candidates[best], candidates[rank]
            top = top if rank else logits[index]
            total += sums[_add_child(nodes, sums, node, cells[index], math.exp(logits[index] - top)), PRIOR]
        for child in range(nodes[node, FIRST], nodes[node, FIRST] + nodes[node, CHILDREN]):
            sums[child, PRIOR] /= total
        _back_up(nodes, sums, node, -float(logits[-1]))


KERNELS = Kernels([plant, descend, expand], [*board.HELPERS, _add_child, _back_up, _pick, _assess])
