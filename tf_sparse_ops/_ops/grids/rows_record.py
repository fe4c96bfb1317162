from tf_sparse_ops._graphs.own_rules import gathers_rows, scatters_rows
from tf_sparse_ops._ops.grids.algebra_record import add, prune
from tf_sparse_ops._ops.grids.dense_record import to_dense
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord

RECORDS = [
    OpRecord(
        "ScatterRows",
        [add, prune],
        scatters_rows,
        takes_row_counts=True,
        instruction_sets=FLOAT_VECTORS,
        host_memory={"num_rows"},
    ),
    OpRecord(
        "GatherRows",
        [add, to_dense],
        gathers_rows,
        only_for_training=True,
        instruction_sets=FLOAT_VECTORS,
    ),
]
