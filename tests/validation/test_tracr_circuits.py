"""On transformers whose circuits are known, used components are supported and decoys are not."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch

from tests.validation.tracr import Program

PROGRAMS = ["frac_prevs", "histogram", "redundant_or", "reverse", "shuffle_dyck", "sort"]
ARCHITECTURE = Path(__file__).with_name("tracr.npm")
RESAMPLED = "resample(from: samples, draws: 8, seed: 0)"
# A changed answer moves the output by 1/6 or more, and rounding by no more than 0.0002.
MIN_EFFECT = 0.01


@pytest.fixture(scope="module")
def programs(outside_data):
    return {name: Program(outside_data / "tracr", name) for name in PROGRAMS}


@pytest.fixture
def standings(run, tmp_path):
    """Claims of each named breakpoint, in the same words, that replacing it moves the output."""
    shutil.copy(ARCHITECTURE, tmp_path)

    def standings(program, breakpoints, replacement, declarations=""):
        script = f"""
            use "./tracr.npm"
            data samples = rows(ids: {program.ids.tolist()}, input: row.ids)
            # The output at the BOS token means nothing.
            target change = distance(module("unembed") at 1..{program.ids.shape[1] - 1})
            {declarations}
        """
        for name, units in breakpoints.items():
            script += f"""
                claim {name} "The output depends on these units." {{
                  replacing {units} increases change
                  scope: finite_sample(samples)
                  primary: replacement = {replacement}, min_effect = {MIN_EFFECT}
                }}
            """
        report = run(script, model=program.model)
        assert report.notes == ()
        return {name: claim.standing for name, claim in report.claims.items()}

    return standings


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_module_computes_its_program(programs, name):
    program = programs[name]
    with torch.no_grad():
        output = program.model(program.ids)[:, 1:]
    if program.output_values is None:
        torch.testing.assert_close(output[..., 0], torch.tensor(program.answers))
    else:
        chosen = output.argmax(-1).tolist()
        assert [[program.output_values[i] for i in row] for row in chosen] == program.answers


def test_only_the_length_of_the_input_never_varies(programs):
    components = [(program, c) for program in programs.values() for c in program.components]
    assert Counter((c.name.split("_")[0], c.role) for _, c in components) == {
        ("head", "used"): 14,
        ("head", "decoy"): 15,
        ("neurons", "used"): 20,
        ("neurons", "decoy"): 13,
    }
    constant = {c.name for program, c in components if not program.varies(c)}
    of_length = {"head_length", "neurons_length", "neurons_opp_index"}
    assert constant == of_length | {f"{name}_copy" for name in of_length}


@pytest.mark.parametrize("name", PROGRAMS)
def test_resampling_tells_used_components_from_decoys(programs, standings, name):
    program, truth = programs[name], {"used": "supported", "decoy": "contradicted"}
    found = standings(program, {c.name: c.breakpoint for c in program.components}, RESAMPLED)
    assert found == {
        c.name: truth[c.role] if program.varies(c) else "inconclusive" for c in program.components
    }


def test_the_redundant_heads_can_be_switched_off_only_together(programs, standings):
    # `cccccc` has no `a`, so a patch from it can only turn an input of the OR off.
    no_a = "data no_a = samples with (ids: [0, 4, 4, 4, 4, 4, 4])"
    heads = {"one": "head(0, 0)", "other": "head(0, 1)", "both": "head(0, [0, 1])"}
    heads |= {"one_and_decoy": "head(0, [0, 2])"}
    assert standings(programs["redundant_or"], heads, "counterfactual(no_a)", no_a) == {
        "one": "contradicted",
        "other": "contradicted",
        "both": "supported",
        "one_and_decoy": "contradicted",
    }
