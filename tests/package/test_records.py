"""The ops' records are complete and true. For a new op, a failure here names what it lacks."""

import re

import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.registry import has_xla_kernel, op_signature, registered_ops
from tests.helpers import ROOT
from tests.helpers.recording import recorded_calls
from tests.layers.every_layer import FUNCTIONAL, make_batch, make_model
from tf_sparse_ops._deploy.portable.export import STOCK_FORMS
from tf_sparse_ops._ops.arrays.concat_record import NUMBERS
from tf_sparse_ops._ops.records.index import all_records, examples, families
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

every_record = pytest.mark.parametrize("record", all_records(), ids=lambda record: record.name)


def test_every_op_has_one_record():
    listed = [record.name for record in all_records()]
    missing = sorted(registered_ops() - set(listed))
    assert not missing, (
        f"{missing} need an `OpRecord` each, in the `RECORDS` of a file NAME_record.py beside the "
        "op's Python function. _ops/records/record.py describes the fields."
    )
    unknown = sorted(set(listed) - registered_ops())
    assert not unknown, f"The library lacks {unknown}. Add them to cc/tensorflow, and `make build`."
    assert len(set(listed)) == len(listed), "A record is repeated."


def test_examples_have_distinct_names():
    names = [example.__name__ for example in examples()]
    assert len(set(names)) == len(names), "A recorded release files results under these names."


@every_record
def test_each_example_runs_its_op(record):
    assert record.examples, f"Give {record.name} an example: a function of `Inputs` that runs it."
    for dtype in record.example_dtypes:
        for example in record.examples:
            with recorded_calls() as calls:
                run_example(example, make_inputs(dtype))
            assert record.is_named_in(calls), (
                f"Make `{example.__name__}` or its gradient run {record.name} in {dtype.name}, or "
                f"give the record another example. It ran only {sorted(calls)}."
            )


@every_record
def test_the_dtypes_are_those_of_the_op(record):
    attrs = {attr.name: attr for attr in op_signature(record.name).attr}
    if "T" not in attrs:
        assert not record.dtypes, f"{record.name} has no `T`, so give it `dtypes=[]`."
    elif allowed := attrs["T"].allowed_values.list.type:
        assert set(record.dtypes) == set(map(tf.as_dtype, allowed))
    else:
        assert set(record.dtypes) == set(NUMBERS)


@every_record
def test_an_op_of_inference_has_a_portable_form(record):
    has_form = record.is_named_in(vars(STOCK_FORMS))
    if not record.needs_portable_form:
        assert not has_form, f"{record.name} is `only_for_training`, so it needs no portable form."
    else:
        assert has_form, f"Give {record.name} a form in _deploy/portable."


def test_the_small_networks_run_each_op_of_inference_and_no_other():
    models = {name: make_model(name) for name in (*FUNCTIONAL, "int8", "detector")}
    with recorded_calls() as calls:
        for name, model in models.items():
            model(make_batch(name, 2, 50)[0], training=False)
    is_run = {record.name: record.is_named_in(calls) for record in all_records()}
    for_training = {record.name for record in all_records() if record.only_for_training}
    mislabelled = sorted(name for name in for_training if is_run[name])
    assert not mislabelled, f"Inference runs {mislabelled}, so they are not `only_for_training`."
    # An option of `Voxelize` and a fusion of two layers, which have tests of their own.
    expected = is_run.keys() - for_training - {"FirstPoints", "SparseConvBatchNorm"}
    unused = sorted(name for name in expected if not is_run[name])
    assert not unused, f"Give {unused} a layer, and a network in tests/layers/bodies that uses it."


@pytest.mark.parametrize(
    "module", [tso, tso.layers, tso.models], ids=lambda module: module.__name__
)
def test_what_is_imported_for_users_is_exported(module):
    imported = {
        name
        for name, value in vars(module).items()
        if callable(value)
        and not name.startswith("_")
        and value.__module__.startswith(tso.__name__)
    }
    missing = sorted(imported - set(module.__all__))
    assert not missing, f"Add {missing} to the `__all__` of {module.__name__}."


@every_record
def test_host_memory_names_arguments_of_the_op(record):
    signature = op_signature(record.name)
    arguments = {argument.name for argument in (*signature.input_arg, *signature.output_arg)}
    assert {*record.host_memory, *record.int32_host_memory} <= arguments


def test_every_portable_form_is_of_an_op():
    assert len(vars(STOCK_FORMS)) == sum(record.needs_portable_form for record in all_records())


@every_record
def test_xla_support_is_as_recorded(record):
    actual = has_xla_kernel(record.name)
    assert record.has_xla_kernel == actual, f"Give {record.name} `has_xla_kernel={actual}`."


@pytest.mark.parametrize("family", families())
def test_a_family_with_vector_loops_says_so_and_has_tests_to_run_on_each_set(family):
    named_sets = {name for record in families()[family] for name in record.instruction_sets}
    known_sets = re.findall(r'"(\w+)"', (ROOT / "cc/cpu/simd/isa.cc").read_text())
    assert named_sets <= set(known_sets)
    domain, name = family.split("/")
    if (ROOT / f"cc/cpu/simd/{name}-inl.h").exists():
        assert named_sets, f"Give `instruction_sets` to the ops of {family} that use those loops."
    if named_sets:
        tests = f"tests/ops/{domain}/test_{name}.py"
        assert (ROOT / tests).exists(), f"Write {tests}, which is run on each instruction set."
