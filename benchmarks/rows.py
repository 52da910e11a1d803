"""The rows of the table: a model, who runs it, and what exactmix must reach."""

from collections.abc import Callable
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
    timed_out: bool = False


@dataclass(frozen=True)
class Target:
    """`met` takes our result, and the result of `rival` if there is one."""

    text: str
    met: Callable[[Result, Result | None], bool]
    rival: Contender | None = None
    timed: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    job: str
    model: tuple
    ours: str
    others: tuple[Contender, ...] = ()
    targets: tuple[Target, ...] = ()
    optional: bool = False


JOINT = Contender("NumPy, joint matrix", "baselines.tau_on_joint_matrix")
LAYER = Contender("NumPy, one layer", "baselines.tau_on_one_layer")
PRODUCT = Contender("one 4096 product", "baselines.one_product")
CHUNKED = Contender("NumPy, chunked", "baselines.chunked_log_z")
UNPRUNED = Contender("NumPy, every cut", "baselines.enumerated_conductance")
NUMPY = Contender("importing NumPy", "startup.import_numpy")
PYDTMC = Contender("PyDTMC", "peers.pydtmc_tau", "pydtmc")
PYDTMC_CUT = Contender("PyDTMC", "peers.pydtmc_conductance", "pydtmc")
DWAVE, DWAVE_ISING, DWAVE_DBM = (
    Contender("dwave-samplers", f"peers.dwave_{kind}", "dwave.samplers") for kind in ("rbm", "ising", "dbm")
)
RBMS = Contender("rbms", "peers.rbms_log_z", "rbms")


def faster(times, rival, text=None):
    text = text or (f"{times}× {rival.name}" if times > 1 else f"ahead of {rival.name}")
    return Target(text, lambda ours, theirs: theirs.seconds >= times * ours.seconds, rival, timed=True)


def within(gigabytes):
    return Target(f"in {gigabytes} GB", lambda ours, _: ours.memory <= gigabytes * 1e9)


def narrow(width, text):
    def met(ours, _):
        ends = ours.answer.items()
        return all(
            hi is not None and hi - lo <= lo * (width or (name != "τ") * 1e-9) for name, (lo, hi) in ends
        )

    return Target(text, met)


EXACT = narrow(0, "exact")
NINE_DIGITS = narrow(1e-9, "9 digits")
# Where both find the same cut, the two values differ by rounding.
GOOD_CUT = Target(
    "cut no worse than PyDTMC's",
    lambda ours, theirs: ours.answer["Φ*"][1] <= theirs.answer["cut"] + 1e-12,
    PYDTMC_CUT,
)
KNOWN_CUT = Target("at most 0.40536", lambda ours, _: ours.answer["Φ*"][1] <= 0.40536)
BOTH_CORES = Target("on both cores", lambda ours, _: ours.cores > 1.5)
LIGHT = Target("no SymPy, matplotlib or Dask", lambda ours, _: ours.answer["heavy imports"] == 0)


def _tau(n, m, others, *targets):
    return Row(
        f"tau-{n}x{m}", f"τ, standard {n} × {m}", ("standard", n, m), "ours.tau", others, (EXACT, *targets)
    )


def _slow(n, target):
    job = f"τ, Theorem 15's {n} × {n}, r = 4 ± 1%"
    return Row(f"slow-{n}x{n}", job, ("two_blocks", n, 4, 0.01), "ours.tau", (), (target,))


def _log_z(n, m, *targets):
    others, ahead = (CHUNKED, DWAVE, RBMS), (faster(1, DWAVE), faster(1, RBMS))
    return Row(
        f"logz-{n}x{m}",
        f"ln Z, {n} × {m}",
        ("standard", n, m, 0.1),
        "ours.rbm_log_z",
        others,
        (*targets, *ahead),
    )


def _phi(name, job, model, others, *targets):
    return Row(f"phi-{name}", f"Φ*, {job}", model, "ours.conductance", others, targets)


