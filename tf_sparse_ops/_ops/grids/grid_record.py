from tf_sparse_ops._graphs.own_rules import found_rows, frame_of, site_rows
from tf_sparse_ops._graphs.reach import Known, Node, gathered, on_same_rows
from tf_sparse_ops._ops.grids.algebra_record import add, prune
from tf_sparse_ops._ops.records.record import OpRecord


def _check_grids(node: Node) -> list[Known]:
    count = node.op.get_attr("N")
    checked: list[Known] = []
    for index in range(count):
        features, coords = node.rows(index), node.rows(count + index)
        on_same_rows([site_rows(node, index), coords])
        first = node.rows(count)
        if node.op.get_attr("same_sites") and coords.of != first.of:
            # The op fails unless each row has the same position in both grids.
            link = frame_of(node, count).link_to(frame_of(node, count + index))
            features = gathered(features, found_rows(first, link, coords))
        checked.append(features)
    return checked


RECORDS = [
    OpRecord(
        "CheckGrids",
        [add, prune],
        _check_grids,
        host_memory={"shapes"},
        waits="Once for sites that none of our ops made, and once to compare two sets of sites",
    )
]
