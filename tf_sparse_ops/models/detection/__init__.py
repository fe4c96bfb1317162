"""The detector, and the parts that it is made of."""