_ANALYZE = (None, "analyze", "[[0.1]]", "--only", "mixing-time")

ROWS = (
    _tau(5, 5, (PYDTMC, JOINT, LAYER), faster(300, PYDTMC)),
    _tau(6, 6, (JOINT, LAYER), faster(200, JOINT)),
    _tau(12, 12, (PRODUCT, LAYER), faster(1 / 4, PRODUCT, "the time of 4 products"), within(1.5)),
    _tau(13, 13, (), within(4)),
    _tau(20, 8, (LAYER,), within(4)),
    _tau(8, 20, (LAYER,), within(4)),
    Row("tau-14x14", "τ, standard 14 × 14", ("standard", 14, 14), "ours.tau_past_the_limits", optional=True),
    _slow(8, EXACT),
    _slow(10, narrow(1e-3, "relative width 1e-3")),
    Row(
        "twins-200",
        "Theorem 15's 200 × 200, r = 0.025",
        ("two_blocks", 200, 0.025),
        "ours.tau_gap_and_log_z",
        (),
        (EXACT,),
    ),
    Row(
        "twins-1000",
        "1000 × 1000, all weights −7/1000",
        ("constant", 1000, 1000, -0.007),
        "ours.tau_gap_and_log_z",
        (),
        (EXACT,),
    ),
    _log_z(20, 20),
    _log_z(100, 16),
    _log_z(784, 20, faster(20, CHUNKED)),
    Row(
        "logz-784x25",
        "ln Z, 784 × 25",
        ("standard", 784, 25, 0.1),
        "ours.rbm_log_z",
        (),
        (NINE_DIGITS, within(1), BOTH_CORES),
    ),
    Row(
        "logz-strong",
        "ln Z, 784 × 16, weights of scale 10",
        ("standard", 784, 16, 10),
        "ours.rbm_log_z",
        (CHUNKED,),
        (NINE_DIGITS,),
    ),
    Row(
        "logz-torus", "ln Z, 10 × 10 torus", ("torus", 10), "ours.ising_log_z", (DWAVE_ISING,), (NINE_DIGITS,)
    ),
    Row(
        "logz-deep",
        "ln Z, DBM of 20 layers of 10",
        ("deep", 20, 10),
        "ours.dbm_log_z",
        (DWAVE_DBM,),
        (NINE_DIGITS,),
    ),
    _phi("2x3", "standard 2 × 3 (32 states)", ("standard", 2, 3), (UNPRUNED,), EXACT, faster(1, UNPRUNED)),
    _phi("subset-sum", "2 × 3 with W = 0", ("standard", 2, 3, 0), (UNPRUNED,), EXACT, faster(1, UNPRUNED)),
    _phi("ties", "32 equal states", ("constant", 2, 3, 0), (UNPRUNED,), EXACT, faster(1, UNPRUNED)),
    _phi("wells", "3 × 3 with two wells (64 states)", ("two_wells", 3, 2), (PYDTMC_CUT,), EXACT, GOOD_CUT),
    _phi("3x3", "standard 3 × 3", ("standard", 3, 3), (PYDTMC_CUT,), KNOWN_CUT, GOOD_CUT),
    _phi("4x4", "standard 4 × 4", ("standard", 4, 4), (PYDTMC_CUT,), GOOD_CUT),
    Row(
        "help",
        "`exactmix --help`",
        (None, "--help"),
        "startup.command",
        (NUMPY,),
        (faster(1 / 2, NUMPY, "within twice that"),),
    ),
    Row("help-imports", "what `--help` imports", (None, "--help"), "startup.heavy_imports", (), (LIGHT,)),
    Row(
        "analyze-imports",
        "what `analyze '[[0.1]]' --only mixing-time` imports",
        _ANALYZE,
        "startup.heavy_imports",
        (),
        (LIGHT,),
    ),
)
