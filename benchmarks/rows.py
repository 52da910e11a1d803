"""The rows of the table: a model, and who runs it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contender:
    """`function` is in this package. One with a `module` runs in an interpreter that has that module."""

    name: str
    function: str
    module: str | None = None


@dataclass(frozen=True)
class Result:
    """With a `failure`, `seconds` is how long the contender ran without an answer."""

    seconds: float
    memory: float = 0
    cores: float = 0
    answer: dict = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Row:
    name: str
    job: str
    model: tuple
    ours: str
    others: tuple[Contender, ...] = ()
    optional: bool = False


JOINT = Contender("NumPy, joint matrix", "baselines.tau_on_joint_matrix")
LAYER = Contender("NumPy, one layer", "baselines.tau_on_one_layer")
CHUNKED = Contender("NumPy, chunked", "baselines.chunked_log_z")
UNPRUNED = Contender("NumPy, every cut", "baselines.enumerated_conductance")
NUMPY = Contender("importing NumPy", "startup.import_numpy")
PYDTMC = Contender("PyDTMC", "peers.pydtmc_tau", "pydtmc")
PYDTMC_CUT = Contender("PyDTMC", "peers.pydtmc_conductance", "pydtmc")
DWAVE, DWAVE_ISING, DWAVE_DBM = (
    Contender("dwave-samplers", f"peers.dwave_{kind}", "dwave.samplers") for kind in ("rbm", "ising", "dbm")
)
RBMS = Contender("rbms", "peers.rbms_log_z", "rbms")
LOADTXT = Contender("numpy.loadtxt", "baselines.read_csv")
EIGVALS = Contender("numpy.linalg.eigvals", "baselines.chain_gap")
POWERS = Contender("NumPy", "baselines.chain_law_and_tau")
PYDTMC_CHAIN = Contender("PyDTMC", "peers.pydtmc_law_and_tau", "pydtmc")
LANCZOS = Contender("SciPy", "baselines.lanczos_gap")
DEEPTIME = Contender("deeptime", "peers.deeptime_hitting", "deeptime")
SPARSE = Contender("SciPy", "baselines.sparse_distance")


def _tau(n, m, *others):
    return Row(f"tau-{n}x{m}", f"τ, standard {n} × {m}", ("standard", n, m), "ours.tau", others)


def _slow(n):
    return Row(
        f"slow-{n}x{n}", f"τ, Theorem 15's {n} × {n}, r = 4 ± 1%", ("two_blocks", n, 4, 0.01), "ours.tau"
    )


def _log_z(n, m, others=(CHUNKED, DWAVE, RBMS)):
    return Row(f"logz-{n}x{m}", f"ln Z, {n} × {m}", ("standard", n, m, 0.1), "ours.rbm_log_z", others)


def _phi(name, job, model, other):
    return Row(f"phi-{name}", f"Φ*, {job}", model, "ours.conductance", (other,))


def _sampler(name, job, units):
    function = name.replace("-", "_")
    dense = Contender("NumPy, dense", f"baselines.{function}")
    job = f"{job}, standard {units} × {units} (4,096 states)"
    return Row(name, job, ("standard", units, units), f"ours.{function}", (dense,))


def _bare(name, job, model, ours, *others):
    return Row(f"chain-{name}", job, model, f"ours.{ours}", others)


def _field(name, job, document, sampler):
    return Row(name, f"τ and gap of `{sampler}`, {job}", (None, document, sampler), "ours.field_tau_and_gap")


def _analyze(n):
    script = Contender("NumPy script", "startup.plain_analysis")
    job = f"`exactmix analyze`, standard {n} × {n}, with start-up"
    return Row(f"analyze-{n}x{n}", job, ("saved_rbm", n, n, 1), "startup.analyze", (script,))


def _numpy(function):
    return (Contender("NumPy", f"baselines.{function}"),)


def _scipy(function):
    return Contender("SciPy", f"baselines.{function}")


def _spins(name, job, rows, columns, is_glass=False):
    kind = "spin glass" if is_glass else "ferromagnet"
    return Row(
        f"{'glass' if is_glass else 'spins'}-{name}-{rows}x{columns}",
        f"{job} of `glauber`, {rows} × {columns} {kind}",
        ("spin_lattice", rows, columns, 0.4, is_glass),
        f"ours.spins_{name}",
        (_scipy(f"spins_{name}"),),
    )


_GRID, _DRIFT = ("sparse_grid", 317), ("sparse_grid", 317, 0.5)
_CURIE_WEISS = {"type": "ising", "graph": "complete(40)", "beta": "1.5/40"}
_INDEPENDENT_SETS = {"type": "hard-core", "graph": "complete_bipartite(25,25)", "fugacity": 1}
_WEAK = ("standard", 14, 14, 0.3)
_ANALYZE = (None, "analyze", "[[0.1]]", "--only", "mixing-time")
_SPARSE_JOB = "Structure, π and d(1000) from a start, 20,000 states: "

ROWS = (
    _tau(5, 5, PYDTMC, JOINT, LAYER),
    _tau(6, 6, JOINT, LAYER),
    _tau(12, 12, LAYER),
    _tau(13, 13),
    _tau(20, 8, LAYER),
    _tau(8, 20, LAYER),
    _tau(14, 14),
    _tau(15, 15),
    _tau(16, 16),
    Row(
        "weak-784x500", "τ and gap, 784 × 500 of scale 0.01", ("standard", 784, 500, 0.01), "ours.tau_and_gap"
    ),
    Row("gap-16x16", "Gap, standard 16 × 16", ("standard", 16, 16), "ours.gap"),
    Row("gap-18x18", "Gap, standard 18 × 18", ("standard", 18, 18), "ours.gap", optional=True),
    Row("wells-16x16", "τ, 16 × 16 with two wells", ("two_wells", 16, 0.5), "ours.tau"),
    Row(
        "bars-16x16",
        "τ and gap, 16 × 16 trained on bars and stripes",
        ("bars_and_stripes",),
        "ours.tau_and_gap",
    ),
    _slow(8),
    _slow(10),
    Row(
        "twins-200", "Theorem 15's 200 × 200, r = 0.025", ("two_blocks", 200, 0.025), "ours.tau_gap_and_log_z"
    ),
    Row(
        "twins-1000",
        "1000 × 1000, all weights −7/1000",
        ("constant", 1000, 1000, -0.007),
        "ours.tau_gap_and_log_z",
    ),
    _field("curie-weiss", "Curie–Weiss, 40 spins at β = 1.5/40", _CURIE_WEISS, "glauber"),
    _field("k25-glauber", "independent sets of K₂₅,₂₅", _INDEPENDENT_SETS, "glauber"),
    _field("k25-alternating", "independent sets of K₂₅,₂₅", _INDEPENDENT_SETS, "alternating"),
    Row("curve-9x9", "d(1) to d(50), standard 9 × 9", ("standard", 9, 9), "ours.curve", _numpy("curve")),
    Row(
        "curve-weak", "The same, weights of scale 0.1", ("standard", 9, 9, 0.1), "ours.curve", _numpy("curve")
    ),
    Row("gap-weak", "Gap, 14 × 14, weights of scale 0.3", _WEAK, "ours.gap", (LANCZOS,)),
    Row("tau-weak", "Its τ", _WEAK, "ours.tau"),
    Row(
        "timescales",
        "Five timescales, 12 × 10 trained on bars and stripes",
        ("bars_and_stripes", 3, 10),
        "ours.timescales",
        _numpy("timescales"),
    ),
    Row(
        "load-784x500",
        "Loading 784 × 500 from .npz",
        ("saved_rbm", 784, 500),
        "ours.load_rbm",
        _numpy("read_npz"),
    ),
    Row("compare-4x4", "`compare`, standard 4 × 4", ("standard", 4, 4), "ours.compared_gaps"),
    Row("law-10x10", "π, standard 10 × 10", ("standard", 10, 10), "ours.stationary", _numpy("stationary")),
    Row("scan-gap", "Gap of `scan`, 2 × 5 lattice", ("ladder", 5, 0.4), "ours.scan_gap", _numpy("scan_gap")),
    _sampler("glauber-tau", "τ of `glauber`", 6),
    _sampler("glauber-gap", "Gap of `glauber`", 6),
    _sampler("tempering-tau", "τ of `tempering(1, 1/2)`", 3),
    _bare(
        "array",
        "Loading a dense chain of 1000 states, from NumPy",
        ("saved_chain", 1000),
        "load_array",
        LOADTXT,
    ),
    _bare("csv", "Loading a dense chain of 1000 states from CSV", ("saved_chain", 1000), "load_csv", LOADTXT),
    _bare(
        "gap",
        "Gap, 1000 states, reversible up to rounding",
        ("dense_chain", 1000, True),
        "chain_gap",
        EIGVALS,
    ),
    _bare(
        "tau",
        "π and τ, 1000 states, not reversible",
        ("dense_chain", 1000),
        "chain_law_and_tau",
        PYDTMC_CHAIN,
        POWERS,
    ),
    _bare("gap-500", "Gap, 500 states, not reversible", ("dense_chain", 500), "chain_gap", EIGVALS),
    _bare("gap-2000", "The same, 2,000 states", ("dense_chain", 2000), "chain_gap", EIGVALS),
    _bare("urn", "π and τ, lazy Ehrenfest urn of 500 balls", ("ehrenfest", 500), "chain_law_and_tau", POWERS),
    _bare("sparse", _SPARSE_JOB + "a reversible torus", ("sparse_walk", 100), "sparse_chain", SPARSE),
    _bare("drift", _SPARSE_JOB + "a torus with a drift", ("sparse_walk", 100, 0.5), "sparse_chain", SPARSE),
    _bare("grid-gap", "Gap, a grid of 100,489 states", _GRID, "chain_gap", _scipy("sparse_gap")),
    _bare("grid-tau", "Its τ", _GRID, "chain_tau"),
    _bare(
        "grid-hit",
        "A hitting time, with a drift",
        _DRIFT,
        "chain_hitting",
        _scipy("sparse_hitting"),
        DEEPTIME,
    ),
    _bare("grid-law", "π, with a drift", _DRIFT, "chain_law", _scipy("sparse_law")),
    _spins("distance", "d(100) from a start", 4, 5),
    _spins("tau", "τ from a start", 4, 4),
    _spins("tau", "τ from a start", 4, 5),
    _spins("gap", "Gap", 4, 4),
    _spins("gap", "Gap", 4, 5),
    _spins("gap", "Gap", 4, 4, is_glass=True),
    _log_z(20, 20),
    _log_z(100, 16),
    _log_z(784, 20),
    _log_z(784, 25, ()),
    Row(
        "logz-gaussian-784x24",
        "ln Z, Gaussian-Bernoulli 784 × 24",
        ("standard", 784, 24, 0.1),
        "ours.gaussian_log_z",
        _numpy("gaussian_log_z"),
    ),
    Row(
        "logz-strong",
        "ln Z, 784 × 16, weights of scale 10",
        ("standard", 784, 16, 10),
        "ours.rbm_log_z",
        (CHUNKED,),
    ),
    Row("logz-torus", "ln Z, 10 × 10 torus", ("torus", 10), "ours.ising_log_z", (DWAVE_ISING,)),
    Row("logz-deep", "ln Z, DBM of 20 layers of 10", ("deep", 20, 10), "ours.dbm_log_z", (DWAVE_DBM,)),
    _phi("2x3", "standard 2 × 3 (32 states)", ("standard", 2, 3), UNPRUNED),
    _phi("subset-sum", "2 × 3 with W = 0", ("standard", 2, 3, 0), UNPRUNED),
    _phi("ties", "32 equal states", ("constant", 2, 3, 0), UNPRUNED),
    _phi("wells", "3 × 3 with two wells (64 states)", ("two_wells", 3, 2), PYDTMC_CUT),
    _phi("3x3", "standard 3 × 3", ("standard", 3, 3), PYDTMC_CUT),
    _phi("4x4", "standard 4 × 4", ("standard", 4, 4), PYDTMC_CUT),
    _analyze(3),
    _analyze(10),
    Row("help", "`exactmix --help`", (None, "--help"), "startup.command", (NUMPY,)),
    Row("help-imports", "what `--help` imports", (None, "--help"), "startup.heavy_imports"),
    Row(
        "analyze-imports",
        "what `analyze '[[0.1]]' --only mixing-time` imports",
        _ANALYZE,
        "startup.heavy_imports",
    ),
)
