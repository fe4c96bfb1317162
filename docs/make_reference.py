"""Writes docs/reference.md from the package's docstrings: `python docs/make_reference.py`.

Every name in the `__all__` of a public module gets an entry, under the heading of the folder that
holds its own module. So does each method that has an example. Docstrings are read as Google style,
with Markdown in their text.
"""

import inspect
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from inspect import Parameter
from pathlib import Path
from typing import Any

import tf_sparse_ops as tso

PAGE = Path(__file__).with_name("reference.md")
WIDTH = 88
NAMESPACES = {"tso": tso} | {
    f"tso.{name}": getattr(tso, name)
    for name in tso.__all__
    if inspect.ismodule(getattr(tso, name))
}

# The headings, in the page's order. Any other folder comes after them, under its own name.
HEADINGS = {
    "points": "Points",
    "grids": "Grids",
    "layers": "Grids",
    "boxes": "Boxes",
    "box_forms": "Boxes",
    "arrays": "Arrays",
    "models": "Models",
    "detection": "Models",
    "published": "Models",
    "augment": "Training",
    "losses": "Training",
    "metrics": "Training",
    "io": "Files and tiles",
    "tiles": "Files and tiles",
    "portable": "Export",
    "quantization": "Export",
    "porting": "Porting",
    "plumbing": "Utilities",
}

# Docstring sections that are lists of `name: description`. The others are prose.
LIST_SECTIONS = {"Args", "Attributes", "Call args", "Call arguments", "Raises"}

INTRODUCTION = """\
<!-- Written by `python docs/make_reference.py`. Edit the docstrings, and run it again. -->
<!-- fmt:off -->

# Reference

Every public function, layer and model. The [glossary](glossary.md) defines the terms and the
letters in shapes, and [Semantics](semantics.md) has the rules that several functions share.

A layer has two signatures: its constructor's and its call's. The constructor's `**kwargs` go to the
Keras class that it extends, as `name` and `dtype` do. The examples assume that `keras` and
`tempfile` are imported, and `numpy` as `np`, `tensorflow` as `tf` and `tf_sparse_ops` as `tso`."""


def public_objects() -> dict[str, Any]:
    """Each public function and class, by the name that a user writes, such as `tso.conv`."""
    return {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in NAMESPACES.items()
        for name in module.__all__
        if callable(getattr(module, name))
    }


def is_ours(value: Any) -> bool:
    return value.__module__.split(".")[0] == tso.__name__


# Signatures


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


def of_kind(parameters: list[Parameter], kind: Any) -> list[Parameter]:
    return [p for p in parameters if p.kind == kind]


def constructs(cls: type, arguments: dict[str, Any]) -> bool:
    try:
        cls(**arguments)
    except (TypeError, ValueError):
        return False
    return True


def refuses(cls: type, own: list[Parameter], inherited: Parameter) -> bool:
    """Whether a class turns down an argument of its base, as `SubmanifoldConv` does `strides`.

    No signature says so, so this tries the constructor without the argument and with it. Required
    arguments are mostly sizes, and get a 3.
    """
    named = of_kind(own, Parameter.POSITIONAL_OR_KEYWORD) + of_kind(own, Parameter.KEYWORD_ONLY)
    required = {p.name: 3 for p in named if p.default is Parameter.empty}
    with_it = {**required, inherited.name: inherited.default}
    return constructs(cls, required) and not constructs(cls, with_it)


def with_inherited(cls: type, own: list[Parameter], base: list[Parameter]) -> list[Parameter]:
    """Replaces the `*args` and `**kwargs` in `own` by the parameters of `base` that they reach."""
    names = {p.name for p in own}
    positional = of_kind(own, Parameter.POSITIONAL_OR_KEYWORD)
    keywords = of_kind(own, Parameter.KEYWORD_ONLY)
    base_positional = of_kind(base, Parameter.POSITIONAL_OR_KEYWORD)
    base_keywords = of_kind(base, Parameter.KEYWORD_ONLY)

    if of_kind(own, Parameter.VAR_POSITIONAL):
        positional += [p for p in base_positional if p.name not in names]
        positional += of_kind(base, Parameter.VAR_POSITIONAL)
    else:
        # They can still be given by name. The subclass itself supplies those without a default.
        optional = [p for p in base_positional if p.default is not Parameter.empty]
        base_keywords = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in optional] + base_keywords

    keywords += [p for p in base_keywords if p.name not in names and not refuses(cls, own, p)]
    return positional + keywords + of_kind(base, Parameter.VAR_KEYWORD)


def constructor_parameters(cls: type) -> list[Parameter]:
    """A constructor's parameters, with those that it passes on to this package's base classes."""
    parameters = [Parameter("args", Parameter.VAR_POSITIONAL)]
    parameters.append(Parameter("kwargs", Parameter.VAR_KEYWORD))
    for base in cls.__mro__:
        passes_on = of_kind(parameters, Parameter.VAR_KEYWORD)
        if passes_on and is_ours(base) and "__init__" in vars(base):
            parameters = with_inherited(cls, parameters, parameters_of(vars(base)["__init__"]))
    return parameters


