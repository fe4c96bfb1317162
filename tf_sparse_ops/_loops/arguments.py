"""Reads and changes a call's arguments by name, however the caller passed them."""

import inspect
from collections.abc import Callable
from typing import Any


class Call:
    """A call of one of Keras's methods that has yet to be made."""

    def __init__(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._method = method
        self._bound = inspect.signature(method).bind(*args, **kwargs)
        self._bound.apply_defaults()

    def __getitem__(self, name: str) -> Any:
        """`None` if the method has no such argument."""
        return self._bound.arguments.get(name)

    def update(self, **arguments: Any) -> None:
        """Leaves out those that the method does not have."""
        known = self._bound.arguments
        known.update({name: value for name, value in arguments.items() if name in known})

    def run(self) -> Any:
        return self._method(*self._bound.args, **self._bound.kwargs)
