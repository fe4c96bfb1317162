"""Prepares the package's docstrings for the reference. mkdocs.yml names this extension."""

import re
from collections.abc import Iterator
from typing import Any

import griffe

# An example runs from a line that starts with ">>>" to the next blank line.
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class ForTheReference(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        public = dict(_public_objects(pkg))
        for own in list(_all_objects(pkg)):
            if own.parent is not None and own.parent.is_class and not _is_for_users(own):
                own.parent.del_member(own.name)
            if own.docstring is not None:
                text = _EXAMPLE.sub(r"```pycon\n\g<0>\n```", own.docstring.value)
                own.docstring.value = _with_links(text, public)


def _is_for_users(member: griffe.Object) -> bool:
    """A class's other members are Keras's business, or this package's own."""
    has_example = member.docstring is not None and ">>>" in member.docstring.value
    is_a_step = member.name == "__call__" and ".augment." in member.path
    return has_example or is_a_step or member.name in ("__init__", "call", "per_class")


def _all_objects(holder: griffe.Object) -> Iterator[griffe.Object]:
    for member in holder.members.values():
        if isinstance(member, griffe.Object):
            yield member
            yield from _all_objects(member)


def _public_objects(module: griffe.Module) -> Iterator[tuple[str, str]]:
    """Each name as a docstring writes it, such as "tso.conv", and its anchor in the reference."""
    for name in map(str, module.exports or ()):
        member = module.members[name]
        if isinstance(member, griffe.Module):
            yield from _public_objects(member)
        else:
            yield member.path.replace("tf_sparse_ops", "tso", 1), member.path
            if name[0].isupper():  # A bare `conv` or `batch` could be an argument's name.
                yield name, member.path


def _with_links(text: str, anchors: dict[str, str]) -> str:
    def linked(match: re.Match[str]) -> str:
        return f"[{match[0]}][{anchors[match[1]]}]" if match[1] in anchors else match[0]

    return re.sub(r"(?<!\[)`([\w.]+)`", linked, text)
