"""Every op again in stock TensorFlow ops, for models that must load without this library.

A form is a function with the name and the arguments of its op, such as `sparse_ops_concat`, in any
module below this folder. Only forward ops have one, since TensorFlow derives the gradients.
"""
