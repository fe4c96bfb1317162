"""Rotated IoU and NMS, against powerboxes and OpenCV."""

from benchmarks.timer import Case, Timer, print_header, print_row


def run(timer: Timer) -> None:
    columns = ["boxes", "ours, ms", "powerboxes, ms", "its parallel form, ms", "speed-up"]
    print_header("Rotated IoU", columns)
    for count, cars in ((2000, 60), (1000, 1)):
        ours, *peers = timer.milliseconds(
            ours=Case("our_detection", "iou", (count, cars)),
            serial=Case("box_peers", "iou", (count, cars, False)),
            parallel=Case("box_peers", "iou", (count, cars, True)),
        ).values()
        print_row([f"{count:,} x {count:,} around {cars}", ours, *peers, min(peers) / ours])

    columns = [
        "threshold",
        "ours, ms",
        "powerboxes, ms",
        "its R-tree, ms",
        "OpenCV, ms",
        "speed-up",
    ]
    print_header("NMS of 4,096 boxes around 60 cars", columns)
    for threshold in (0.1, 0.7):
        problem = 4096, 60, threshold
        ours, *peers = timer.milliseconds(
            ours=Case("our_detection", "nms", problem),
            plain=Case("box_peers", "powerboxes_nms", (*problem, False)),
            tree=Case("box_peers", "powerboxes_nms", (*problem, True)),
            opencv=Case("box_peers", "opencv_nms", problem),
        ).values()
        print_row([threshold, ours, *peers, min(peers) / ours])
