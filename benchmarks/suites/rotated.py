"""Rotated IoU and NMS, against powerboxes and OpenCV."""

from collections.abc import Iterator

from benchmarks.processes import Case
from benchmarks.tables import Row, Table, duration, ratio
from benchmarks.timer import Timer, fastest


def _against(timer: Timer, work: Case, peers: dict[str, Case]) -> Row:
    ours, *others = timer.milliseconds(ours=work, **peers).values()
    return {
        "ours, ms": duration(ours),
        **{f"{name}, ms": duration(times) for name, times in zip(peers, others, strict=True)},
        "speed-up": ratio(fastest(*others) / ours),
    }


def run(timer: Timer) -> Iterator[Table]:
    rows = []
    for count, cars in ((2000, 60), (1000, 1)):
        peers = {
            "powerboxes": Case("box_peers", "iou", (count, cars, False)),
            "its parallel form": Case("box_peers", "iou", (count, cars, True)),
        }
        times = _against(timer, Case("our_detection", "iou", (count, cars)), peers)
        rows.append({"boxes": f"{count:,} x {count:,}", "cars": cars, **times})
    yield Table("rotated overlaps", rows)

    rows = []
    for threshold in (0.1, 0.7):
        problem = 4096, 60, threshold
        peers = {
            "powerboxes": Case("box_peers", "powerboxes_nms", (*problem, False)),
            "its R-tree": Case("box_peers", "powerboxes_nms", (*problem, True)),
            "OpenCV": Case("box_peers", "opencv_nms", problem),
        }
        times = _against(timer, Case("our_detection", "nms", problem), peers)
        rows.append({"IoU threshold": str(threshold), **times})
    yield Table("NMS", rows)
