"""Records a forward pass as a tape, and notices what would make a replay of it wrong."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from npm_lang.binding.containers import tensors_in
from npm_lang.evidence.manifest import Site
from npm_lang.runtime.tape.cellwise import is_cheap
from npm_lang.runtime.tape.record import (
    Operation,
    SiteNode,
    Tape,
    Unreplayable,
    Value,
    positional_names,
    values_in,
    written_arguments,
)

_LABEL = "_npm_lang_label"
# These hand a tensor's numbers to Python without passing through the dispatcher.
_ESCAPES = {"tolist", "numpy", "__array__", "__dlpack__", "data_ptr"}
# These size their result by the numbers, and Python can branch on a size unseen.
_SIZED_BY_VALUES = {"argwhere", "nonzero_numpy", "unique_consecutive", "unique_dim_consecutive"}
# These address memory directly, which a copy of their operand lays out differently.
_BY_STRIDES = {"as_strided", "as_strided_"}


class Recorder:
    """A context for one pass. `failure` says why its tape must not be used, if it must not."""

    def __init__(self, roots: Collection[Site]) -> None:
        self.roots = roots
        self.tape = Tape()
        self.failure: str | None = None
        self._is_paused = False
        # Labels hold this and a number, so that no tensor keeps a tape alive.
        self._token = object()
        self._values: list[Value] = []
        self._writes: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()
        self._live_storages: WeakSet[torch.UntypedStorage] = WeakSet()
        self._holders: dict[torch.UntypedStorage, list[Value]] = defaultdict(list)
        self._modes = ExitStack()

    def __enter__(self) -> None:
        self._modes.enter_context(_Functions(self._check_escape))
        self._modes.enter_context(_Operations(self._dispatch))

    def __exit__(self, *_: object) -> None:
        self._modes.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def mark(
        self, site: Site, seen: Tensor, result: Tensor, before: Tensor, after: Tensor
    ) -> Tensor:
        """Puts a site on the tape, and returns the tensor that the model goes on with."""
        with self._guarded():
            source = self._live_value(seen)
            if source is not None or site in self.roots:
                # A new object on the same memory: other users of `seen` must not see the edit.
                result = result.view_as(result) if result is seen else result
                output = self._label(result, is_kept=True)
                self.tape.nodes.append(SiteNode(site, source, output, before, after))
        return result

    def _check_escape(self, function: Any, arguments: Any) -> None:
        if getattr(function, "__name__", "") in _ESCAPES and not self._is_paused:
            with self._guarded():
                if self._live_value(arguments[0]) is not None:
                    raise Unreplayable("the model hands an activation to Python")

    def _dispatch(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_paused or self.failure:
            return function(*args, **kwargs)
        named = dict(zip(positional_names(function), args, strict=False)) | kwargs
        written = [
            t for name in written_arguments(function) for _, t in tensors_in(named.get(name))
        ]
        arguments = None
        with self._guarded():
            if any(self._live_value(tensor) for _, tensor in tensors_in(named)):
                arguments = {name: self._operand(value) for name, value in named.items()}
            for tensor in written:
                self._before_write(tensor.untyped_storage(), is_live=arguments is not None)
        result = function(*args, **kwargs)
        if arguments is not None:
            with self._guarded():
                self._add(function, arguments, result, None if written else args)
        return result

    def _add(self, function: Any, arguments: dict[str, Any], result: Any, unwritten: Any) -> None:
        results = [
            x for x in (result if isinstance(result, list | tuple) else [result]) if x is not None
        ]
        if not all(isinstance(item, Tensor) for item in results):
            raise Unreplayable("the model branches on an activation")
        if _is_sized_by_values(function, arguments):
            raise Unreplayable("the shape of a tensor depends on an activation")
        if function.overloadpacket.__name__ in _BY_STRIDES:
            raise Unreplayable("the model reads an activation by its strides")
        if unwritten and result is unwritten[0] and self._live_value(result):
            return
        is_view = function.is_view
        outputs = tuple(self._label(item, is_kept=not is_cheap(function)) for item in results)
        inputs = {
            v.tensor.untyped_storage()
            for v in values_in([*arguments.values()])
            if v.tensor is not None
        }
        for item in results:
            if not is_view and item.untyped_storage() not in inputs:
                self._live_storages.add(item.untyped_storage())
        self.tape.nodes.append(Operation(function, arguments, outputs))

    def _operand(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self._operand(item) for item in argument]
        if not isinstance(argument, Tensor):
            return argument
        return self._live_value(argument) or self._kept(Value(argument.shape, False), argument)

    def _label(self, tensor: Tensor, *, is_kept: bool) -> Value:
        value = Value(tensor.shape, True, producer=len(self.tape.nodes), dtype=tensor.dtype)
        writes = self._writes.get(tensor.untyped_storage(), 0)
        setattr(tensor, _LABEL, (self._token, len(self._values), writes))
        self._values.append(value)
        return self._kept(value, tensor) if is_kept else value

    def _kept(self, value: Value, tensor: Tensor) -> Value:
        value.tensor = tensor
        self._holders[tensor.untyped_storage()].append(value)
        return value

    def _live_value(self, tensor: Tensor) -> Value | None:
        storage = tensor.untyped_storage()
        token, number, writes = getattr(tensor, _LABEL, (None, 0, 0))
        if token is self._token and writes == self._writes.get(storage, 0):
            return self._values[number]
        if token is self._token or storage in self._live_storages:
            raise Unreplayable("the model changes an activation through another view of it")
        return None

    def _before_write(self, storage: torch.UntypedStorage, *, is_live: bool) -> None:
        for value in self._holders.pop(storage, ()):
            assert value.tensor is not None
            value.tensor = value.tensor.clone()
        self._writes[storage] = self._writes.get(storage, 0) + 1
        if is_live:
            self._live_storages.add(storage)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """The pass goes on after a failure, because its own results are still right."""
        try:
            yield
        except (Unreplayable, NotImplementedError) as failure:  # sparse tensors have no storage
            self.failure = self.failure or str(failure)


def _is_sized_by_values(function: Any, arguments: dict[str, Any]) -> bool:
    match name := function.overloadpacket.__name__:
        case "where":
            return len(arguments) == 1
        case "index":
            masks = (torch.bool, torch.uint8)
            return any(v.is_live and v.dtype in masks for v in values_in(arguments["indices"]))
        case "one_hot":
            return bool(arguments.get("num_classes", -1) < 0)
        case "repeat_interleave":
            return any(value.is_live for value in values_in(arguments["repeats"]))
    return name in _SIZED_BY_VALUES or torch.Tag.dynamic_output_shape in function.tags


class _Operations(TorchDispatchMode):
    def __init__(self, handle: Callable[[Any, Any, dict[str, Any]], Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handle = handle

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Torch would import its compiler here, which takes longer than most runs.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})


class _Functions(TorchFunctionMode):
    def __init__(self, inspect: Callable[[Any, Any], None]) -> None:
        super().__init__()
        self._inspect = inspect

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._inspect(func, args)
        return func(*args, **(kwargs or {}))
