"""Published values: textbook chains built here, and public files where they lie beside the checkout."""

import math
from fractions import Fraction

import networkx as nx
import pytest

import exactmix as em


def assert_encloses(enclosure, digits, scale=1):
    """`digits` is the truth over `scale`, rounded at its last place."""
    half = Fraction(1, 2 * 10 ** len(digits.partition(".")[2]))
    lo, hi = (end / Fraction(scale) for end in (enclosure.lo, enclosure.hi))
    assert lo - half <= Fraction(digits) <= hi + half
    assert hi - lo <= abs(lo) / 10**9


def tau(chain):
    time = chain.mixing_time()
    assert time.lo == time.hi
    return time.lo


def free_energy_error(T, free_energy):
    """±1 spins on the 4 × 4 torus, with J = 1 and H = 0.1."""
    torus = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4, periodic=True))
    model = em.Ising([1 / (10 * T)] * 16, [(i, j, 1 / T) for i, j in torus.edges])
    return abs(-T * model.log_partition(digits=14).lo / 16 - free_energy)


def test_the_land_of_oz(saved):
    """Grinstead and Snell, Introduction to Probability, Example 11.1."""
    chain = em.load(saved("oz.csv", "weather,R,N,S\nR,.5,.25,.25\nN,.5,0,.5\nS,.25,.25,.5\n"))
    assert [(5 * mass.lo, 5 * mass.hi) for mass in chain.stationary()] == [(2, 2), (1, 1), (2, 2)]


def test_riffle_shuffles_of_52_cards():
    """Bayer and Diaconis's figures. A deck's chance depends only on its count of rising sequences."""
    counts = range(1, 53)
    decks = {r: sum((-1) ** k * math.comb(53, k) * (r - k) ** 52 for k in range(r)) for r in counts}
    moves = {
        (r, s): Fraction(decks[s] * math.comb(53, 2 * r - s), decks[r] * 2**52)
        for r in counts
        for s in counts[: 2 * r]
    }
    chain = em.load(moves)
    for shuffles, distance in enumerate(
        ["1.000", "0.924", "0.614", "0.334", "0.167", "0.085", "0.043"], start=4
    ):
        assert_encloses(chain.distance(shuffles, "1"), distance)


def test_an_ehrenfest_urn(saved):
    """Its law is binomial, and with n balls the lazy urn's eigenvalues are 1 − k/n."""
    moves = [f"{k} {k} 12\n" for k in range(13)]
    moves += [f"{k} {k + 1} {12 - k}\n{k + 1} {k} {k + 1}\n" for k in range(12)]
    chain = em.load(saved("urn.txt", "".join(moves)), format="edges", normalize=True)
    assert [mass.lo * 2**12 for mass in chain.stationary()] == [math.comb(12, k) for k in range(13)]
    assert_encloses(chain.spectral_gap(), "0.083333333333")


@pytest.mark.parametrize(
    ("T", "free_energy"),
    [
        ("1.00000000000e+00", "-2.10278598918e+00"),
        ("2.30000000000e+00", "-2.23485650105e+00"),
        ("1.00000000000e+01", "-7.03365081304e+00"),
    ],
)
def test_the_free_energy_of_the_4_by_4_torus(T, free_energy):
    """Three rows of the table in github.com/todo-group/exact."""
    assert free_energy_error(Fraction(T), Fraction(free_energy)) <= Fraction("5.01e-12")


def test_the_whole_table_of_free_energies(public_data):
    lines = (public_data / "ising_4x4_free_energy.txt").read_text().splitlines()
    rows = [list(map(Fraction, line.split())) for line in lines if not line.startswith("#")]
    assert len(rows) == 96 and max(free_energy_error(*row) for row in rows) <= Fraction("5.01e-12")


@pytest.mark.parametrize(
    ("name", "log_z", "base", "mixing_time"),
    [
        ("pydeep_bars_stripes_4x4.npz", "59.6749019652105", math.e, 4298514),
        ("pylearn2_mnistvh.mat", "215.138405525317", math.e, None),
        ("pylearn2_dbm.mat", "9.91712630178746", math.e, 10),
        ("DBN_11.uai", "58.53066310", 10, None),
        ("DBN_14.uai", "151.15539945", 10, None),
        ("Grids_12.uai", "303.08595659", 10, None),
        ("spinglass_16.txt", "12.262479386572", math.e, None),
    ],
)
def test_public_models(public_data, name, log_z, base, mixing_time):
    model = em.load(public_data / name, format="ising-energy" if "spinglass" in name else None)
    assert_encloses(model.log_partition(), log_z, math.log(base))
    assert mixing_time is None or tau(em.GibbsChain(model)) == mixing_time


def test_public_chains(public_data):
    assert [5 * mass.lo for mass in em.load(public_data / "land_of_oz.csv").stationary()] == [2, 1, 2]
    regimes = em.load(public_data / "regimes.json", transpose=True)
    assert tau(regimes) == 2
    assert_encloses(regimes.spectral_gap(digits=15), "0.909466415468419")
    structure = em.load(public_data / "prism_lec3.tra").structure()
    assert (structure.closed_classes, structure.periods) == (((2, 5), (3,), (4,)), (2, 1, 1))
