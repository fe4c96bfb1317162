import random

import pytest


@pytest.fixture(autouse=True)
def _seeded():
    """Replaces the fixture above this folder, and seeds only what Keras's initializers draw from.

    Seeding TensorFlow also empties its cache of kernels, and refilling that for each of these many
    short tests would add a third to their time. Take other values from `rng`, or pass a seed.
    """
    random.seed(0)
