"""The catalogue is complete and true, since the checks that it drives see only what it lists."""

import pytest
import tensorflow as tf

from tests.gpu.registry import op_signature, registered_ops
from tests.helpers.recording import recorded_calls
from tf_sparse_ops import catalogue
from tf_sparse_ops.catalogue.domains.arrays import NUMBERS
from tf_sparse_ops.catalogue.inputs import make_inputs
from tf_sparse_ops.catalogue.running import run_example

every_entry = pytest.mark.parametrize("entry", catalogue.ENTRIES, ids=lambda entry: entry.name)


def test_every_op_has_one_entry():
    listed = [entry.name for entry in catalogue.ENTRIES]
    missing = sorted(registered_ops() - set(listed))
    assert not missing, (
        f"Add `Entry(name, [example])` for each of {missing} to ENTRIES in its domain's file in "
        "tf_sparse_ops/catalogue/domains. catalogue/entry.py describes the fields."
    )
    assert sorted(listed) == sorted(registered_ops()), "An entry is repeated, or names no op."


def test_examples_have_distinct_names():
    names = [example.__name__ for example in catalogue.examples()]
    assert len(set(names)) == len(names), "A recorded release files results under these names."


@every_entry
def test_each_example_runs_its_op(entry):
    assert entry.examples, f"Give {entry.name} an example: a function of `Inputs` that runs it."
    for dtype in entry.example_dtypes:
        for example in entry.examples:
            with recorded_calls() as calls:
                run_example(example, make_inputs(dtype))
            assert entry.is_named_in(calls), (
                f"Make `{example.__name__}` or its gradient run {entry.name} in {dtype.name}, or "
                f"give the entry another example. It ran only {sorted(calls)}."
            )


@every_entry
def test_the_dtypes_are_those_of_the_op(entry):
    attrs = {attr.name: attr for attr in op_signature(entry.name).attr}
    if "T" not in attrs:
        assert not entry.dtypes, f"{entry.name} has no `T`, so give it `dtypes=[]`."
    elif allowed := attrs["T"].allowed_values.list.type:
        assert set(entry.dtypes) == set(map(tf.as_dtype, allowed))
    else:
        assert set(entry.dtypes) == set(NUMBERS)
