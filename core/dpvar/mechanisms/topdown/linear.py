"""The variance of TopDown without non-negativity, bounds and rounding.

Let e_j be the error of the estimate that child j would get from its own measurements alone, with
covariance U_j. Where siblings' U_j differ only by factors s_j, least squares gives the child the error

    e_j + g_j (the parent's error - the sum of the siblings' e_i),   g_j = s_j / sum of s_i.

So any weighted sum of nodes has the error sum of c_n e_n, with scalar c_n, and its variance is a sum of
c_n^2 w'U_n w over few distinct U: one for each level and budget class. No cells x cells matrix is formed.
"""

import hashlib
import threading
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from cachetools import LRUCache
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.effort import checkpoint
from dpvar.errors import LimitError
from dpvar.mechanisms.interface import BLOCK_ENTRIES, Members
from dpvar.mechanisms.topdown.design import Design
from dpvar.mechanisms.topdown.span import Span, margin_matrix

MAX_WORK = 50_000_000
"""The most answers x cells for one query."""


class LinearPart:
    def __init__(self, design: Design) -> None:
        self.design, self.tree, self.top = design, design.table.tree, design.table.top_depth
        self._factors, self._proportional = {}, {}
        self._own_fit = cache(partial(_OwnFit, design))
        self._gains = cache(self._compute_gains)
        self._recent: LRUCache[bytes, Callable[[int], Floats]] = LRUCache(16)
        self._lock = threading.Lock()
        for depth, measured in design.measured.items():
            ratios = design.weights(depth)[0] / design.weights(depth)
            self._factors[depth] = ratios[:, measured.index((max(measured)[0], design.margins.detail))]
            self._proportional[depth] = np.allclose(ratios, self._factors[depth][:, None], rtol=1e-6, atol=0)

    @property
    def exact(self) -> bool:
        """False where discrete noise and a moved share leave siblings' variances out of proportion."""
        return all(self._proportional.values())

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        if depth < self.top:
            roots = np.arange(self.tree.size(self.top))
            starts = self.tree.descendant_starts(depth, self.top)[:-1]
            return np.asarray(np.add.reduceat(self.variance(self.top, roots, weights), starts)[nodes])
        variance, reach = np.zeros((len(nodes), weights.shape[0])), np.ones(len(nodes))
        own = self._remembered(weights)
        for above in range(depth, self.top - 1, -1):
            classes = self.design.noise[above].budget_class
            one_hot = np.eye(classes.max() + 1)
            squares, gains = one_hot[classes[nodes]], np.zeros(len(nodes))
            if above > self.top:
                gains, nodes = self._gains(above)[nodes], self.tree.ancestors(above, nodes, above - 1)
                siblings = np.add.reduceat(one_hot[classes], self.tree.child_starts[above - 1][:-1])[nodes]
                squares = squares * (1 - gains[:, None]) ** 2 + (siblings - squares) * gains[:, None] ** 2
            variance += (reach[:, None] * squares) @ own(above)
            reach *= gains**2
        return variance

    def sum_variance(self, members: Members, weights: sparse.csr_array) -> Floats:
        variance, own = np.zeros(weights.shape[0]), self._remembered(weights)
        for depth, amounts in sorted(self._coefficients(members).items()):
            variance += np.bincount(self.design.noise[depth].budget_class, amounts**2) @ own(depth)
        return variance

    def _remembered(self, weights: sparse.csr_array) -> Callable[[int], Floats]:
        """`_by_class` by depth. They are the dear part, and the same for every area of a query."""
        checkpoint()
        with self._lock:
            return self._recent.setdefault(_digest(weights), cache(partial(self._by_class, weights)))

    def own_variances(self, depth: int, weights: sparse.csr_array, budget_class: int = 0) -> Floats:
        """Each answer's variance in the own fit of a node. Class 0 took over no share."""
        parts = self._own_fit(depth, budget_class).noise_weights(weights)
        return np.asarray(sum((part**2).sum(axis=0) for part in parts))

    def _compute_gains(self, depth: int) -> Floats:
        factors = self._factors[depth][self.design.noise[depth].budget_class]
        starts = self.tree.child_starts[depth - 1]
        return np.asarray(factors / np.repeat(np.add.reduceat(factors, starts[:-1]), np.diff(starts)))

    def _coefficients(self, members: Members) -> dict[int, Floats]:
        """By depth: the c_n of a weighted sum of geographies."""
        deepest = max([self.top, *members])
        weights = {depth: np.zeros(self.tree.size(depth)) for depth in range(self.top, deepest + 1)}
        for depth, (nodes, amounts) in members.items():
            below = max(depth, self.top)
            sizes = np.diff(self.tree.descendant_starts(depth, below))[nodes]
            np.add.at(weights[below], self.tree.descendants(depth, nodes, below), np.repeat(amounts, sizes))
        for depth in range(deepest, self.top, -1):
            starts = self.tree.child_starts[depth - 1]
            inherited = np.add.reduceat(self._gains(depth) * weights[depth], starts[:-1])
            weights[depth] -= np.repeat(inherited, np.diff(starts))
            weights[depth - 1] += inherited
        return weights

    def _by_class(self, weights: sparse.csr_array, depth: int) -> Floats:
        """w'U w for each budget class and row, of shape (classes, answers)."""
        answers, cells = weights.shape
        if answers * cells > MAX_WORK:
            message = (
                f"a closed form takes up to {MAX_WORK:,} answers x cells, and this has {answers * cells:,}."
            )
            raise LimitError.at("queries", f"{message} Ask for fewer cells, or use the bootstrap.")
        factors, width = self._factors[depth], max(1, BLOCK_ENTRIES // cells)
        found = np.zeros((len(factors), answers))
        for budget_class in range(1 if self._proportional[depth] else len(factors)):
            for part in (slice(start, start + width) for start in range(0, answers, width)):
                found[budget_class, part] = self.own_variances(depth, weights[part], budget_class)
        return np.outer(factors, found[0]) if self._proportional[depth] else found


def _digest(weights: sparse.csr_array) -> bytes:
    digest = hashlib.sha256(str(weights.shape).encode())
    for part in (weights.indptr, weights.indices, weights.data):
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()


class _OwnFit:
    """One node's least squares from its own measurements, pass by pass."""

    def __init__(self, design: Design, depth: int, budget_class: int) -> None:
        allowed, measured = design.constraints.allowed, design.measured[depth]
        weights, variances = (
            design.weights(depth)[budget_class],
            design.noise[depth].variances()[budget_class],
        )
        self.allowed, self.passes = allowed[:, None], []
        settled = design.constraints.invariants(depth)
        for number in sorted({number for number, _ in measured}):
            taken = [m for m, (own, _) in enumerate(measured) if own == number]
            parts = [margin_matrix(design.margins, measured[m][1], allowed) for m in taken]
            heights = [part.shape[0] for part in parts]
            before, settled = settled, settled + [measured[m][1] for m in taken]
            spans = Span(design.margins, before, allowed), Span(design.margins, settled, allowed)
            columns = (
                np.repeat(weights[taken], heights)[:, None],
                np.repeat(variances[taken], heights)[:, None],
            )
            self.passes.append((sparse.vstack(parts, format="csr"), *columns, *spans))

    def noise_weights(self, weights: sparse.csr_array) -> list[Floats]:
        """For each pass: how much each answer's error holds of each standardised noise draw."""
        wanted, found = weights.T.toarray() * self.allowed, []
        for rows, weight, variance, before, after in reversed(self.passes):

            def free(vectors: Floats, before: Span = before, after: Span = after) -> Floats:
                return after.project(vectors) - before.project(vectors)

            def curvature(vectors: Floats, rows: sparse.csr_array = rows, weight: Floats = weight) -> Floats:
                return free(rows.T @ (weight * (rows @ vectors)))

            pulls = weight * (rows @ _conjugate_gradients(curvature, free(wanted), (wanted**2).sum(axis=0)))
            found.append(pulls * np.sqrt(variance))
            wanted = wanted - rows.T @ pulls
        return found


def _conjugate_gradients(apply: Callable[[Floats], Floats], wanted: Floats, scale: Floats) -> Floats:
    """Solves for every column at once. Margins leave few distinct eigenvalues, so few steps are needed."""
    solution, residual, direction = np.zeros_like(wanted), wanted.copy(), wanted.copy()
    squares = (residual**2).sum(axis=0)
    for _ in range(2_000):
        checkpoint()
        going = squares > 1e-22 * scale
        if not going.any():
            break
        image = apply(direction)
        length = np.divide(squares, (direction * image).sum(axis=0), out=np.zeros_like(squares), where=going)
        solution += length * direction
        residual -= length * image
        earlier, squares = squares, (residual**2).sum(axis=0)
        direction = (
            residual + np.divide(squares, earlier, out=np.zeros_like(squares), where=going) * direction
        )
    else:
        raise LimitError.at(
            "mechanism", "the variances are too unequal for a closed form. Use the bootstrap."
        )
    return solution
