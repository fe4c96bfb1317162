"""The TensorFlow that this Python has. Both builds run this, and the wheel's metadata reads it."""

import json
from importlib import metadata
from typing import Any


def dynamic_metadata(settings: dict[str, Any], project: dict[str, Any]) -> dict[str, list[str]]:
    """A wheel requires the flavour and the minor version that it was built against."""
    flavours = metadata.packages_distributions().get("tensorflow")
    if not flavours:
        raise RuntimeError("The build needs TensorFlow. Install it, or drop --no-build-isolation.")
    major, minor = metadata.version(flavours[0]).split(".")[:2]
    return {"dependencies": [f"{flavours[0]}=={major}.{minor}.*", *settings["others"]]}


def dynamic_wheel(settings: dict[str, Any]) -> dict[str, bool]:
    return {"dependencies": True}


def describe() -> dict[str, Any]:
    import tensorflow as tf

    return {
        "version": tf.__version__,
        "include": tf.sysconfig.get_include(),
        "include_folders": [".", "external/highwayhash", "external/farmhash_archive/src"],
        "defines": [flag[2:] for flag in tf.sysconfig.get_compile_flags() if flag[:2] == "-D"],
        "lib": tf.sysconfig.get_lib(),
        "libraries": ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"],
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
