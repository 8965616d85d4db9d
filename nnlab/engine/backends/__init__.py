"""The backends that train a tile. All give the same results, to rounding."""
