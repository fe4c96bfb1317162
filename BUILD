load("@tfso_settings//:settings.bzl", "SETTINGS")
load("//build_support/bazel:rules.bzl", "cuda_library", "host_library")

HEADERS = glob([
    "cc/**/*.h",
    "gpu/**/*.cuh",
    "gpu/**/*.h",
])

LIBRARY = "tf_sparse_ops/libtf_sparse_ops.so"

ONNXRUNTIME_LIBRARY = "tf_sparse_ops/libtf_sparse_ops_onnxruntime.so"

config_setting(
    name = "cuda",
    define_values = {"cuda": "on"},
)

cc_library(
    name = "headers",
    textual_hdrs = HEADERS,
)

host_library(
    name = "kernels",
    group = "kernels",
    deps = [":headers"],
)

cuda_library(
    name = "gpu_kernels",
    headers = HEADERS,
)

# Each op registers itself, so nothing calls into these two. Hence `alwayslink`.
host_library(
    name = "cpu_ops",
    group = "ops",
    unity = True,
    deps = [":kernels"],
    alwayslink = True,
)

host_library(
    name = "cpu_and_gpu_ops",
    group = "ops",
    tags = ["manual"],
    unity = True,
    deps = [
        ":gpu_kernels",
        ":kernels",
    ],
    alwayslink = True,
)

host_library(
    name = "onnxruntime_ops",
    group = "onnxruntime",
    deps = [":cpu_ops"],
    alwayslink = True,
)

host_library(
    name = "xla_kernels",
    group = "xla",
    unity = True,
    deps = [
        ":kernels",
        ":headers",
        "@tfso_tensorflow//:tensorflow",
    ],
    alwayslink = True,
)

# Link this into a server to give it the ops.
host_library(
    name = "ops",
    except_group = "xla",
    group = "tensorflow",
    unity = True,
    visibility = ["//visibility:public"],
    # The CUDA runtime must come before TensorFlow, which exports stubs of the same names.
    deps = select({
        ":cuda": [":cpu_and_gpu_ops"],
        "//conditions:default": [":cpu_ops"],
    }) + [
        ":headers",
        ":kernels",
        ":xla_kernels",
        "@tfso_tensorflow//:tensorflow",
    ],
    alwayslink = True,
)

cc_binary(
    name = LIBRARY,
    linkshared = True,
    deps = [":ops"],
)

cc_binary(
    name = ONNXRUNTIME_LIBRARY,
    linkopts = ["-pthread"] + SETTINGS["flags"]["onnxruntime_link"],
    linkshared = True,
    deps = [":onnxruntime_ops"],
)

genrule(
    name = "tensorflow_version",
    srcs = ["@tfso_tensorflow//:version.txt"],
    outs = ["tf_sparse_ops/tensorflow_version.txt"],
    cmd = "cp $< $@",
)

filegroup(
    name = "library",
    srcs = [
        LIBRARY,
        ONNXRUNTIME_LIBRARY,
        ":tensorflow_version",
    ],
    visibility = ["//visibility:public"],
)

sh_binary(
    name = "pip_pkg",
    srcs = ["pip_pkg.sh"],
    data = glob(["tf_sparse_ops/**/*.py"]) + [
        "README.md",
        "build_support/installed_tensorflow.py",
        "pyproject.toml",
        "tf_sparse_ops/py.typed",
        ":library",
        "@tfso_tensorflow//:python",
    ],
    env = {"PYTHON": "$(rootpath @tfso_tensorflow//:python)"},
)

sh_test(
    name = "runfiles_test",
    srcs = ["@tfso_tensorflow//:python"],
    args = ["$(rootpath tests/bazel/core_ops.py)"],
    data = [
        "tests/bazel/core_ops.py",
        LIBRARY,
    ],
)

cc_test(
    name = "linked_test",
    srcs = ["tests/bazel/linked.c"],
    linkstatic = True,
    deps = [
        ":ops",
        "@tfso_tensorflow//:tensorflow",
    ],
)
