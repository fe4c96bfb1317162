"""Which changes to an op's signature leave old graphs valid, and with their old meaning."""


def breaking_changes(old, new):
    """Describes each change from the `OpDef` `old` to `new` that could break a saved graph."""
    old_attrs = {attr.name: attr for attr in old.attr}
    new_attrs = {attr.name: attr for attr in new.attr}
    added_attrs = {name: attr for name, attr in new_attrs.items() if name not in old_attrs}

    if new.is_stateful:
        yield "it is stateful"
    if new.output_arg != old.output_arg:
        yield "its outputs changed"
    if new.input_arg[: len(old.input_arg)] != old.input_arg[:]:
        yield "its inputs changed"
    for added in new.input_arg[len(old.input_arg) :]:
        # An optional input is a list, whose length is a new attribute that defaults to 0.
        length = added_attrs.get(added.number_attr)
        if length is None or length.default_value.i != 0:
            yield f"the new input `{added.name}` is not optional"
    for name, attr in added_attrs.items():
        if not attr.HasField("default_value"):
            yield f"the new attribute `{name}` has no default"
    for name, attr in old_attrs.items():
        if name in new_attrs:
            yield from _attr_changes(attr, new_attrs[name])
        else:
            yield f"`{name}` is gone"


def _attr_changes(old, new):
    if new.type != old.type:
        yield f"`{old.name}` changed its type"
    # A saved graph leaves out the attributes that have their default.
    if old.HasField("default_value") and new.default_value != old.default_value:
        yield f"`{old.name}` changed its default"
    if new.has_minimum and (not old.has_minimum or new.minimum > old.minimum):
        yield f"`{old.name}` has a higher minimum"
    if new.HasField("allowed_values") and (
        not old.HasField("allowed_values") or not _allowed(old) <= _allowed(new)
    ):
        yield f"`{old.name}` allows fewer values"


def _allowed(attr):
    return {*attr.allowed_values.list.type, *attr.allowed_values.list.s}
