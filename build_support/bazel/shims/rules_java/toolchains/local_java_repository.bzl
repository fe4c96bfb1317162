"""Bazel calls this in every workspace. This one has no Java."""

def local_java_repository(**_):
    pass
