"""Every question in plain NumPy and SciPy, for the wide benchmark. Nothing here is certified.

A method returns the one number that is compared with ours, or None where the two may rightly differ.
"""

from functools import cached_property
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.linalg import solve_discrete_lyapunov
from scipy.sparse import linalg
from scipy.special import entr, logsumexp, softmax

EPS, STEPS, DRAWS = 0.25, 3, 1000


def listing(values, units):
    """All states as rows, in lexicographic order."""
    return np.indices((values,) * units).reshape(units, -1).T


def _worst(rows, law):
    return np.abs(rows - law).sum(axis=-1).max() / 2


class Chain:
    """A chain with the matrix `P`, which may be sparse, and the law `pi`. The start is its first state."""

    is_reversible = True
    is_rough = False  # Whether its answers are only estimates, which are not compared.

    @cached_property
    def dense(self):
        return self.P.toarray() if sparse.issparse(self.P) else self.P

    @cached_property
    def first(self):
        """The law after one step, from each start."""
        return self.dense

    @cached_property
    def symmetric(self):
        root = np.sqrt(self.pi)
        return self.P * root[:, None] / root

    def slowest(self, count):
        if sparse.issparse(self.P) and len(self.pi) > 300:
            values, vectors = linalg.eigsh(self.symmetric.tocsr(), count, which="LA")
        else:
            values, vectors = np.linalg.eigh(sparse.csr_array(self.symmetric).toarray())
        return values[::-1][:count], vectors[:, ::-1][:, :count]

    def eigenvalues(self, count):
        if sparse.issparse(self.P):
            return self.slowest(count)[0]
        return np.linalg.eigvalsh(self.symmetric)[::-1][:count]

    def stationary(self):
        return self.pi[0]

    def pi_min(self):
        return self.pi.min()

    def chain_entropy(self):
        return entr(self.pi).sum()

    def distance(self):
        rows = self.first
        for _ in range(STEPS - 1):
            rows = rows @ self.P
        return _worst(rows, self.pi)

    def mixing_time(self, rows=None):
        rows, t, powers = self.first if rows is None else rows, 1, [self.dense]
        if _worst(rows, self.pi) < EPS:
            return t
        while _worst(later := rows @ powers[-1], self.pi) >= EPS:
            rows, t = later, t + 2 ** (len(powers) - 1)
            powers.append(powers[-1] @ powers[-1])
        for k in reversed(range(len(powers) - 1)):
            if _worst(later := rows @ powers[k], self.pi) >= EPS:
                rows, t = later, t + 2**k
        return t + 1

    def from_start(self):
        return np.eye(1, len(self.pi))[0] @ self.P

    def mixing_time_from(self):
        row = self.from_start()
        for t in range(1, 2000):
            if _worst(row, self.pi) < EPS:
                return t
            row = row @ self.P
        return self.mixing_time(self.from_start()[None])

    def law(self):
        row = self.from_start()
        for _ in range(STEPS - 1):
            row = row @ self.P
        return row[0]

    def spectral_gap(self):
        if not self.is_reversible:
            return 1 - np.sort(np.abs(np.linalg.eigvals(self.dense)))[-2]
        return 1 - self.eigenvalues(2)[1]

    def lambda2(self):
        return 1 - self.spectral_gap()

    def timescales(self):
        return 1 / (1 - self.eigenvalues(6)[1])

    def modes(self):
        self.slowest(3)

    def conductance(self):
        """Only the best cut along the slowest mode, which is an upper bound."""
        order = np.argsort(self.slowest(2)[1][:, 1] / np.sqrt(self.pi))
        flows = (self.pi[:, None] * self.dense)[np.ix_(order, order)]
        leaving = np.cumsum(np.triu(flows, 1).sum(axis=1) - np.triu(flows, 1).sum(axis=0))[:-1]
        masses = np.cumsum(self.pi[order])[:-1]
        (leaving / np.minimum(masses, 1 - masses)).min()

    def conductance_of(self):
        """The first half of the states."""
        inside = np.arange(len(self.pi)) < len(self.pi) // 2
        return (self.pi * inside) @ (self.P @ ~inside) / (self.pi @ inside)

    def solve(self, inside, right):
        """x = right + Px on the states `inside`, at the first of them."""
        if sparse.issparse(self.P):
            equations = sparse.eye_array(len(right)) - self.P[inside][:, inside]
            return linalg.spsolve(equations.tocsc(), right)[0]
        return np.linalg.solve(np.eye(len(right)) - self.P[inside, inside], right)[0]

    def hitting_time(self):
        """To the last state."""
        return self.solve(slice(-1), np.ones(len(self.pi) - 1))

    def hitting_probability(self):
        """Of the last state before the last but one."""
        return self.solve(slice(-2), (self.P @ np.eye(1, len(self.pi), len(self.pi) - 1)[0])[:-2])

    def return_time(self):
        return 1 / self.stationary()

    def autocorrelation_time(self):
        """Of the state's index, modulo 3."""
        f = np.arange(len(self.pi)) % 3
        f = f - self.pi @ f
        g = np.linalg.solve(np.eye(len(f)) - self.dense + self.pi, f)
        return 2 * (self.pi @ (f * g)) / (self.pi @ f**2) - 1


