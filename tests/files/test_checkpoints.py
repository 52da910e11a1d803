"""`--format torch`, against the real PyTorch."""

import os
import random
import sys
from importlib import import_module

import pytest

import exactmix as em

MODEL = em.RBM([[0.5, -1], [2, 0.25], [-0.75, 1.5]], [0.125, -0.5, 1], [-2, 0.75])


@pytest.fixture(scope="module")
def torch():
    if os.environ.get("EXACTMIX_REQUIRE_TORCH"):
        return import_module("torch")
    return pytest.importorskip("torch", "2.10", reason="PyTorch is not installed, and is no dependency")


@pytest.fixture
def module(torch):
    built = torch.nn.Module()
    for name, values in {"W": MODEL.W.T, "v_bias": MODEL.a, "h_bias": MODEL.b}.items():
        built.register_parameter(
            name, torch.nn.Parameter(torch.tensor(values.astype(float), dtype=torch.float32))
        )
    return built


def test_checkpoints_as_people_save_them(torch, module, tmp_path, refusal):
    state = module.state_dict()
    optimizer = {"state": {0: {"exp_avg": state["W"]}}, "param_groups": [{"lr": 0.1}]}
    nested = {"epoch": 3, "model_state_dict": state, "optimizer_state_dict": optimizer, "loss": 0.5}
    halved = {f"module.{key}": value.bfloat16() for key, value in state.items()}
    for saved in (state, nested, halved, dict(module.named_parameters())):
        for is_zip in (True, False):
            torch.save(saved, tmp_path / "m.pth", _use_new_zipfile_serialization=is_zip)
            assert "--format torch" in refusal(tmp_path / "m.pth")
            assert em.load(tmp_path / "m.pth", format="torch") == em.load(saved) == MODEL
    assert em.load(module) == MODEL
    torch.save(nested | {"temperature": 2.0}, tmp_path / "m.pt")
    assert "'temperature' may change the energy" in refusal(tmp_path / "m.pt", format="torch")

    P = torch.softmax(torch.arange(25.0).reshape(5, 5).sin(), dim=1)
    torch.save(P, tmp_path / "p.pt")
    assert em.load(tmp_path / "p.pt", format="torch") == em.load(P) == em.load(P.numpy())


def test_only_weights_within_the_limits_are_opened(torch, module, tmp_path, saved, refusal, monkeypatch):
    class LeavesATrace:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    looped = {}
    looped["self"] = looped
    path = tmp_path / "m.pt"
    for content, cause in (
        ({"W": LeavesATrace()}, "weights-only loader refuses"),
        (module, "state_dict()"),
        ({"W": torch.zeros(1).expand(10**5, 10**5)}, "limit"),
        (looped, "nesting"),
        ([module.W], "holds a list"),
    ):
        torch.save(content, path)
        assert cause in refusal(path, format="torch")
    assert not (tmp_path / "opened").exists()
    assert "Leave out --format torch" in refusal(saved("p.csv", "1"), format="torch")

    torch.save(module.state_dict(), path)
    whole, rng = path.read_bytes(), random.Random(0)
    for cut in rng.sample(range(1, len(whole) - 1), 30):
        assert "cut.pt: " in refusal(saved("cut.pt", whole[:cut]), format="torch")

    for version in ("2.6.0", "2.9.1+cpu"):
        monkeypatch.setattr(torch, "__version__", version)
        assert "2.10 or later" in refusal(path, format="torch")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install torch" in refusal(path, format="torch")
