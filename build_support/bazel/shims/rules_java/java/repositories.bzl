"""Bazel calls these in every workspace. This one has no Java."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