class Bare(Chain):
    def __init__(self, P, is_reversible):
        self.P, self.is_reversible = P, is_reversible

    @cached_property
    def pi(self):
        if sparse.issparse(self.P):
            equations = (sparse.eye_array(self.P.shape[0]) - self.P.T).tocsc()
            law = np.append(linalg.spsolve(equations[:-1, :-1], -equations[:-1, [-1]].toarray()), 1)
            return law / law.sum()
        return np.linalg.solve(np.eye(len(self.P)) - self.P.T + 1, np.ones(len(self.P)))


class Field(Chain):
    """Glauber dynamics on a model whose states can be listed. `log_weight` takes rows of digits."""

    def __init__(self, values, units, log_weight):
        self.values, self.units = values, units
        everything = listing(values, units)
        self.all_logs = log_weight(everything)
        self.kept = np.flatnonzero(self.all_logs > -np.inf)
        self.rows, self.logs = everything[self.kept], self.all_logs[self.kept]
        self.pi = softmax(self.logs)

    def redraw(self, units):
        """The matrix that redraws one of these units."""
        place = np.zeros(len(self.all_logs), dtype=int)
        place[self.kept] = np.arange(len(self.kept))
        strides = self.values ** (self.units - 1 - units[:, None])
        there = self.kept[:, None, None] + strides * (np.arange(self.values) - self.rows[:, units, None])
        chances = softmax(self.all_logs[there], axis=2) / len(units)
        here = np.arange(len(self.kept)).repeat(len(units) * self.values)
        return sparse.csr_array((chances.ravel(), (here, place[there].ravel())))

    @cached_property
    def P(self):
        return self.redraw(np.arange(self.units))

    def log_partition(self):
        return logsumexp(self.logs)

    def unit_marginals(self):
        [self.pi @ (self.rows == value) for value in range(self.values)]

    def moments(self):
        (self.rows.T * self.pi) @ self.rows

    def sample(self):
        self.rows[np.random.default_rng().choice(len(self.pi), DRAWS, p=self.pi)]

    def mean_log_likelihood(self):
        return self.logs[0] - self.log_partition()

    def log_probability(self):
        self.logs[np.zeros(DRAWS, dtype=int)] - self.log_partition()

    def entropy(self):
        return self.log_partition() - self.pi @ self.logs

    def kl(self):
        """From the same model at half the inverse temperature."""
        return self.pi @ self.logs / 2 - self.log_partition() + logsumexp(self.logs / 2)

    def energy_variance(self):
        return self.pi @ (self.logs - self.pi @ self.logs) ** 2


class Scan(Field):
    """The units are redrawn in order."""

    is_reversible = False

    @cached_property
    def P(self):
        matrix = np.eye(len(self.pi))
        for unit in np.arange(self.units)[::-1, None]:
            matrix = self.redraw(unit) @ matrix
        return matrix


