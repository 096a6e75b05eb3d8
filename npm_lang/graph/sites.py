"""Finds the site that `module(…)` or `module_input(…)` names, and names a site."""

from __future__ import annotations

from collections import defaultdict

from npm_lang.compiler.terms import Term, literal
from npm_lang.diagnostics import counted, error, quoted, suggest
from npm_lang.evidence.manifest import Model, Side, Site


class Sites:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._by_call: dict[tuple[str, Side, int], list[Site]] = defaultdict(list)
        for site in model.sites:
            self._by_call[site.module, site.side, site.call].append(site)

    def find(self, term: Term, written_name: str) -> Site:
        name = self._full_name(written_name, term)
        calls, call = self._model.modules[name].calls, term.option("call")
        if calls == 0:
            message = f"the model never calls `{name}`, so it has no activation"
            raise error("module-not-called", message, term.span, "`npml sites` lists the sites")
        if (call is None and calls > 1) or (call or 0) >= calls:
            message = f"the model calls `{name}` {'once' if calls == 1 else f'{calls} times'}"
            hint = (
                f"say which with `call:`, from 0 to {calls - 1}" if calls > 1 else "remove `call:`"
            )
            raise error("ambiguous-call", message, term.span, hint)
        side: Side = "output" if term.op == "module" else "input"
        site = self._field(term, name, self._by_call[name, side, call or 0])
        if site.shape is None:
            message = f"the tensor at `{self.label(site)}` does not keep rows and tokens apart"
            raise error("unusable-site", message, term.span, "`npml sites` lists the usable ones")
        if site.is_bypassed:
            message = f"`{name}` works in place, and an edit here would break what relies on that"
            raise error("unusable-site", message, term.span, "use the module before or after it")
        return site

    def label(self, site: Site) -> str:
        if not site.module:
            return site.side
        parts = [literal(site.module)]
        if self._model.modules[site.module].calls > 1:
            parts.append(f"call: {site.call}")
        if site != self._default(self._by_call[site.module, site.side, site.call]):
            parts.append(f"field: {site.field if site.field.isdigit() else literal(site.field)}")
        return f"{'module' if site.side == 'output' else 'module_input'}({', '.join(parts)})"

    def _full_name(self, name: str, term: Term) -> str:
        model = self._model
        for candidate in (name, f"{model.base_prefix}.{name}"):
            if name and (full := model.aliases.get(candidate, candidate)) in model.modules:
                return full
        known = [module for module in model.modules if module]
        short = [module.removeprefix(f"{model.base_prefix}.") for module in known]
        hint = suggest(name, known + short, f"it has {quoted(known, 6)}.")
        message = f"the model has no module `{name}`"
        span = term.arguments[0].span
        raise error("unknown-module", message, span, f"{hint} `npml sites` lists them all.")

    def _field(self, term: Term, name: str, sites: list[Site]) -> Site:
        if "field" not in term.options:
            chosen = self._default(sites)
        else:
            field = str(term.option("field"))
            # A lone tensor is field 0, so that one map serves a module with and without a tuple.
            matches = [s for s in sites if s.field == field or (s.field, field) == ("", "0")]
            chosen = matches[0] if matches else None
        if chosen is None:
            fields = [site.field or "0" for site in sites]
            message = f"`{name}` has {counted(len(sites), 'tensor')} here"
            hint = f"set `field:` to one of {quoted(fields)}" if sites else "name another module"
            raise error("ambiguous-field", message, term.span, hint)
        return chosen

    @staticmethod
    def _default(sites: list[Site]) -> Site | None:
        return sites[0] if len(sites) == 1 or (sites and sites[0].side == "input") else None
