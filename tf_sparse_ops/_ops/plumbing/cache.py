"""The table cache: remembers what was derived from a tensor, so that it is derived only once.

An entry is stored on the tensor that it came from, its owner, and so dies with it. An entry can
also be dropped earlier, at any time. A caller must therefore give the same results, and the same
errors, whether it finds one or not.
"""

import dataclasses
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.checks import checked_int
from tf_sparse_ops._ops.plumbing.library import raw_ops

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_ENTRIES_PER_OWNER = 16  # In each cache. A network uses a handful of windows on one level.
_clock = itertools.count()


@dataclasses.dataclass(eq=False)
class _Entry:
    value: Any  # None once it has been dropped.
    size: int  # In bytes.
    partner: weakref.ref[tf.Tensor] | None
    last_used: int


class _Budget:
    """Bounds the bytes of all entries in the process, by dropping the least recently used."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: weakref.WeakSet[_Entry] = weakref.WeakSet()
        # Entries that died with their owners stay in this sum until the next `trim`.
        self._most_bytes_held = 0

    def admit(self, entry: _Entry) -> None:
        self._entries.add(entry)
        self._most_bytes_held += entry.size
        if self._most_bytes_held > self.limit:
            self.trim(self.limit)

    def trim(self, limit: int) -> None:
        held = 0
        for entry in sorted(self._entries, key=lambda entry: entry.last_used, reverse=True):
            if held + entry.size <= limit:
                held += entry.size
            else:
                entry.value = None
                self._entries.discard(entry)
        self._most_bytes_held = held


_budget = _Budget(512 * 2**20)
_lock = threading.Lock()  # Held to add or drop entries. Finding one needs no lock.


class Cache(Generic[Key, Value]):
    """One kind of derived value. A module makes one for each kind, as a constant.

    A value must not refer to its owner, or the two would wait for the garbage collector.
    """

    def get(self, owner: tf.Tensor, key: Key, partner: tf.Tensor | None = None) -> Value | None:
        entry = self._entries_of(owner).get((key, id(partner)))
        if entry is None or (entry.partner is not None and entry.partner() is not partner):
            return None
        entry.last_used = next(_clock)
        return entry.value

    def put(
        self, owner: tf.Tensor, key: Key, value: Value, partner: tf.Tensor | None = None
    ) -> None:
        """`partner` is a second tensor that the value came from. The entry holds it weakly."""
        reference = None if partner is None else weakref.ref(partner)
        entry = _Entry(value, _bytes_in(value), reference, next(_clock))
        if entry.size > _budget.limit:
            return
        with _lock:
            entries = self._entries_of(owner)
            _make_room(entries)
            entries[key, id(partner)] = entry
            if entry.size > 0:
                _budget.admit(entry)

    def get_or_make(
        self,
        owner: tf.Tensor,
        key: Key,
        make: Callable[[], Value],
        partner: tf.Tensor | None = None,
    ) -> Value:
        value = self.get(owner, key, partner)
        if value is None:
            value = make()
            self.put(owner, key, value, partner)
        return value

    def _entries_of(self, owner: tf.Tensor) -> dict[Hashable, _Entry]:
        """The owner's entries, or a throwaway dict if it comes from outside the current context.

        A result made inside a `cond`, a `while_loop` or a trace cannot be used outside it. Such
        work is simply repeated, and Grappler merges the identical ops.
        """
        if tf.is_symbolic_tensor(owner):
            is_local = owner.graph is tf.compat.v1.get_default_graph()
        else:
            is_local = tf.executing_eagerly()
        if not is_local:
            return {}
        # Native ops and their portable forms cannot read each other's tables.
        caches = vars(owner).setdefault("_tf_sparse_ops_caches", {})
        return caches.setdefault((self, raw_ops.source()), {})


def _make_room(entries: dict[Hashable, _Entry]) -> None:
    for key, entry in list(entries.items()):
        if entry.value is None or (entry.partner is not None and entry.partner() is None):
            del entries[key]
    if len(entries) >= _ENTRIES_PER_OWNER:
        del entries[min(entries, key=lambda key: entries[key].last_used)]


def _bytes_in(value: Any) -> int:
    """Of a tensor, or of nested tuples and lists of them. A graph's tensors hold no memory."""
    if isinstance(value, list | tuple):
        return sum(map(_bytes_in, value))
    if isinstance(value, tf.Tensor) and not tf.is_symbolic_tensor(value):
        return value.shape.num_elements() * value.dtype.size
    return 0


def shape_key(shape: tf.Tensor) -> Hashable:
    """Stands for a grid's `shape` in a key: its bytes if they are known, or else its identity."""
    attributes = vars(shape)  # A tensor's value never changes, so it is read only once.
    if "_tf_sparse_ops_value" not in attributes:
        value = tf.get_static_value(shape) if tf.is_symbolic_tensor(shape) else shape.numpy()
        if value is None:
            return shape.ref()
        attributes["_tf_sparse_ops_value"] = value.tobytes()
    return attributes["_tf_sparse_ops_value"]


def limit_table_cache(max_bytes: int) -> int:
    """Sets how much memory the tables remembered from eager calls may take in this process.

    Past the limit, the least recently used tables are dropped, and built again if they are needed.
    Results do not change. A `tf.function` keeps no table between calls, and is not affected.

    Args:
        max_bytes: The new limit, which starts at 512 MiB. With 0, no table is remembered.

    Returns:
        The limit before this call.

    >>> before = tso.limit_table_cache(2 * 2**30)
    >>> tso.limit_table_cache(before) == 2 * 2**30
    True
    """
    limit = checked_int(max_bytes, "max_bytes", 0)
    with _lock:
        before, _budget.limit = _budget.limit, limit
        _budget.trim(limit)
    return before


def clear_table_cache() -> None:
    """Drops all tables remembered from eager calls, even those of grids that are still in use.

    >>> tso.clear_table_cache()
    """
    with _lock:
        _budget.trim(0)
