"""Minimum-cost flow with convex costs, by the primal-dual method.

Arc a carries from `least[a]` to `most[a]` units and costs `slope[a] * |flow - target[a]|`. The caller
starts each arc at its own cheapest flow, which leaves nodes out of balance. Each phase finds shortest paths
from the nodes with too much (Dijkstra, on reduced costs), and then moves units along arcs whose reduced cost
is zero. Every arc stays optimal for the potentials, so the flow is optimal once it balances.
"""

from typing import NamedTuple

import numpy as np

from dpvar.arrays import Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.jit import loop, step

_CLOSED = 1 << 61


class Network(NamedTuple):
    tail: Ints
    head: Ints
    least: Ints
    most: Ints
    target: Ints
    slope: Ints
    flow: Ints
    excess: Ints
    """By node: its supply, to which `balance` adds what flows in less what flows out."""


class _Residual(NamedTuple):
    """Arc a is half-arc 2a forwards and 2a + 1 backwards. Slots list each node's half-arcs."""

    starts: Ints
    half: Ints
    neighbour: Ints
    cost: Ints
    """By slot: the cost of one more unit, or `_CLOSED`."""
    slot: Ints
    """By half-arc."""
    potential: Ints


@step
def balance(network: Network, key: np.uint64) -> bool:
    """Makes the flow feasible at least cost, or returns False. `key` breaks ties.

    Every list of arcs and the list of sources is shuffled, so no tie goes by a node's or an arc's number.
    """
    nodes, halves = len(network.excess), 2 * len(network.flow)
    graph = _Residual(
        np.zeros(nodes + 1, np.int64),
        np.empty(halves, np.int32),
        np.empty(halves, np.int32),
        np.empty(halves, np.int64),
        np.empty(halves, np.int32),
        np.zeros(nodes, np.int64),
    )
    marks, cursor, stack = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    heap, sources = np.empty((halves + 1, 2), np.int64), np.empty(nodes, np.int64)
    _index(network, graph, cursor, key)
    count = 0
    for node in range(nodes):
        if network.excess[node] > 0:
            other = below(branch(key, halves + count), count + 1)
            sources[count] = sources[other]
            sources[other] = node
            count += 1
    while True:
        while _push(network, graph, sources[:count], marks, cursor, stack):
            pass
        short = 0
        for node in range(nodes):
            short += network.excess[node] < 0
        if short == 0:
            return True
        if not _reprice(network, graph, short, marks, stack, heap):
            return False


@loop
def _index(network: Network, graph: _Residual, cursor: Ints, key: np.uint64) -> None:
    for arc in range(len(network.flow)):
        graph.starts[network.tail[arc] + 1] += 1
        graph.starts[network.head[arc] + 1] += 1
        network.excess[network.tail[arc]] -= network.flow[arc]
        network.excess[network.head[arc]] += network.flow[arc]
    for node in range(len(cursor)):
        graph.starts[node + 1] += graph.starts[node]
        cursor[node] = graph.starts[node]
    for half in range(len(graph.half)):
        node = network.head[half >> 1] if half & 1 else network.tail[half >> 1]
        other = graph.starts[node] + below(branch(key, half), cursor[node] - graph.starts[node] + 1)
        graph.half[cursor[node]] = graph.half[other]
        graph.half[other] = half
        cursor[node] += 1
    for slot in range(len(graph.half)):
        half = graph.half[slot]
        graph.slot[half] = slot
        graph.neighbour[slot] = network.tail[half >> 1] if half & 1 else network.head[half >> 1]
    for arc in range(len(network.flow)):
        _price(network, graph, arc)


@loop
def _price(network: Network, graph: _Residual, arc: int) -> None:
    flow, slope, target = network.flow[arc], network.slope[arc], network.target[arc]
    more, less = slope if flow >= target else -slope, slope if flow <= target else -slope
    graph.cost[graph.slot[2 * arc]] = more if flow < network.most[arc] else _CLOSED
    graph.cost[graph.slot[2 * arc + 1]] = less if flow > network.least[arc] else _CLOSED


@loop
def _push(network: Network, graph: _Residual, sources: Ints, seen: Ints, cursor: Ints, path: Ints) -> bool:
    """One round of depth-first searches along free arcs, each slot tried once. Says whether any moved."""
    excess, potential, moved = network.excess, graph.potential, False
    for node in range(len(excess)):
        seen[node], cursor[node] = 0, graph.starts[node]
    for source in sources:
        while excess[source] > 0 and not seen[source]:
            depth, path[0], seen[source] = 0, source, 1
            while depth >= 0 and excess[path[depth]] >= 0:
                node = path[depth]
                slot, stop, here = cursor[node], graph.starts[node + 1], potential[node]
                while slot < stop and (
                    graph.cost[slot] + here != potential[graph.neighbour[slot]] or seen[graph.neighbour[slot]]
                ):
                    slot += 1
                cursor[node] = slot + 1
                if slot < stop:
                    depth += 1
                    path[depth] = graph.neighbour[slot]
                    seen[path[depth]] = 1
                else:
                    depth -= 1
            if depth >= 0:
                excess[source] -= 1
                excess[path[depth]] += 1
                moved, seen[path[depth]] = True, 0
                for node in path[:depth]:
                    half, seen[node] = graph.half[cursor[node] - 1], 0
                    network.flow[half >> 1] += -1 if half & 1 else 1
                    _price(network, graph, half >> 1)
    return moved


@loop
def _reprice(network: Network, graph: _Residual, short: int, distance: Ints, level: Ints, heap: Ints) -> bool:
    """Raises the potentials by the distance from the sources, until the `short` nodes are all reached.

    Most reduced costs are zero, so nodes at the current distance wait on a plain stack, `level`.
    """
    potential, waiting, size, reach = graph.potential, 0, 0, 0
    for node in range(len(distance)):
        distance[node] = _CLOSED
        if network.excess[node] > 0:
            distance[node], level[waiting] = 0, node
            waiting += 1
    while short > 0:
        if waiting > 0:
            waiting -= 1
            node = level[waiting]
        elif size > 0:
            reach, node = heap[0, 0], heap[0, 1]
            size = _pop(heap, size)
            if reach > distance[node]:
                continue
        else:
            return False
        short -= network.excess[node] < 0
        for slot in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbour[slot]
            through = reach + graph.cost[slot] + potential[node] - potential[other]
            if through < distance[other] and graph.cost[slot] != _CLOSED:
                distance[other] = through
                if through == reach:
                    level[waiting] = other
                    waiting += 1
                else:
                    size = _insert(heap, size, through, other)
    for node in range(len(distance)):
        potential[node] += min(distance[node], reach)
    return True


@loop
def _insert(heap: Ints, size: int, distance: int, node: int) -> int:
    place = size
    while place > 0 and heap[(place - 1) >> 1, 0] > distance:
        above = (place - 1) >> 1
        heap[place, 0], heap[place, 1], place = heap[above, 0], heap[above, 1], above
    heap[place, 0], heap[place, 1] = distance, node
    return size + 1


@loop
def _pop(heap: Ints, size: int) -> int:
    size -= 1
    distance, node, place = heap[size, 0], heap[size, 1], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= distance:
            break
        heap[place, 0], heap[place, 1], place = heap[child, 0], heap[child, 1], child
    heap[place, 0], heap[place, 1] = distance, node
    return size
