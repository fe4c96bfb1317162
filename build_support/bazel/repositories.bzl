"""What the build takes from outside: settings.json, the installed TensorFlow, and nvcc."""

def _run(ctx, *command):
    result = ctx.execute(command)
    if result.return_code:
        fail("{} failed:\n{}".format(command, result.stderr))
    return result.stdout

def _program(ctx, variable, default):
    name = ctx.getenv(variable, default)
    ctx.getenv("PATH")
    path = ctx.path(name) if name.startswith("/") else ctx.which(name)
    if not path:
        fail("{} was not found. Put it on PATH, or name it in {}.".format(name, variable))
    return path

def _nvcc_version(ctx):
    """Such as "12.9.86", or "" if there is no nvcc."""
    ctx.getenv("PATH")
    printed = ctx.execute([ctx.getenv("CUDACXX", "nvcc"), "--version"]).stdout
    return printed.partition(", V")[2].partition("\n")[0]

def _settings(ctx):
    ctx.file("BUILD")
    settings = json.decode(ctx.read(Label("//:build_support/settings.json")))
    if ctx.getenv("TFSO_CUDA_ARCHITECTURES"):
        settings["cuda"]["architectures"] = ctx.getenv("TFSO_CUDA_ARCHITECTURES").split(",")
    elif _nvcc_version(ctx).startswith("12."):
        settings["cuda"]["architectures"] = settings["cuda"]["architectures_of_nvcc_12"]
    ctx.file("settings.bzl", "SETTINGS = {}\n".format(settings))

_TENSORFLOW_BUILD = """
package(default_visibility = ["//visibility:public"])

exports_files(["python", "version.txt"])

cc_library(
    name = "tensorflow",
    srcs = {libraries},
    hdrs = glob(["include/**"]),
    defines = {defines},
    includes = ["include/" + folder for folder in {include_folders}],
)
"""

def _tensorflow(ctx):
    python = _program(ctx, "PYTHON", "python3")
    script = ctx.path(Label("//:build_support/installed_tensorflow.py"))
    ctx.watch(script)
    found = json.decode(_run(ctx, python, script))
    ctx.watch(found["include"] + "/tensorflow/core/public/release_version.h")
    ctx.symlink(found["include"], "include")
    for library in found["libraries"]:
        ctx.symlink(found["lib"] + "/" + library, library)
    ctx.file("version.txt", found["version"], executable = False)

    # A link to a virtual environment's Python would start the base one.
    ctx.file("python", '#!/bin/sh\nexec "{}" "$@"\n'.format(python))
    ctx.file("BUILD", _TENSORFLOW_BUILD.format(**found))

_CUDA_BUILD = """
package(default_visibility = ["//visibility:public"])

exports_files(["nvcc"])

cc_library(
    name = "runtime",
    srcs = ["libcudart_static.a"],
    defines = ['TFSO_CUDA=\\\\"{version}\\\\"'],
)
"""

def _cuda(ctx):
    nvcc = _program(ctx, "CUDACXX", "nvcc").realpath
    archives = _run(ctx, "find", "-L", nvcc.dirname.dirname, "-name", "libcudart_static.a")
    ctx.symlink(archives.split("\n")[0], "libcudart_static.a")
    ctx.file("nvcc", '#!/bin/sh\nexec "{}" "$@"\n'.format(nvcc))
    ctx.file("BUILD", _CUDA_BUILD.format(version = _nvcc_version(ctx)))

_settings_repository = repository_rule(_settings)
_tensorflow_repository = repository_rule(_tensorflow)
_cuda_repository = repository_rule(_cuda)

def tf_sparse_ops_repositories():
    """Each is only set up once a target needs it, so a CPU build needs no nvcc."""
    _settings_repository(name = "tfso_settings")
    _tensorflow_repository(name = "tfso_tensorflow")
    _cuda_repository(name = "tfso_cuda")
