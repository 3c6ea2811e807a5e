"""A Cobaya posterior: evaluating it in batches, finding its peak, and checking a chain of it."""
