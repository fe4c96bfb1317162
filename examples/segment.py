"""A model of your own that labels each point of a cloud: build it, train it, tile it and export it.

Each function shows one part of the API, in the order of use. To classify survey files with a
ready-made model, use `tso train` instead.

Without --train and --test, the script makes up its own scenes.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scenes import make_scene, turn

import tf_sparse_ops as tso

CHANNELS = (16, 32, 48, 64, 80, 96)
VIEWS = 5
UNLABELLED = -1

Cloud = dict[str, np.ndarray]  # "points" and "labels".


def read_cloud(path: Path) -> Cloud:
    """From rows of x, y, z and a label."""
    fields = tso.io.read(path)
    labels = np.fmax(fields.get("column_3", np.nan), UNLABELLED)  # NaN is unlabelled too.
    if np.any(labels % 1 != 0) or np.all(labels == UNLABELLED):
        raise ValueError(f"{path} must have rows of x, y, z, label, with whole numbers as labels")
    is_placed = np.isfinite(fields["points"]).all(1)
    return {"points": fields["points"][is_placed], "labels": labels[is_placed].astype(int)}


def build_model(voxel_size: list[float], classes: int, steps: int) -> keras.Model:
    """From raw points `[B, P, 3]` to scores `[B, P, classes]`."""
    points = keras.Input((None, 3), dtype="float64", name="points")  # For map coordinates.
    grid, site = tso.layers.Voxelize(voxel_size, offsets=True)(points)
    # Crops differ a lot, so batch norm's statistics average over the last tenth of the training.
    grid = tso.models.UNet(CHANNELS, blocks=1, momentum=max(0.5, 1 - 10 / steps))(grid)
    return keras.Model(points, tso.layers.ToPoints()(tso.layers.Linear(classes)(grid), site))


def random_crops(clouds: list[Cloud], voxel_size: list[float]) -> tf.data.Dataset:
    """Batches of the points nearest a random one, turned, mirrored and shifted."""
    signature = {
        "points": tf.TensorSpec([None, 3], tf.float64),
        "labels": tf.TensorSpec([None], tf.int64),
    }
    scenes = tf.data.Dataset.from_generator(lambda: clouds, output_signature=signature).cache()
    steps = [
        tso.augment.Crop(12_000, shape="cylinder", center=True),
        tso.augment.Turn(),
        tso.augment.Flip(),
    ]
    crops = tso.augment.randomly(scenes.shuffle(len(clouds)).repeat(), steps, seed=0)
    # A shift within the coarsest voxel moves the points against every level's lattice.
    coarsest = np.multiply(voxel_size, 2 ** len(CHANNELS))
    crops = crops.map(
        lambda c: (c["points"] + tf.random.uniform([3], dtype=tf.float64) * coarsest, c["labels"])
    )
    padding = np.float64(np.nan), np.int64(UNLABELLED)
    return crops.padded_batch(2, padding_values=padding).prefetch(2)


def train(model: keras.Model, batches: tf.data.Dataset, steps: int) -> None:
    """Plain Keras. Padding and unlabelled points count in no loss."""
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=UNLABELLED),
    )
    model.fit(batches, steps_per_epoch=steps, shuffle=False)


def with_voting(model: keras.Model) -> keras.Model:
    """Averages the scores of several views, each turned against the voxels differently."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    views = [keras.ops.matmul(points, turn(2 * np.pi * view / VIEWS)) for view in range(VIEWS)]
    scores = model(keras.ops.concatenate(views, axis=0))
    return keras.Model(points, keras.layers.Average()(keras.ops.split(scores, VIEWS)))


def percent_wrong(model: keras.Model, cloud: Cloud, halo: float) -> float:
    """The cloud may be of any size, since it is scored in tiles."""
    predictions = tso.predict_tiled(model, cloud["points"], halo=halo).argmax(1)
    return 100 * np.mean((predictions != cloud["labels"])[cloud["labels"] != UNLABELLED])


def clouds_at(path: Path | None, seeds: range) -> dict[str, Cloud]:
    if path is None:
        return {f"scene{seed}": make_scene(seed) for seed in seeds}
    files = sorted(path.glob("*.npy")) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path} has no .npy file")
    return {file.name: read_cloud(file) for file in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="a .npy file of x, y, z, label, or a folder")
    parser.add_argument("--test", type=Path, help="likewise")
    parser.add_argument("--voxel-size", type=float, nargs=3, default=[1.5, 1.5, 0.5], help="x y z")
    parser.add_argument("--steps", type=int, help="default: 1000, or 400 on made-up scenes")
    parser.add_argument("--out", type=Path, default=Path("out"), help="default: out")
    args = parser.parse_args()
    if (args.train is None) != (args.test is None):
        parser.error("--train and --test go together")
    training = list(clouds_at(args.train, range(8)).values())
    testing = clouds_at(args.test, range(8, 10))

    keras.utils.set_random_seed(0)
    steps = args.steps or (1000 if args.train else 400)
    classes = 1 + max(int(cloud["labels"].max()) for cloud in training)
    model = build_model(args.voxel_size, classes, steps)
    train(model, random_crops(training, args.voxel_size), steps)

    # A turned view has no receptive field that can be read from the graph. This covers any angle.
    halo = np.linalg.norm(tso.receptive_field(model))
    model = with_voting(model)
    for name, cloud in testing.items():
        print(f"{name}: error {percent_wrong(model, cloud, halo):.2f}%")
    model.export(args.out / "saved_model", verbose=False)
    print(f"Exported {args.out / 'saved_model'}")


if __name__ == "__main__":
    main()
