"""Compiling as settings.json says."""

load("@tfso_settings//:settings.bzl", "SETTINGS")

_FLAGS = SETTINGS["flags"]
_ARCHITECTURES = SETTINGS["cuda"]["architectures"]

def host_library(name, group, except_group = None, unity = False, **kwargs):
    """A group of settings.json's sources, less those that are also in `except_group`.

    With `unity`, they form one translation unit, which reads TensorFlow's headers once.
    """
    patterns = SETTINGS["sources"]
    sources = native.glob(patterns[group], exclude = patterns.get(except_group, []))
    if unity:
        native.genrule(
            name = name + "_unity",
            outs = [name + "_unity.cc"],
            cmd = "printf '#include \"%s\"\\n' {} > $@".format(" ".join(sources)),
        )
    native.cc_library(
        name = name,
        srcs = [name + "_unity.cc"] if unity else sources,
        textual_hdrs = sources if unity else [],
        copts = _FLAGS["all"] + _FLAGS["host"] + _FLAGS.get(group, []),
        linkstatic = True,
        **kwargs
    )

def cuda_library(name, headers):
    """The last architecture also keeps its PTX, which a driver can compile for newer GPUs."""
    targets = ["-gencode=arch=compute_{0},code=sm_{0}".format(a) for a in _ARCHITECTURES]
    targets.append("-gencode=arch=compute_{0},code=compute_{0}".format(_ARCHITECTURES[-1]))
    flags = " ".join(_FLAGS["all"] + _FLAGS["gpu"] + targets)
    sources = native.glob(SETTINGS["sources"]["gpu"])
    for source in sources:
        native.genrule(
            name = source.replace("/", "_").replace(".", "_"),
            srcs = [source] + headers,
            outs = [source + ".pic.o"],
            cmd = "$(location @tfso_cuda//:nvcc) {0} -I$$(dirname $(location gpu/device.h))/.. -c {1} -o $@".format(
                flags,
                "$(location {})".format(source),
            ),
            tags = ["manual"],
            tools = ["@tfso_cuda//:nvcc"],
        )
    native.cc_library(
        name = name,
        srcs = [source + ".pic.o" for source in sources],
        defines = ['TFSO_CUDA_ARCHITECTURES=\\"{}\\"'.format(",".join(_ARCHITECTURES))],
        linkopts = ["-l" + library for library in SETTINGS["cuda"]["libraries"]],
        linkstatic = True,
        tags = ["manual"],
        deps = ["@tfso_cuda//:runtime"],
    )