class Layers(Chain):
    """The alternating sampler, on the hidden layer. W and a have a slice for each value of a visible unit."""

    def __init__(self, W, a, b):
        self.W, self.a, self.b, self.hidden = W, a, b, listing(2, len(b)).astype(float)
        self.fields = a[:, None] + self.hidden @ W.transpose(0, 2, 1)
        self.logs = self.hidden @ b + np.logaddexp.reduce(self.fields).sum(axis=1)
        self.pi = softmax(self.logs)

    @cached_property
    def given(self):
        """P(vᵢ = k | h), by k, h and i."""
        return softmax(self.fields, axis=0)

    @cached_property
    def joint(self):
        visible = listing(*self.a.shape)
        logs = sum((visible == k) @ field.T for k, field in enumerate(self.fields)) + self.hidden @ self.b
        return softmax(logs)

    @cached_property
    def first(self):
        return self.joint / self.joint.sum(axis=1, keepdims=True)

    @cached_property
    def P(self):
        return (self.joint / self.pi).T @ self.first

    def from_start(self):
        return self.first[0]

    def stationary(self):
        return self.joint[0, 0]

    def marginal(self):
        return self.pi[0]

    def pi_min(self):
        return self.joint.min()

    def return_time(self):
        """To the first visible state."""
        return 1 / self.joint[0].sum()

    def conductance_of(self):
        """The first half of the visible states. With an odd number of them, ours is another set."""
        inside = np.arange(len(self.joint)) < len(self.joint) // 2
        flows = inside @ self.joint
        value = flows @ (1 - flows / self.pi) / flows.sum()
        return None if len(self.joint) % 2 else value

    def contraction(self):
        """The most that a flip in one layer moves the other, for binary units."""
        for on in (self.given[1], self.first @ self.hidden):
            cube = on.reshape((2,) * (len(on).bit_length() - 1) + (-1,))
            max(np.abs(np.diff(cube, axis=unit)).sum(axis=-1).max() for unit in range(cube.ndim - 1))

    def law(self):
        row = self.first[0]
        for _ in range(STEPS - 1):
            row = self.joint @ (row / self.pi) @ self.first
        return (self.joint * (row / self.pi))[0, 0]

    def hitting_time(self):
        """To the last visible state."""
        moves = self.first[:-1] @ (self.joint[:-1] / self.pi).T
        return np.linalg.solve(np.eye(len(moves)) - moves, np.ones(len(moves)))[0]

    def hitting_probability(self):
        moves = self.first[:-2] @ (self.joint / self.pi).T
        return np.linalg.solve(np.eye(len(moves)) - moves[:, :-2], moves[:, -1])[0]

    def autocorrelation_time(self):
        """The same work for a function of the hidden layer, which is less than ours is asked for."""
        super().autocorrelation_time()

    def gradient_bias(self):
        """CD-k from the first visible state, for binary units."""
        row, visible = np.eye(1, len(self.first))[0], listing(*self.a.shape)
        for _ in range(STEPS):
            row = self.joint @ (row @ self.first / self.pi)
        return (visible.T @ (self.joint - row[:, None] * self.first) @ self.hidden)[0, 0]

    def log_partition(self):
        return logsumexp(self.logs)

    def unit_marginals(self):
        self.pi @ self.given, self.pi @ self.hidden

    def moments(self):
        self.given.transpose(0, 2, 1) @ (self.pi[:, None] * self.hidden)

    def sample(self):
        rng = np.random.default_rng()
        chosen = self.fields[:, rng.choice(len(self.pi), DRAWS, p=self.pi)]
        (chosen + rng.gumbel(size=chosen.shape)).argmax(axis=0)

    def mean_log_likelihood(self):
        """Of the first visible state."""
        return self.a[0].sum() + np.logaddexp(0, self.b + self.W[0].sum(axis=0)).sum() - self.log_partition()

    def log_probability(self):
        rows = np.ones((DRAWS, self.a.shape[1]))
        rows @ self.a[0] + np.logaddexp(0, self.b + rows @ self.W[0]).sum(axis=1) - self.log_partition()

    @cached_property
    def unit_means(self):
        return (self.given * self.fields).sum(axis=0)

    @cached_property
    def mean_logs(self):
        """E[log weight | h]."""
        return self.hidden @ self.b + self.unit_means.sum(axis=1)

    def entropy(self):
        return self.log_partition() - self.pi @ self.mean_logs

    def kl(self):
        half = Layers(self.W / 2, self.a / 2, self.b / 2)
        return self.pi @ self.mean_logs / 2 - self.log_partition() + half.log_partition()

    def energy_variance(self):
        within = ((self.given * self.fields**2).sum(axis=0) - self.unit_means**2).sum(axis=1)
        return self.pi @ (within + (self.mean_logs - self.pi @ self.mean_logs) ** 2)


