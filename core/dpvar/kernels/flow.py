"""Minimum-cost flow with convex costs, by the primal-dual method.

Arc a carries from `least[a]` to `most[a]` units and costs `slope[a] * |flow - target[a]|`. The caller
starts each arc at its own cheapest flow, which leaves nodes out of balance. Each phase finds shortest paths
from the nodes with too much (Dijkstra, on reduced costs), and then moves units along arcs whose reduced cost
is zero. Every arc stays optimal for the potentials, so the flow is optimal once it balances.
"""

from typing import NamedTuple

import numpy as np

from dpvar.arrays import Indices, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.jit import loop, step
from dpvar.kernels.lanes import pick

_FAR = 1 << 61
_WORTH_A_ROUND = 500
"""After fewer moves than this, another search is likely to find nothing until the potentials change."""
_ONE = np.uint64(1)


class Network(NamedTuple):
    tail: Indices
    head: Indices
    least: Ints
    most: Ints
    target: Ints
    slope: Ints
    flow: Ints
    """Its length is the number of arcs. The others may have room to spare."""
    excess: Ints
    """By node: its supply, to which `balance` adds what flows in less what flows out."""


class _Residual(NamedTuple):
    """Arc a is half-arc 2a forwards and 2a + 1 backwards. One is *open* if it can take another unit.

    A node's open half-arcs are in its slots `starts[node]:stops[node]`, in random order.
    """

    starts: Indices
    stops: Indices
    half: Indices
    neighbour: Indices
    cost: Ints
    """By slot: the cost of one more unit."""
    slot: Indices
    """By open half-arc."""
    potential: Ints


@step
def balance(network: Network, key: np.uint64) -> bool:
    """Makes the flow feasible at least cost, or returns False. `key` breaks ties.

    Every list of arcs and the list of sources is shuffled, so no tie goes by a node's or an arc's number.
    """
    nodes, halves = len(network.excess), 2 * len(network.flow)
    by_node, by_half = np.empty((6, nodes + 1), np.uint32), np.empty((3, halves), np.uint32)
    numbers, cost = np.empty((2, nodes), np.int64), np.empty(halves, np.int64)
    graph = _Residual(by_node[0], by_node[1], by_half[0], by_half[1], cost, by_half[2], numbers[0])
    return _balance(network, graph, key, by_node[2:], numbers[1])


@loop
def _balance(network: Network, graph: _Residual, key: np.uint64, lists: Indices, marks: Ints) -> bool:
    sources, cursor, stack, taken = lists[0], lists[1], lists[2], lists[3]
    for arc in range(len(network.flow)):
        if network.least[arc] > network.most[arc]:
            return False
    _index(network, graph, branch(key, 0))
    count, source_key = 0, branch(key, 1)
    for node in range(len(marks)):
        if network.excess[node] > 0:
            other = below(branch(source_key, count), count + 1)
            sources[count] = sources[other]
            sources[other] = node
            count += 1
    while True:
        short = 0
        for node in range(len(marks)):
            short += network.excess[node] < 0
        if short == 0:
            return True
        if not _reprice(network, graph, sources[:count], short, marks, stack, taken):
            return False
        moves = _WORTH_A_ROUND
        while moves >= _WORTH_A_ROUND and count:
            key, waiting = branch(key, 2), 0
            moves = _push(network, graph, sources[:count], marks, cursor, stack, taken, key)
            for place in range(count):
                sources[waiting] = sources[place]
                waiting += network.excess[sources[place]] > 0
            count = waiting


@loop
def _index(network: Network, graph: _Residual, key: np.uint64) -> None:
    starts, stops, nodes = graph.starts, graph.stops, len(network.excess)
    for node in range(nodes):
        stops[node], graph.potential[node] = 0, 0
    for arc in range(len(network.flow)):
        tail, head = network.tail[arc], network.head[arc]
        stops[tail] += 1
        stops[head] += 1
        network.excess[tail] -= network.flow[arc]
        network.excess[head] += network.flow[arc]
    room = 0
    for node in range(nodes):
        starts[node], stops[node], room = room, room, room + stops[node]
    count = 0
    for arc in range(len(network.flow)):  # `slot` is free as yet, and lists the open half-arcs.
        graph.slot[count] = 2 * arc
        count += network.flow[arc] < network.most[arc]
        graph.slot[count] = 2 * arc + 1
        count += network.flow[arc] > network.least[arc]
    for place in range(count):
        half = graph.slot[place]
        owner = _ends(network, half)[0]
        other = np.uint64(starts[owner] + below(branch(key, half), stops[owner] - starts[owner] + 1))
        graph.half[stops[owner]] = graph.half[other]
        graph.half[other] = half
        stops[owner] += 1
    for node in range(nodes):
        for slot in range(starts[node], stops[node]):
            half = graph.half[slot]
            graph.slot[half], graph.neighbour[slot] = slot, _ends(network, half)[1]
            graph.cost[slot] = _price(network, half)


@loop
def _ends(network: Network, half: int | np.uint32) -> tuple[np.uint32, np.uint32]:
    """The node that a half-arc leaves, and the one that it enters."""
    tail, head, backwards = network.tail[half >> 1], network.head[half >> 1], half & 1 == 1
    return np.uint32(pick(backwards, head, tail)), np.uint32(pick(backwards, tail, head))


