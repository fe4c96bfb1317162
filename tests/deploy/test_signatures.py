"""The check of op signatures accepts what TensorFlow allows, and refuses what breaks a graph."""

import pytest
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2

from tests.deploy.signatures import breaking_changes

OLD = """
input_arg { name: "x" type_attr: "T" number_attr: "N" }
input_arg { name: "rows" type: DT_INT64 }
output_arg { name: "y" type_attr: "T" }
attr { name: "T" type: "type" allowed_values { list { type: [DT_HALF, DT_FLOAT] } } }
attr { name: "N" type: "int" has_minimum: true minimum: 2 }
attr { name: "mode" type: "string" allowed_values { list { s: ["sum", "max"] } } }
attr { name: "groups" type: "int" default_value { i: 1 } }
attr { name: "U" type: "type" }
"""
BIAS = 'input_arg { name: "bias" type_attr: "T" number_attr: "has_bias" }'


def changed(before, after):
    assert OLD.count(before) == 1
    return OLD.replace(before, after)


def changes_to(new):
    return list(breaking_changes(*(text_format.Parse(op, op_def_pb2.OpDef()) for op in (OLD, new))))


ALLOWED = {
    "nothing": OLD,
    "more types": changed("DT_HALF,", "DT_DOUBLE, DT_HALF,"),
    "any type": changed("allowed_values { list { type: [DT_HALF, DT_FLOAT] } }", ""),
    "more strings": changed('"sum",', '"mean", "sum",'),
    "a lower minimum": changed("minimum: 2", "minimum: 1"),
    "no minimum": changed("has_minimum: true minimum: 2", ""),
    "a first default": changed('type: "string"', 'type: "string" default_value { s: "sum" }'),
    "a new attribute": OLD + 'attr { name: "fast" type: "bool" default_value { b: false } }',
    "an optional input": OLD + BIAS + 'attr { name: "has_bias" type: "int" default_value {i: 0} }',
}


@pytest.mark.parametrize("change", ALLOWED)
def test_an_allowed_change(change):
    assert changes_to(ALLOWED[change]) == []


BREAKS = [
    (changed("DT_HALF,", "DT_DOUBLE,"), "`T` allows fewer values"),
    (changed('"sum",', ""), "`mode` allows fewer values"),
    (changed('"U"', '"U" allowed_values { list { type: DT_FLOAT } }'), "`U` allows fewer values"),
    (changed("minimum: 2", "minimum: 3"), "`N` has a higher minimum"),
    (changed('"groups"', '"groups" has_minimum: true'), "`groups` has a higher minimum"),
    (changed("i: 1", "i: 2"), "`groups` changed its default"),
    (changed("default_value { i: 1 }", ""), "`groups` changed its default"),
    (changed('"U" type: "type"', '"U" type: "int"'), "`U` changed its type"),
    (changed('attr { name: "U" type: "type" }', ""), "`U` is gone"),
    (OLD + 'attr { name: "fast" type: "bool" }', "the new attribute `fast` has no default"),
    (changed("DT_INT64", "DT_INT32"), "its inputs changed"),
    (changed('input_arg { name: "rows" type: DT_INT64 }', ""), "its inputs changed"),
    (OLD + 'input_arg { name: "z" type: DT_BOOL }', "the new input `z` is not optional"),
    (OLD + BIAS.replace("has_bias", "N"), "the new input `bias` is not optional"),
    (
        OLD + BIAS + 'attr { name: "has_bias" type: "int" default_value { i: 1 } }',
        "the new input `bias` is not optional",
    ),
    (OLD + 'output_arg { name: "z" type: DT_BOOL }', "its outputs changed"),
    (OLD + "is_stateful: true", "it is stateful"),
]


@pytest.mark.parametrize(("new", "reason"), BREAKS, ids=[reason for _, reason in BREAKS])
def test_a_breaking_change(new, reason):
    assert changes_to(new) == [reason]
