"""The digest of a model: its weights, buffers, structure, settings, hooks and own code."""

from __future__ import annotations

import functools
import inspect
from concurrent.futures import ThreadPoolExecutor
from types import CodeType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn

from npm_lang.evidence.digests import digest, digest_bytes

# Their code is identified by its version, which every record holds.
_LIBRARIES = {"torch", "transformers", "npm_lang", "builtins"}
_BOOKKEEPING = {*vars(nn.Module()), "name_or_path", "_is_hf_initialized"}
_MAX_DEPTH = 4


def model_digest(model: nn.Module, *context: object) -> str:
    tensors = dict([*model.named_parameters(), *model.named_buffers()])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        weights = dict(zip(tensors, pool.map(_tensor_digest, tensors.values()), strict=True))
    sources = functools.cache(_class_sources)
    structure = [
        [name, sources(type(module)), _describe(_settings(module), _MAX_DEPTH)]  # type: ignore[arg-type]
        for name, module in model.named_modules(remove_duplicate=False)
    ]
    return digest([weights, structure, context])


def _tensor_digest(tensor: Tensor) -> str:
    flat = tensor.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8)
    return f"{tensor.dtype} {list(tensor.shape)} {digest_bytes(flat.numpy().data)}"


def _settings(module: nn.Module) -> dict[str, Any]:
    hooks = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
    return {k: v for k, v in vars(module).items() if k not in _BOOKKEEPING} | {"": hooks}


def _is_library(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").partition(".")[0] in _LIBRARIES


def _class_sources(kind: type) -> list[object]:
    own = [base for base in kind.__mro__ if not _is_library(base)]
    methods = [m for base in own for m in vars(base).values() if isinstance(m, FunctionType)]
    return [kind.__qualname__, [_describe(method, _MAX_DEPTH) for method in methods]]


def _describe(value: object, depth: int) -> object:
    """What can be seen of a value that a forward pass might read."""
    if value is None or isinstance(value, bool | int | float | str | torch.dtype):
        return repr(value)
    if isinstance(value, Tensor):
        return _tensor_digest(value)
    if depth == 0 or isinstance(value, nn.Module):
        return type(value).__qualname__
    match value:
        case dict():
            return {str(key): _describe(item, depth - 1) for key, item in value.items()}
        case list() | tuple():
            return [_describe(item, depth - 1) for item in value]
        case set() | frozenset():
            return sorted(str(_describe(item, depth - 1)) for item in value)
        case functools.partial():
            return _describe([value.func, value.args, value.keywords], depth - 1)
        case MethodType():
            return _describe([value.__func__, value.__self__], depth - 1)
        case FunctionType() if not _is_library(value):
            seen = inspect.getclosurevars(value)
            reads = [value.__code__, value.__defaults__, dict(seen.nonlocals), dict(seen.globals)]
            return [_describe(item, depth - 1) for item in reads]
        case CodeType():
            # Bytecode, because a class defined in a notebook has no source file.
            return [value.co_code.hex(), value.co_names, _describe(value.co_consts, _MAX_DEPTH)]
    if hasattr(value, "__array__"):
        return repr(value.__array__().tolist())
    if inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
        return getattr(value, "__name__", "")
    state = {} if _is_library(type(value)) else getattr(value, "__dict__", {})
    return [_class_sources(type(value)) if depth > 2 else "", _describe(state, depth - 1)]
