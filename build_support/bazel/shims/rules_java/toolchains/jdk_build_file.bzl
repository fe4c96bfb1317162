"""Bazel loads this in every workspace. This one has no Java."""

JDK_BUILD_TEMPLATE = ""