@loop
def _price(network: Network, half: int | np.uint32) -> int:
    arc = half >> 1
    away = (network.flow[arc] - network.target[arc]) * (1 - 2 * (half & 1)) >= 0
    return int(pick(away, network.slope[arc], -network.slope[arc]))


@loop
def _copy_slot(graph: _Residual, source: int | np.uint32, slot: int | np.uint32) -> None:
    graph.half[slot], graph.neighbour[slot] = graph.half[source], graph.neighbour[source]
    graph.cost[slot], graph.slot[graph.half[source]] = graph.cost[source], slot


@loop
def _send(
    network: Network, graph: _Residual, half: int | np.uint32, cursor: Indices, bits: np.uint64
) -> None:
    """Moves a unit along a half-arc, which may close, and opens its reverse at a random place."""
    arc, back, (node, other) = half >> 1, np.uint32(half ^ 1), _ends(network, half)
    least, most, before = network.least[arc], network.most[arc], network.flow[arc]
    after = network.flow[arc] = before + 1 - 2 * (half & 1)
    if least < after < most:
        graph.cost[graph.slot[half]] = _price(network, half)
    else:
        graph.stops[node] -= 1
        cursor[node] = min(cursor[node], graph.slot[half])
        _copy_slot(graph, graph.stops[node], graph.slot[half])
    if not least < before < most:
        last = graph.stops[other]
        slot = np.uint32(graph.starts[other] + below(bits, last - graph.starts[other] + 1))
        if slot < last:
            _copy_slot(graph, slot, last)
        graph.half[slot], graph.neighbour[slot], graph.slot[back] = back, node, slot
        graph.stops[other] += 1
    graph.cost[graph.slot[back]] = _price(network, back)


@loop
def _push(
    network: Network,
    graph: _Residual,
    sources: Indices,
    unseen: Ints,
    cursor: Indices,
    path: Indices,
    taken: Indices,
    key: np.uint64,
) -> int:
    """One round of depth-first searches along free arcs, each slot tried once. Returns its moves.

    `unseen` has the potential of each node that a search may enter, and `_FAR` for the others.
    """
    excess, potential, moves = network.excess, graph.potential, 0
    for node in range(len(excess)):
        unseen[node], cursor[node] = potential[node], graph.starts[node]
    for source in sources:
        while excess[source] > 0 and unseen[source] != _FAR:
            depth, node, unseen[source] = 0, source, _FAR
            while excess[node] >= 0:
                slot, stop, here = np.uint64(cursor[node]), np.uint64(graph.stops[node]), potential[node]
                while slot < stop and graph.cost[slot] + here != unseen[graph.neighbour[slot]]:
                    slot += _ONE
                cursor[node] = slot + _ONE
                if slot < stop:
                    path[depth], taken[depth], node = node, graph.half[slot], graph.neighbour[slot]
                    depth, unseen[node] = depth + 1, _FAR
                elif depth == 0:
                    break
                else:
                    depth -= 1
                    node = path[depth]
            if depth > 0:
                excess[source] -= 1
                excess[node] += 1
                unseen[node] = potential[node]
                for place in range(depth - 1, -1, -1):
                    unseen[path[place]], moves = potential[path[place]], moves + 1
                    _send(network, graph, taken[place], cursor, branch(key, moves + 2))
    return moves


@loop
def _reprice(
    network: Network,
    graph: _Residual,
    sources: Indices,
    short: int,
    distance: Ints,
    level: Indices,
    later: Indices,
) -> bool:
    """Raises the potentials by the distance from the sources, until the `short` nodes are all reached.

    The distances take few values, so there is no heap. Nodes at the current one wait on a stack, `level`, and
    those further off in a list, `later`.
    """
    potential, waiting, listed, reach = graph.potential, np.uint64(0), np.uint64(0), 0
    for node in range(len(distance)):
        distance[node] = _FAR
    for source in sources:
        distance[source], level[waiting], waiting = 0, source, waiting + _ONE
    while short > 0:
        if waiting == 0:
            least, count, listed = _FAR, listed, np.uint64(0)
            for place in range(count):
                own = distance[later[place]]
                later[listed], listed = later[place], listed + np.uint64(own > reach)
                least = min(least, pick(own > reach, own, _FAR))
            if least == _FAR:
                return False
            for place in range(listed):
                level[waiting], waiting = later[place], waiting + np.uint64(distance[later[place]] == least)
            reach = least
        waiting -= _ONE
        nearest = level[waiting]
        short -= network.excess[nearest] < 0
        here = reach + potential[nearest]
        for slot in range(np.uint64(graph.starts[nearest]), np.uint64(graph.stops[nearest])):
            other = graph.neighbour[slot]
            through, known = here + graph.cost[slot] - potential[other], distance[other]
            if through < known:
                distance[other] = through
                level[waiting], waiting = other, waiting + np.uint64(through == reach)
                later[listed], listed = other, listed + np.uint64(known == _FAR)
    for node in range(len(distance)):
        potential[node] += min(distance[node], reach)
    return True
