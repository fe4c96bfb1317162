workspace(name = "tf_sparse_ops")

load("//build_support/bazel:repositories.bzl", "tf_sparse_ops_repositories")

tf_sparse_ops_repositories()
