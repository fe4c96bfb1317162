"""Small networks that use every layer. Each maps a grid to a grid on the same sites.

Every file here has `BODIES`, by name, and is found without being listed. For a new layer, add one.
"""