def format_parameter(parameter: Parameter) -> str:
    """Without its annotation: aliases such as `TensorLike` say less than the docstring does."""
    if isinstance(parameter.default, str):
        return f"{parameter.name}={json.dumps(parameter.default)}"
    return str(parameter.replace(annotation=Parameter.empty))


def format_call(name: str, parameters: list[Parameter]) -> str:
    parts = [format_parameter(p) for p in parameters]
    keywords = of_kind(parameters, Parameter.KEYWORD_ONLY)
    if keywords and not of_kind(parameters, Parameter.VAR_POSITIONAL):
        parts.insert(parameters.index(keywords[0]), "*")
    line = f"{name}({', '.join(parts)})"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"{name}(", *(f"    {part}," for part in parts), ")"])


def signature(name: str, value: Any) -> str | None:
    """The code that calls a function, or makes and calls a layer. A plain type has none."""
    if not inspect.isclass(value):
        return format_call(name, parameters_of(value))
    if not hasattr(value, "call"):
        return None
    variable = "model" if name.startswith("tso.models.") else "layer"
    constructor = format_call(f"{variable} = {name}", constructor_parameters(value))
    return f"{constructor}\n{format_call(variable, parameters_of(value.call))}"


# Docstrings


def link(name: str, label: str) -> str:
    return f"[`{label}`](#{name.replace('.', '').lower()})"


def with_links(text: str, names: list[str]) -> str:
    """Links `tso.conv` and `SparseConv`. A bare `conv` or `batch` could be an argument's name."""
    targets = {name: name for name in names}
    for name in names:
        short = name.split(".")[-1]
        if short[0].isupper():
            targets[short] = name

    def linked(match: re.Match[str]) -> str:
        return link(targets[match[1]], match[1]) if match[1] in targets else match[0]

    return re.sub(r"`([^`]+)`", linked, text)


def blocks_of(docstring: str) -> list[str]:
    """Cuts at the blank lines before unindented text, so that each section stays whole."""
    return re.split(r"\n\n+(?=\S)", docstring)


def format_block(block: str, names: list[str]) -> Iterator[str]:
    if block.startswith(">>>"):
        yield f"```pycon\n{block}\n```"
        return
    section = re.fullmatch(r"([A-Z]\w*(?: \w+)?):(?:\n+(.*))?", block, re.DOTALL)
    if not section:
        yield with_links(block, names)
        return
    title, body = section[1], textwrap.dedent(section[2] or "")
    yield f"**{title}**"
    if title in LIST_SECTIONS:
        items = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", body, flags=re.MULTILINE)
        yield with_links(re.sub(r"^    ", "  ", items, flags=re.MULTILINE), names)
    elif body:
        for part in blocks_of(body):
            yield from format_block(part, names)


# The page


def methods_with_examples(cls: type) -> dict[str, Any]:
    return {
        name: method
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and is_ours(method) and ">>>" in (method.__doc__ or "")
    }


def entry(name: str, value: Any, names: list[str], level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`"
    code = signature(name, value)
    if code:
        yield f"```py\n{code}\n```"
    others = [other for other in names if other != name]
    for block in blocks_of(inspect.cleandoc(value.__doc__)):
        yield from format_block(block, others)
    if inspect.isclass(value):
        for method_name, method in methods_with_examples(value).items():
            yield from entry(f"{name}.{method_name}", method, names, "####")


def by_heading(objects: dict[str, Any]) -> dict[str, list[str]]:
    """The names under each heading. Sorting by file name keeps layers near their functions."""
    groups: dict[str, list[str]] = {heading: [] for heading in HEADINGS.values()}
    for name in sorted(objects, key=lambda name: objects[name].__module__.split(".")[-1]):
        folder = objects[name].__module__.split(".")[-2]
        groups.setdefault(HEADINGS.get(folder, folder.capitalize()), []).append(name)
    return {heading: names for heading, names in groups.items() if names}


def index(objects: dict[str, Any], groups: dict[str, list[str]]) -> str:
    rows = ["| Name | Summary |", "|---|---|"]
    for heading, names in groups.items():
        rows.append(f"| **{heading}** | |")
        for name in names:
            summary = inspect.cleandoc(objects[name].__doc__).split("\n\n")[0]
            cell = summary.replace("\n", " ").replace("|", r"\|")
            rows.append(f"| {link(name, name.removeprefix('tso.'))} | {cell} |")
    return "\n".join(rows)


def render() -> str:
    objects = public_objects()
    groups = by_heading(objects)
    parts = [INTRODUCTION, index(objects, groups)]
    for heading, names in groups.items():
        parts.append(f"## {heading}")
        for name in names:
            parts.extend(entry(name, objects[name], list(objects)))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
