"""Every op again in stock TensorFlow ops, for models that must load without this library.

Each form has its op's name and arguments. Only forward ops have one; TensorFlow derives gradients.
"""
