"""The TensorFlow that this Python has. Both builds run this, and the wheel's metadata reads it.

    python installed_tensorflow.py [CACHE_FILE]

prints what a compiler needs to know of it, as JSON.
"""

import json
import sys
from importlib import metadata, util
from pathlib import Path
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


def describe_cached(cache: Path) -> dict[str, Any]:
    """Imports TensorFlow only if it, or this script, has changed since `cache` was written."""
    spec = util.find_spec("tensorflow")
    if not spec or not spec.origin:
        raise ImportError(f"TensorFlow is not installed for {sys.executable}.")
    stamp = {path: Path(path).stat().st_mtime_ns for path in (spec.origin, __file__)}
    description = json.loads(cache.read_text()) if cache.exists() else {}
    if description.get("stamp") != stamp:
        description = {**describe(), "stamp": stamp}
        cache.write_text(json.dumps(description))
    return description


if __name__ == "__main__":
    print(json.dumps(describe_cached(Path(sys.argv[1])) if sys.argv[1:] else describe()))
