"""The loop and what it folds over. It reaches the world only through `core`'s protocols."""
