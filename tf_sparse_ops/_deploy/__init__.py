"""The ways to put a trained model to work: exported, in int8, or in tiles."""
