"""The rules that Bazel's own toolchain loads, which Bazel 7 has built in."""

cc_binary = native.cc_binary
cc_library = native.cc_library
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
