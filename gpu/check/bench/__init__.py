"""Times the GPU kernels beside PyTorch, spconv-triton if it is installed, and a plain copy.

On the emulator it runs every line once, on small inputs, and its times mean nothing.
"""
