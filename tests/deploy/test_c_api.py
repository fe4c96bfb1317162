import shutil
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.tools.saved_model_utils import get_meta_graph_def

import tf_sparse_ops as tso
from tests.helpers import ROOT, assert_close, slow_cases

pytestmark = pytest.mark.xdist_group("program")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path, lib = tmp_path_factory.mktemp("c") / "serve", tf.sysconfig.get_lib()
    flags = ["-Wall", "-Werror", "-isystem", tf.sysconfig.get_include(), f"-Wl,-rpath,{lib}"]
    if shutil.which("ld.gold"):  # The default linker takes six times as long over TensorFlow.
        flags.append("-fuse-ld=gold")
    libraries = [f"{lib}/libtensorflow_{name}.so.2" for name in ("cc", "framework")]
    subprocess.run(["cc", ROOT / "examples/serve.c", *flags, *libraries, "-o", path], check=True)
    return path


@pytest.mark.parametrize("is_portable", [False, *slow_cases(True)], ids=["native", "portable"])
def test_a_c_program_serves_the_model(rng, program, is_portable, tmp_path):
    points = keras.Input((None, 3), dtype="float64")
    grid, site = tso.layers.Voxelize(0.5)(points)
    grid = tso.models.UNet([4, 8], blocks=1)(grid)
    model = keras.Model(points, tso.layers.ToPoints()(grid, site))
    if is_portable:
        tso.export_portable(model, tmp_path, verbose=False)
    else:
        model.export(tmp_path, verbose=False)
    endpoint = get_meta_graph_def(str(tmp_path), "serve").signature_def["serve"]
    names = [t.name.split(":")[0] for t in (*endpoint.inputs.values(), *endpoint.outputs.values())]

    def serve(cloud, *library):
        text = "\n".join(" ".join(map(repr, row)) for row in cloud.tolist())
        command = [program, tmp_path, *names, *library]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    for count in (0, 500):
        cloud = rng.uniform(0, 4, (count, 3)) + 5.4e6
        result = serve(cloud) if is_portable else serve(cloud, tso.library_path())
        assert result.returncode == 0, result.stderr
        assert_close(np.float32(result.stdout.split()).reshape(1, count, 4), model(cloud[None]))
    if not is_portable:
        assert "not registered 'SparseOps>" in serve(cloud).stderr
