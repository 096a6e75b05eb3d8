"""Neural Path Machine: state claims about a neural network, and test them."""

from npm_lang.api import audit, check, diff, init, plan, register, run, sites, verify, why
from npm_lang.diagnostics import Diagnostic, NpmError, RunError, ScriptError

__all__ = [
    "Diagnostic",
    "NpmError",
    "RunError",
    "ScriptError",
    "audit",
    "check",
    "diff",
    "init",
    "plan",
    "register",
    "run",
    "sites",
    "verify",
    "why",
]
