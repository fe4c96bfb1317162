"""`tso predict` when it is run again, is stopped, or runs on a cluster."""

import os
import re
import resource
import shutil
import signal

import distributed
import pytest

import tf_sparse_ops as tso
from tests.helpers.las_files import write_las
from tests.survey.commands import (
    assert_refused,
    contents,
    random_segmenter,
    rows_of,
    tso_command,
    yard,
)
from tf_sparse_ops._survey import classify, folders, jobs, outputs

pytestmark = pytest.mark.xdist_group("commands")
LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def rerun(model, strip, tmp_path):
    """Runs on a copy of the strip, and returns the stems of the files that were written."""
    folder, out = shutil.copytree(strip, tmp_path / "in"), tmp_path / "out"

    def stamps():
        return {(p.stem, p.stat().st_ino, p.stat().st_mtime_ns) for p in out.glob("[!.]*")}

    def run(*options, model=model):
        before = stamps()
        assert tso_command("predict", model, folder, "--out", out, *options) == 0
        return sorted(stem for stem, *_ in stamps() - before)

    assert run() == ["a", "b", "c", "d", "e", "empty"]
    return run


def test_only_what_would_differ_is_written_again(rerun, model, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    (folder / "a.laz").touch()
    assert rerun("--tile-points", 5000) == []
    (out / "b.las").unlink()
    assert rerun() == ["b"]

    stamp, cloud = (folder / "c.ply").stat(), tso.io.read(folder / "c.ply")
    tso.io.write(folder / "c.ply", {"intensity": cloud["intensity"][::-1]}, like=folder / "c.ply")
    os.utime(folder / "c.ply", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert rerun() == ["b", "c", "d"]
    for name, shift in (("near.ply", 120), ("far.ply", 900)):
        tso.io.write(folder / name, cloud | {"points": cloud["points"] + [shift, 0, 0]})
    assert rerun() == ["e", "far", "near"]
    (folder / "a.laz").unlink()
    assert rerun() == ["b"]

    assert tso_command("predict", model, folder, "--out", tmp_path / "fresh") == 0
    assert contents(tmp_path / "fresh").items() <= contents(out).items()


def test_another_model_or_option_writes_everything_again(rerun, tmp_path):
    for options in (["--map", "1=3"], ["--keep", 2], ["--confidence"], ["--field", "new"], []):
        assert len(rerun(*options)) == 6
    random_segmenter().save(tmp_path / "other.keras")
    assert len(rerun(model=tmp_path / "other.keras")) == 6


def test_a_file_that_we_did_not_write_is_never_replaced(rerun, model, tmp_path, capsys):
    out = tmp_path / "out"
    (out / "a.laz").write_bytes(b"")
    corrected = tso.io.read(out / "b.las")["classification"] + 1
    tso.io.write(out / "b.las", {"classification": corrected}, like=out / "b.las")
    before, messages = contents(out), ["a.laz was not written", "b.las .* has been changed"]
    assert_refused(capsys, messages, "predict", model, tmp_path / "in", "--out", out)
    assert contents(out) == before


def test_waveforms_go_with_their_file(model, tmp_path):
    path = write_las(tmp_path / "a.las", yard(0), point_format=9)
    for content in (b"waveforms", b"others"):
        (tmp_path / "a.wdp").write_bytes(content)
        assert tso_command("predict", model, path, "--out", tmp_path / "out") == 0
        assert (tmp_path / "out/a.wdp").read_bytes() == content


def test_a_killed_run_is_cleared_and_a_live_one_is_left(rerun, tmp_path):
    killed = tmp_path / "out/.tso-work-killed"
    killed.mkdir()
    (killed / "lock").touch()
    with (tmp_path / "out/.tso-outputs.jsonl").open("a") as ledger:
        ledger.write('\n{"name": "a.l')
    (tmp_path / "out/a.laz").unlink()
    with folders.work_folder(tmp_path / "out") as of_a_live_run:
        assert (rerun(), rerun()) == (["a"], [])
        assert of_a_live_run.exists()
    assert not killed.exists()


def test_ctrl_c_keeps_the_finished_files(model, strip, tmp_path, monkeypatch, capsys):
    write = outputs.write_aside

    def interrupted(path, *arguments):
        if path.name == "c.ply":
            signal.raise_signal(signal.SIGINT)
        return write(path, *arguments)

    with monkeypatch.context() as patched:
        patched.setattr(outputs, "write_aside", interrupted)
        assert tso_command("predict", model, strip, "--out", tmp_path) == 130
    assert capsys.readouterr().err == "tso predict: Interrupted. Run the same command to go on.\n"
    assert sorted(os.listdir(tmp_path)) == [".tso-outputs.jsonl", "a.laz", "b.las"]
    assert tso_command("predict", model, strip, "--out", tmp_path) == 0
    assert "Skipping 2 of 6" in capsys.readouterr().out


def test_ctrl_c_inside_a_c_function_is_no_traceback(model, strip, tmp_path, monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(classify, "read_tile", interrupted)
    assert tso_command("predict", model, strip, "--out", tmp_path) == 130


@pytest.mark.parametrize("name", ["a.laz", "a.las", "a.ply"])
@pytest.mark.parametrize("moment", ["spill_file", "read_tile"])
def test_an_input_that_changes_meanwhile_is_refused(
    model, tmp_path, monkeypatch, capsys, name, moment
):
    """The new file has the same points in another order, and the old file's time."""
    path, out, step = tmp_path / name, tmp_path / "out", getattr(classify, moment)
    tso.io.write(path, yard(0))
    before = path.stat()

    def change_and_go_on(*arguments):
        tso.io.write(path, rows_of(yard(0), slice(None, None, -1)))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return step(*arguments)

    monkeypatch.setattr(classify, moment, change_and_go_on)
    assert_refused(capsys, f"{name} has changed since", "predict", model, path, "--out", out)
    assert contents(out) == {}


def test_a_full_disk_gets_a_plain_line(model, tmp_path, capsys):
    path, limits = (
        write_las(tmp_path / "a.laz", yard(0, 40_000)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (800_000, limits[1]))
    try:
        status = tso_command("predict", model, path, "--out", tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert re.fullmatch(r"tso predict: .*The disk of \S+out is full.*\n", capsys.readouterr().err)
    assert not os.listdir(tmp_path / "out")


def test_a_cluster_without_workers_is_an_error(model, strip, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jobs, "_SECONDS_FOR_WORKERS", 0.2)
    with distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOCAL) as cluster:
        options = "--out", tmp_path, "--scheduler", cluster.scheduler_address
        assert_refused(capsys, "has no workers.*dask worker", "predict", model, strip, *options)


def note_and_maybe_die(folder, number):
    """The first worker that gets job 80 dies in it."""
    with (folder / "started").open("a") as file:
        file.write(f"{number}\n")
    if number == 80 and not (folder / "killed").exists():
        (folder / "killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_repeats_no_finished_job(model_file, strip, tmp_path):
    work = [
        jobs.Job(note_and_maybe_die, (tmp_path, n), range(80) if n == 80 else ()) for n in range(81)
    ]
    work.append(jobs.Job(note_and_maybe_die, (tmp_path, 81), range(81)))
    with distributed.LocalCluster(n_workers=2, **LOCAL) as cluster:
        with jobs.cluster_runner(cluster.scheduler_address) as runner:
            assert len(list(runner(work))) == 82
        started = sorted(map(int, (tmp_path / "started").read_text().split()))
        assert started == [*range(81), 80, 81]

        spread = "--scheduler", cluster.scheduler_address, "--tile-points", 2000
        assert tso_command("predict", model_file, strip, "--out", tmp_path / "spread", *spread) == 0
    assert tso_command("predict", model_file, strip, "--out", tmp_path / "here") == 0
    assert contents(tmp_path / "spread") == contents(tmp_path / "here")