class GaussianBernoulli(Chain):
    """Sums over the hidden layer. Its kernel is estimated from a few draws of v for each h."""

    is_rough = True

    def __init__(self, W, a, b, sigma):
        self.W, self.a, self.b, self.sigma = W, a, b, sigma
        self.U, self.c, self.hidden = (
            W / sigma[:, None],
            b + a / sigma**2 @ W,
            listing(2, len(b)).astype(float),
        )
        self.logs = ((self.hidden @ (self.U.T @ self.U) / 2 + self.c) * self.hidden).sum(axis=1)
        self.pi = softmax(self.logs)

    @cached_property
    def P(self):
        noise = np.random.default_rng().normal(size=(16, 1, len(self.a)))
        fields = self.c + (self.hidden @ self.U.T + noise) @ self.U
        flows = sum(self.pi[:, None] * softmax(field @ self.hidden.T, axis=1) for field in fields)
        flows = (flows + flows.T) / (2 * len(noise))
        self.pi = flows.sum(axis=1)
        return flows / self.pi[:, None]

    def log_partition(self):
        return logsumexp(self.logs) + np.log(self.sigma * np.sqrt(2 * np.pi)).sum()

    def unit_marginals(self):
        self.a + self.W @ (self.pi @ self.hidden)

    def moments(self):
        np.outer(self.a, self.pi @ self.hidden) + self.W @ ((self.hidden.T * self.pi) @ self.hidden)

    def sample(self):
        rng = np.random.default_rng()
        rng.normal(self.a + self.hidden[rng.choice(len(self.pi), DRAWS, p=self.pi)] @ self.W.T, self.sigma)

    def log_probability(self, count=DRAWS):
        x = (np.zeros((count, len(self.a))) - self.a) / self.sigma
        np.logaddexp(0, self.c + x @ self.U).sum(axis=1) - (x * x).sum(axis=1) / 2 - self.log_partition()

    def mean_log_likelihood(self):
        self.log_probability(1)

    def entropy(self):
        return self.log_partition() + len(self.a) / 2 - self.pi @ self.logs

    def kl(self):
        half = GaussianBernoulli(self.W, self.a, self.b / 2, self.sigma * np.sqrt(2))
        return (self.pi @ self.logs - len(self.a) / 2) / 2 - self.log_partition() + half.log_partition()

    def energy_variance(self):
        return len(self.a) / 2 + self.pi @ (self.logs - self.pi @ self.logs) ** 2


class Gaussian:
    """Normal on both sides, with unit variances. The start is v = 0."""

    is_rough = False

    def __init__(self, W, a, b):
        self.W, self.a, self.b, self.gram = W, a, b, W.T @ W
        self.drift, self.noise = b + a @ W, self.gram + np.eye(len(b))

    def limit(self):
        mean = np.linalg.solve(np.eye(len(self.b)) - self.gram, self.drift)
        return mean, solve_discrete_lyapunov(self.gram, self.noise)

    def laws(self):
        mean, covariance = self.b, np.eye(len(self.b))
        while True:
            yield mean, covariance
            mean, covariance = self.drift + self.gram @ mean, self.noise + self.gram @ covariance @ self.gram

    def first_mean(self, mean, covariance):
        self.W @ covariance @ self.W.T
        return (self.a + self.W @ mean)[0]

    def stationary(self):
        return self.first_mean(*self.limit())

    def law(self):
        return self.first_mean(*next(islice(self.laws(), STEPS - 1, None)))

    def mixing_time_from(self):
        """Only the upper bound that Pinsker's inequality gives."""
        centre, spread = self.limit()
        inverse = np.linalg.inv(spread)
        for mean, covariance in self.laws():
            ratio, shift = inverse @ covariance, mean - centre
            if (
                np.trace(ratio) - len(mean) - np.linalg.slogdet(ratio)[1] + shift @ inverse @ shift
                < 4 * EPS**2
            ):
                return

    def lambda2(self):
        return np.linalg.eigvalsh(self.gram)[-1]

    def spectral_gap(self):
        return 1 - self.lambda2()
