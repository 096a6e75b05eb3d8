"""Loads a model from the user's own Python file, which only they can allow."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_model as load_weights
from torch import nn

from npm_lang.compiler.terms import Term
from npm_lang.diagnostics import error, suggest

_MODULE_NAME = "_study_model"


def require_permission(term: Term, *, is_allowed: bool) -> None:
    if not is_allowed and os.environ.get("NPML_ALLOW_PYTHON") != "1":
        message = f"this script runs the Python code in {term.arguments[0].value}"
        hint = "read that file, then pass `--allow-python` or set `NPML_ALLOW_PYTHON=1`"
        raise error("python-not-allowed", message, term.span, hint)


def load_model(term: Term) -> nn.Module:
    # Seeded, so that weights which the factory draws are the same in every run.
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        model = _build(term)
    if not isinstance(model, nn.Module):
        message = f"`{term.arguments[1].value}` returned {type(model).__name__}"
        raise error("cannot-load-model", message, term.span, "return a `torch.nn.Module`")
    if (weights := term.options.get("weights")) is not None:
        try:
            load_weights(model, weights.value)
        except (OSError, RuntimeError, SafetensorError) as failure:
            message = f"cannot load {weights.value}: {' '.join(str(failure).split())}"
            hint = "save this model with `safetensors.torch.save_model`"
            raise error("bad-weights", message, weights.span, hint) from None
    return model


def _build(term: Term) -> Any:
    path, factory = (argument.value for argument in term.arguments)
    # Not imported, because a cached .pyc could be older than the file that was hashed.
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__ = path
    try:
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))
        if callable(function := vars(module).get(factory)):
            return function()
    except (Exception, SystemExit) as failure:  # the user's code can raise anything
        message = f"{path} raised {type(failure).__name__}: {failure}"
        hint = "it must run alone, importing installed packages only, and take no arguments"
        raise error("cannot-load-model", message, term.span, hint) from failure
    known = [name for name, value in vars(module).items() if callable(value)]
    message = f"{path} has no function or class `{factory}`"
    raise error("cannot-load-model", message, term.span, suggest(factory, known))
